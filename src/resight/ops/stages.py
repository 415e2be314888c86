"""The stages of a training run as a user sees them, and how the run's time divides among them."""

from enum import StrEnum

from resight.training.split import Split


class Stage(StrEnum):
    """In the order of the train journey."""

    POSE = "Choosing how to pose animals and orient keypoints"
    FEATURES = "Describing photos and learning their markings"
    PAIRS = "Comparing pairs"
    CHECKS = "Checking the pairs"
    CROSS_VALIDATION = "Cross-validating"
    CASCADE = "Fitting the cascade"
    FINAL_FIT = "Fitting on everything"
    ANALYSES = "Analysing the results"
    REGISTRY = "Saving and registering the model"


def typical_seconds(split: Split) -> dict[str, float]:
    """How long each stage takes on two cores with the default settings and an empty cache.

    Only the proportions matter, since the estimate of the time left is scaled by the run's own pace.
    """
    photos = len(split.fold)
    pairs = len(split.pairs) + 2 * photos  # the evaluation pairs, and the ranked sample
    return {
        Stage.POSE: 8,
        Stage.FEATURES: 8 + 0.02 * photos,
        Stage.PAIRS: 4 + 0.04 * photos + 0.005 * pairs,
        Stage.CHECKS: 3,
        Stage.CROSS_VALIDATION: 0.001 * pairs,
        Stage.CASCADE: 4,
        Stage.FINAL_FIT: 0.0003 * pairs,
        Stage.ANALYSES: 8 + 0.01 * photos,
        Stage.REGISTRY: 3,
    }
