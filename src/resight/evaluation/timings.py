"""How long the cascade's stages take on this machine. The report shows it, and the model never depends on it."""

import time
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from resight.data.annotation import Annotation
from resight.features.feature_set import compute_in_worker
from resight.features.pairs import Pair, in_order
from resight.features.stages import ROUGH_MATCHES, SIGNATURE, STAGES, compute_stage_in_worker
from resight.model.cascade import FULL
from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.training.cross_validation import CrossValidation

TIMED_PAIRS = 30  # enough for a steady median, in under a second


def time_stages(cv: CrossValidation, annotations: Mapping[str, Annotation]) -> dict[str, float]:
    """The median seconds of each stage, and of `FULL`, for an evaluation pair whose descriptions are at hand.

    They are cached for these pairs and features, so that a rerun reports the same.
    """
    features = cv.feature_sets.by_fold[0].for_workers()
    cache = cv.cache
    rows = cv.table[cv.table["evaluation"] & (cv.table["fold"] == 0)]
    rows = rows[:: max(len(rows) // TIMED_PAIRS, 1)]
    pairs = [in_order(annotations[a], annotations[b]) for a, b in zip(rows["a"], rows["b"], strict=True)]

    steps: dict[str, Callable[[Pair], object]] = {
        stage: partial(compute_stage_in_worker, stage, features, cache) for stage in STAGES
    }
    steps[FULL] = partial(compute_in_worker, features, cache, Cache())

    def seconds(step: Callable[[Pair], object], pair: Pair) -> float:
        steps[SIGNATURE](pair)  # loads the descriptions
        start = time.perf_counter()
        step(pair)
        return time.perf_counter() - start

    def compute() -> Arrays:
        medians = np.median([[seconds(step, pair) for step in steps.values()] for pair in pairs], axis=0)
        return dict(zip(steps, medians, strict=True))

    key = digest(ROUGH_MATCHES, features, [(a.key, b.key) for a, b in pairs])
    return {name: float(value) for name, value in cache.fetch("timings", key, compute).items()}
