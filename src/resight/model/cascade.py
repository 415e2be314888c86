"""The cascade: cheap stages that stop a pair once it is certainly no match."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from resight.features.pairs import Pair
from resight.features.stages import SIGNATURE, SIGNATURE_NAMES
from resight.model.boolean import accepts_lazily
from resight.model.calibration import PROBABILITIES, Calibration
from resight.model.forest import Forest
from resight.runtime.arrays import Floats, Indices

FULL = "full"  # the last stage, which is the model itself


@dataclass(frozen=True)
class Stage:
    """A detector, which sees the signature and the features of its own name."""

    name: str
    forests: tuple[Forest, ...]  # of the folds, on which its thresholds were set. It takes their mean
    calibration: Calibration
    photobomb: float  # the mean `p_photobomb` of the training pairs that stopped here


@dataclass(frozen=True)
class Cascade:
    stages: tuple[Stage, ...]
    gate: Floats  # a BOA over the stages' `p_positive`: what it accepts goes on to the full model
    reject: float | None  # a stopped pair is rejected if all its stage's forests put it below this
    seconds: dict[str, float]  # the cost per pair that it was fitted for, of each stage and of `FULL`

    def stop(self, pairs: Sequence[Pair], glance_at: Callable[[str, Sequence[Pair]], Floats]) -> pd.DataFrame:
        """The verdict's fields for the pairs that stop early, indexed by their places."""
        signature = glance_at(SIGNATURE, pairs)
        states, highest = np.zeros((len(pairs), len(PROBABILITIES))), np.zeros(len(pairs))

        def detect(k: int, rows: Indices) -> Floats:
            stage, vectors = self.stages[k], signature[rows]
            if stage.name != SIGNATURE:
                vectors = np.hstack([vectors, glance_at(stage.name, [pairs[row] for row in rows.tolist()])])
            each = [stage.calibration.apply(forest.predict(vectors)) for forest in stage.forests]
            states[rows], highest[rows] = np.mean(each, axis=0), np.max(each, axis=0)[:, 0]
            return np.where(vectors[:, SIGNATURE_NAMES.index("blank")] > 0, 1, states[rows, 0])

        passed, last = accepts_lazily(self.gate, detect, len(pairs))
        stages, states = [self.stages[k] for k in last[~passed]], states[~passed]
        comparable = states[:, 1] > states[:, 2]
        rejected = comparable & (highest[~passed] < (self.reject or 0))
        unsure = np.where(comparable, "probably no match", "probably not comparable")
        return pd.DataFrame(states, np.flatnonzero(~passed), PROBABILITIES).assign(
            p_photobomb=[stage.photobomb for stage in stages],
            decision=np.where(rejected, "negative", "review"),
            reason=np.where(rejected, "no match at a glance", unsure + " at a glance, but not surely"),
            stage=[stage.name for stage in stages],
        )
