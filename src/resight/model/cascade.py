"""The cascade: cheap stages that stop a pair, before its full features are computed, once it is clearly no match.

Each stage has small forests over its own features (`features.stages`). A gate over the stages' scores says which pairs
go on to the full model. The cascade never accepts a pair: it only rejects it, or sends it to review.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from resight.features.pairs import Pair
from resight.features.stages import SIGNATURE
from resight.model.boolean import accepts_lazily
from resight.model.calibration import PROBABILITIES, Calibration
from resight.model.forest import Forest
from resight.runtime.arrays import Floats, Indices, Mask

#: The name of the last stage, which is the model itself, whatever its features. It is unrelated to `features=full`.
FULL = "full"


@dataclass(frozen=True)
class Stage:
    """A cheap detector of matches."""

    name: str
    feature_names: tuple[str, ...]  # the columns that its forests were fitted on
    forests: tuple[Forest, ...]  # one per fold. The gate's thresholds were set on these very forests
    calibration: Calibration
    photobomb: float = 0.0  # the mean `p_photobomb` of the training pairs that stopped here

    def predict(self, features: pd.DataFrame) -> Floats:
        """Each forest's `PROBABILITIES` for each row, shape (forests, n, 3)."""
        vectors = features[list(self.feature_names)].to_numpy()
        return np.array([self.calibration.apply(forest.predict(vectors)) for forest in self.forests])


@dataclass(frozen=True)
class Cascade:
    """The stages that a model keeps, cheapest first, and the gate over them."""

    stages: tuple[Stage, ...]
    gate: Floats  # an OR of ANDs (see `boolean`) over the stages' `p_positive`. What it accepts goes on
    reject: float | None  # a stopped pair is rejected if all its stage's forests put `p_positive` below this
    seconds: dict[str, float]  # the cost per pair that it was fitted for, of each stage and of `FULL`

    def stop_early(
        self, pairs: Sequence[Pair], stage_features: Callable[[str, Sequence[Pair]], pd.DataFrame]
    ) -> pd.DataFrame:
        """The verdicts of the pairs that stop before the full model, indexed by their positions in `pairs`.

        `stage_features(stage, pairs)` is called only for the pairs that reach that stage.
        """
        signature = stage_features(SIGNATURE, pairs)
        probabilities = np.zeros((len(pairs), len(PROBABILITIES)))  # from the last stage that each pair reached
        highest_positive = np.zeros(len(pairs))  # among that stage's forests

        def run_stage(place: int, rows: Indices) -> Floats:
            stage = self.stages[place]
            features = signature.iloc[rows].reset_index(drop=True)
            if stage.name != SIGNATURE:
                features = features.join(stage_features(stage.name, [pairs[row] for row in rows.tolist()]))
            by_forest = stage.predict(features)
            probabilities[rows] = by_forest.mean(axis=0)
            highest_positive[rows] = by_forest[:, :, 0].max(axis=0)
            # A pair with a blank photo always goes on, so that the full model calls it incomparable.
            return np.where(features["blank"] > 0, 1, probabilities[rows, 0])

        goes_on, last_stage = accepts_lazily(self.gate, run_stage, len(pairs))
        stopped = np.flatnonzero(~goes_on)
        stages = [self.stages[place] for place in last_stage[stopped]]
        surely_not = highest_positive[stopped] < (self.reject or 0)
        return _early_verdicts(probabilities[stopped], surely_not, stages).set_axis(stopped)


def _early_verdicts(probabilities: Floats, surely_not: Mask, stages: Sequence[Stage]) -> pd.DataFrame:
    """The verdict's fields for pairs that stopped at those stages."""
    _, p_negative, p_incomparable = probabilities.T
    comparable = p_negative > p_incomparable
    rejected = comparable & surely_not
    reason = np.select(
        [rejected, comparable],
        ["no match at a glance", "probably no match at a glance, but not surely"],
        "probably not comparable at a glance, but not surely",
    )
    return pd.DataFrame(probabilities, columns=PROBABILITIES).assign(
        p_photobomb=[stage.photobomb for stage in stages],
        decision=np.where(rejected, "negative", "review"),
        reason=reason,
        stage=[stage.name for stage in stages],
    )
