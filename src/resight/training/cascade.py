"""Training the cascade: a detector for each stage, the gate over those that pay, and what they may reject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.features.feature_set import FeatureSet, describe_all
from resight.features.pairs import Pair
from resight.features.stages import ROUGH, ROUGH_NAMES, SIGNATURE, SIGNATURE_NAMES, STAGES, glance_at
from resight.model.boolean import accepts_lazily
from resight.model.cascade import FULL, Cascade, Stage
from resight.runtime.arrays import Arrays, Floats, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.training.boats import BOA
from resight.training.budget import cut
from resight.training.cross_validation import CrossValidation, OutOfFold
from resight.training.fitting import ForestSettings, Learner, match_state_examples
from resight.training.thresholds import calibrate, like_recaptures

VERSION = 1  # keys the cache
FORESTS = ForestSettings(n_estimators=24, min_samples_leaf=20, criterion="entropy")
SAVING = 1.1  # a stage is kept only if the cascade costs this many times more without it
MARGIN = 2  # thresholds are lowered by this factor in odds, since training sets each exactly on a match
MIN_MATCHES = 20  # to train a gate on
#: The seconds per pair by which stages are ordered, kept and gated. They are typical timings (docs/scale.md), and
#: fixed, since timings taken in training would make the model depend on the machine and on its load.
COSTS = {SIGNATURE: 0.00003, "coarse": 0.0012, "close": 0.0032, FULL: 0.018}


@dataclass(frozen=True)
class Detectors:
    """Every stage, cheapest first, with its out-of-fold results on the evaluation pairs."""

    stages: list[Stage]
    costs: dict[str, float]  # nominal seconds per pair, for `FULL` too
    rows: pd.DataFrame  # of the pair table
    scores: Floats  # (views, rows, stages + 1): `p_positive`, the full model's last
    wanted: Mask  # true matches that the full model finds


def fit_detectors(trial: CrossValidation, annotations: Mapping[str, Annotation], encounter_gap: float) -> Detectors:
    learner, chosen = trial.match_state.learner, (trial.table["evaluation"] | (trial.table["made"] == "incomparable"))
    table, cache = trial.table[chosen].assign(ranked=trial.table["evaluation"]), learner.cache
    pairs = [(annotations[a], annotations[b]) for a, b in zip(table["a"], table["b"], strict=True)]
    seen = {
        stage: np.zeros((len(pairs), len(ROUGH_NAMES if stage in ROUGH else SIGNATURE_NAMES)), np.float32)
        for stage in STAGES
    }
    for fold, features in enumerate(trial.folded_features.by_fold):
        rows = np.flatnonzero(table["fold"] == fold)
        for stage, vectors in _glances([pairs[k] for k in rows.tolist()], features, cache).items():
            seen[stage][rows] = vectors

    real, label, stages, scores = table["evaluation"].to_numpy(), table["label"].to_numpy(), [], []
    for stage in sorted(STAGES, key=COSTS.__getitem__):
        names = [*SIGNATURE_NAMES, *ROUGH_NAMES * (stage in ROUGH)]
        own = table.assign(**dict(zip(names, np.hstack([seen[SIGNATURE], seen[stage]]).T, strict=False)))
        folded = OutOfFold.of(
            Learner(match_state_examples(own, names, encounter_gap), FORESTS, learner.seed, cache), own, names
        )
        shares = [view[real] for view in folded.shares.values()]
        calibration = calibrate(np.concatenate(shares), np.tile(label[real], len(shares)))
        calibration = replace(calibration, has_incomparable=bool((label == "incomparable").any()))
        stages.append(Stage(stage, folded.forests(), calibration, 0.0))
        scores.append([calibration.apply(view)[:, 0] for view in shares])
    rules, rows = trial.rules(), table[real]
    scores.append(
        [rules.calibration.apply(view[trial.table["evaluation"]])[:, 0] for view in trial.match_state.shares.values()]
    )
    found = np.max(scores[-1], axis=0) > (rules.thresholds.accept or 0.5)
    return Detectors(stages, COSTS, rows, np.stack(scores, axis=-1), found & (rows["label"] == "positive").to_numpy())


def fit_cascade(trial: CrossValidation, detectors: Detectors, alpha: float) -> Cascade:
    kept = choose_stages(detectors, alpha)
    gate = fit_gate(detectors, kept, alpha, np.ones(len(detectors.rows), bool))
    photobomb = trial.verdicts["p_photobomb"][detectors.rows.index].to_numpy()
    stops = [stopping(gate, view[:, kept]) for view in detectors.scores]
    stages = [
        replace(detectors.stages[k], photobomb=float(photobomb[stops[0] == at].sum() / max((stops[0] == at).sum(), 1)))
        for at, k in enumerate(kept)
    ]
    return Cascade(tuple(stages), gate, _reject(trial, detectors, kept, stops), detectors.costs)


def choose_stages(detectors: Detectors, alpha: float) -> list[int]:
    """The places of the stages that together make a pair that is no match cheapest, in order. There may be none."""
    if detectors.wanted.sum() < MIN_MATCHES:
        return []
    every_row = np.ones(len(detectors.rows), bool)
    unwanted = detectors.scores[0, ~detectors.wanted]

    def cost(kept: list[int]) -> float:
        gate = fit_gate(detectors, kept, alpha, every_row, conjunctions=1)
        stops = stopping(gate, unwanted[:, kept])
        return float(np.cumsum(_costs(detectors, kept))[stops].mean() * SAVING ** len(kept))

    places = range(len(detectors.stages))
    return min((list(each) for size in range(len(places) + 1) for each in combinations(places, size)), key=cost)


def fit_gate(
    detectors: Detectors, kept: list[int], alpha: float, rows: Mask, conjunctions: int = BOA().max_conjunctions
) -> Floats:
    """From those rows: the BOA over the `kept` stages that passes `alpha` of the wanted matches, in any view."""
    if not kept:
        return np.zeros((1, 0))
    wanted = detectors.wanted[rows]
    animals = detectors.rows["animal_a"].to_numpy()[rows]
    scores = np.where(wanted[:, None], detectors.scores.min(axis=0)[rows], detectors.scores[0, rows])
    boa = BOA([range(len(kept))], alpha, conjunctions, _costs(detectors, kept)[1:])
    tight = boa.fit(scores[:, kept], wanted, animals).thresholds()
    return tight / (tight + MARGIN * (1 - tight))


def _costs(detectors: Detectors, kept: list[int]) -> list[float]:
    """Of each kept stage, and then of the full model."""
    return [*(detectors.costs[detectors.stages[k].name] for k in kept), detectors.costs[FULL]]


def stopping(gate: Floats, scores: Floats) -> Indices:
    """The stage at which each pair stops; one past the last, if it goes on to the full model."""
    passed, last = accepts_lazily(gate, lambda k, rows: scores[rows, k], len(scores))
    return np.where(passed, gate.shape[1], last)


def _reject(trial: CrossValidation, detectors: Detectors, kept: list[int], stops: list[Indices]) -> float | None:
    """The threshold for stopped pairs, from what the full model's own rejections leave of the budget."""
    errors, final = like_recaptures(detectors.rows), trial.rules().thresholds.reject or 0
    animals, limits = detectors.rows[["animal_a", "animal_b"]].to_numpy()[errors], [0.5]
    for view, stop in zip(detectors.scores, stops, strict=True):
        p = view[:, [*kept, -1]][np.arange(len(stop)), stop]
        # A pair that reaches the full model lies off the scale: above it if that rejects the pair, and else below.
        badness = np.where(stop < len(kept), -p, np.where(p < final, 2, -2) - p)
        score = cut(badness[errors], animals, trial.budget.missed_match).score
        limits.append(0 if score is None else -score)
    return min(limits) if kept and final and min(limits) > 0 else None


def _glances(pairs: Sequence[Pair], features: FeatureSet, cache: Cache) -> Arrays:
    def compute() -> Arrays:
        describe_all((each for pair in pairs for each in pair), features.extractor, cache, features.pattern_model)
        return {stage: glance_at(stage, pairs, features, cache) for stage in STAGES}

    return cache.fetch("glances", digest(VERSION, ROUGH, features.extractor, features.pattern_model, pairs), compute)
