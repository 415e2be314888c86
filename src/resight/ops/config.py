"""From Hydra's files and overrides to checked settings."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from resight.runtime.errors import InputError
from resight.runtime.files import bundled

Share = Annotated[float, Field(ge=0, le=1)]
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
    kind: Literal["thesis"]
    ratio_thresholds: Ratios
    orientation: Literal["auto", "upright", "tilted", "any"]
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


class BudgetConfig(Section):
    false_match: Annotated[float, Field(ge=0, lt=0.5)]
    missed_match: Annotated[float, Field(ge=0, lt=0.5)]


class ChecksConfig(Section):
    min_pairs: NonNegativeInt
    min_class_share: Share
    max_nan_metadata: Share
    max_nan_statistics: Share


class ComputeConfig(Section):
    workers: PositiveInt | None


class Config(Section):
    seed: Seed
    data: DataConfig
    features: FeaturesConfig
    sampling: SamplingConfig
    model: ModelConfig
    budget: BudgetConfig
    checks: ChecksConfig
    compute: ComputeConfig


def load_config(overrides: Sequence[str]) -> Config:
    try:
        with initialize_config_dir(str(bundled("conf")), version_base="1.3"):
            return Config.model_validate(OmegaConf.to_container(compose("train", list(overrides)), resolve=True))
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error).partition("\nConfig search path")[0].partition("\nTo append")[0].strip()
        raise InputError(
            f"Bad setting: {cause}\nThe settings are: {', '.join(flatten(load_config([]).model_dump()))}."
        ) from error
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}={fault['input']!r}: {fault['msg']}" for fault in error.errors()]
        raise InputError("Bad setting: " + "\nBad setting: ".join(faults)) from error


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
