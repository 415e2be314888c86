"""The settings of a run, and what each may be."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

Share = Annotated[float, Field(ge=0, le=1)]
Risk = Annotated[float, Field(ge=0, lt=0.5)]
Counts = Annotated[list[NonNegativeInt], Field(min_length=4, max_length=4)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Ratios = Annotated[
    list[Annotated[float, Field(gt=0, le=1)]], Field(min_length=1), AfterValidator(lambda ratios: sorted(set(ratios)))
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class HerdConfig(Section):
    animals: PositiveInt
    encounters: PositiveInt
    seed: Seed


class DataConfig(Section):
    encounter_gap: float = Field(ge=0, allow_inf_nan=False)
    herd: HerdConfig


class FeaturesConfig(Section):
    kind: Literal["thesis", "full", "deep"]
    ratio_thresholds: Ratios
    pose: Literal["auto", "box", "body", "straight"] = "box"  # as in stored settings that name none
    orientation: Literal["auto", "upright", "tilted", "either_end", "any"]
    backbone: str = "facebook/dinov2-small"
    chip_size: int = Field(ge=64, le=2000)
    keypoints: int = Field(ge=20, le=10_000)


class SamplingConfig(Section):
    positive: Counts
    negative: Counts
    incomparable: Counts
    enough_labels: NonNegativeInt
    made_per_fold: NonNegativeInt


class ModelConfig(Section):
    n_estimators: PositiveInt
    min_samples_leaf: PositiveInt
    criterion: Literal["entropy", "gini"]
    dimensions: PositiveInt | None


class NoTuning(Section):
    kind: Literal["none"]


class GridTuning(Section):
    kind: Literal["grid"]
    ratio_thresholds: list[Ratios]
    n_estimators: list[PositiveInt]
    min_samples_leaf: list[PositiveInt]


class ReportConfig(Section):
    queries: NonNegativeInt
    gallery: NonNegativeInt
    pruning_curve: bool


class BudgetConfig(Section):
    false_match: Risk
    missed_match: Risk
    false_link: Risk = 0.01
    missed_link: Risk = 0.01


class CascadeConfig(Section):
    alpha: float = Field(gt=0, le=1)


class ChecksConfig(Section):
    min_pairs: NonNegativeInt
    min_class_share: Share
    max_nan_metadata: Share
    max_nan_metadata_gap: Share = 0.5  # for stored settings that name none
    max_nan_statistics: Share


class ComputeConfig(Section):
    workers: PositiveInt | None
    scheduler: str | None = None


class Config(Section):
    seed: Seed
    data: DataConfig
    features: FeaturesConfig
    sampling: SamplingConfig
    model: ModelConfig
    tuning: NoTuning | GridTuning = Field(discriminator="kind")
    budget: BudgetConfig
    cascade: CascadeConfig
    report: ReportConfig
    checks: ChecksConfig
    compute: ComputeConfig

    def flat(self) -> dict[str, Any]:
        """The settings under their dotted keys."""
        return _flatten(self.model_dump())


def _flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
