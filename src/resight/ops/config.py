"""The settings of a training run, and the values that each may take.

There is one class per config group of `conf/`, whose files hold the defaults and say what each setting does. A default
appears here only where the settings of a stored model may lack the key.
"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

if TYPE_CHECKING:
    from resight.vision.description import Extractor

#: The cascade's stages need some non-matching pairs in every fold.
MIN_NON_MATCHES = 100

Share = Annotated[float, Field(ge=0, le=1)]
#: An error rate that the user accepts.
ErrorRate = Annotated[float, Field(ge=0, lt=0.5)]
#: Pairs per photo: from the top, the middle and the bottom of its ranking, and at random.
PairCounts = Annotated[list[NonNegativeInt], Field(min_length=4, max_length=4)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
#: Thresholds of the ratio test. They are sorted, so that the order in which they are typed changes no feature.
Ratios = Annotated[
    list[Annotated[float, Field(gt=0, le=1)]], Field(min_length=1), AfterValidator(lambda ratios: sorted(set(ratios)))
]


class Section(BaseModel):
    """A group of settings. Unknown keys and values of the wrong type are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class HerdConfig(Section):
    """The synthetic herd, which is drawn when no table is given."""

    animals: PositiveInt
    encounters: PositiveInt
    seed: Seed


class DataConfig(Section):
    """What the data is. These settings change the evaluation pairs, so a sweep cannot vary them."""

    encounter_gap: float = Field(ge=0, allow_inf_nan=False)
    herd: HerdConfig


class FeaturesConfig(Section):
    """How photos are described, and which feature groups compare them."""

    kind: Literal["thesis", "full", "deep"]
    ratio_thresholds: Ratios
    pose: Literal["auto", "box", "body", "straight"] = "box"  # for stored settings that name none
    orientation: Literal["auto", "upright", "tilted", "either_end", "any"]
    backbone: str = "facebook/dinov2-small"
    chip_size: int = Field(ge=64, le=2000)
    keypoints: int = Field(ge=20, le=10_000)
    background: bool = False  # for stored settings that name none
    files: list[str] = []
    columns: list[str] = []

    def extractor(self) -> "Extractor":
        """Return the extractor that is asked for. Its pose and its orientation may still be `auto`."""
        from resight.vision.description import Extractor  # slow to import, and checking settings does not need it

        return Extractor(self.orientation, self.chip_size, self.keypoints, pose=self.pose, background=self.background)


class SamplingConfig(Section):
    """How many training pairs of each match state are drawn, and when synthetic ones are added."""

    positive: PairCounts
    negative: PairCounts
    incomparable: PairCounts
    reuse: bool = False  # for stored settings that name none
    enough_labels: NonNegativeInt
    made_per_fold: NonNegativeInt


class ModelConfig(Section):
    """The learner of both models. Any other key is a setting of scikit-learn's, which `training.learners` checks."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["forest", "boosting"] = "forest"  # for stored settings that name none
    dimensions: PositiveInt | None

    @property
    def parameters(self) -> dict[str, Any]:
        """The settings that are scikit-learn's."""
        return dict(self.model_extra or {})

    @model_validator(mode="before")
    @classmethod
    def _count_rounds_as_trees(cls, given: Any) -> Any:
        """Boosting takes `n_estimators` for `max_iter`, so that experiments and the grid suit either learner."""
        if isinstance(given, dict) and given.get("kind") == "boosting" and "n_estimators" in given:
            given = dict(given)
            given["max_iter"] = given.pop("n_estimators")
        return given


class NoTuning(Section):
    """The settings are used as they are."""

    kind: Literal["none"]


class GridTuning(Section):
    """A grid search, which tries every combination of these values."""

    kind: Literal["grid"]
    ratio_thresholds: list[Ratios]
    n_estimators: list[PositiveInt]
    min_samples_leaf: list[PositiveInt]


class OptunaTuning(Section):
    """A search by Optuna. `ops.ranges` reads its ranges."""

    kind: Literal["optuna"]
    n_trials: PositiveInt
    n_startup_trials: PositiveInt
    ratio_thresholds: list[Ratios] | None  # the options, or None to leave the thresholds as they are
    ranges: dict[str, str | None]  # by the name of a `model` setting. None leaves that one as it is


class ReportConfig(Section):
    """The sizes of the report's costly analyses."""

    queries: NonNegativeInt
    gallery: NonNegativeInt
    pruning_curve: bool
    boolean_forms: bool = False  # for stored settings that name none


class BudgetConfig(Section):
    """The error rates that automatic decisions may have: on pairs, and on a catalogue's links."""

    false_match: ErrorRate
    missed_match: ErrorRate
    false_link: ErrorRate = 0.01
    missed_link: ErrorRate = 0.01
    decoys: bool = False  # for stored settings that name none


class CascadeConfig(Section):
    """How many of the full model's matches the cascade's early stages must let through, and what they learn from."""

    alpha: float = Field(gt=0, le=1)
    non_matches: int | None = Field(default=None, ge=MIN_NON_MATCHES)  # None also for stored settings that name none


class ChecksConfig(Section):
    """The limits of the data checks on the pair table."""

    min_pairs: NonNegativeInt
    min_class_share: Share
    max_nan_metadata: Share
    max_nan_metadata_gap: Share = 0.5  # for stored settings that name none
    max_nan_statistics: Share


class ComputeConfig(Section):
    """Where the work is done. These settings never change a result."""

    workers: PositiveInt | None
    scheduler: str | None = None


class Config(Section):
    """All the settings of one training run."""

    seed: Seed
    data: DataConfig
    features: FeaturesConfig
    sampling: SamplingConfig
    model: ModelConfig
    tuning: NoTuning | GridTuning | OptunaTuning = Field(discriminator="kind")
    budget: BudgetConfig
    cascade: CascadeConfig
    report: ReportConfig
    checks: ChecksConfig
    compute: ComputeConfig

    def flat(self) -> dict[str, Any]:
        """Return the settings under their dotted keys, such as `model.n_estimators`."""
        return _flatten(self.model_dump())


def _flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat
