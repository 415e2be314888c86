"""Fitting the cascade: a detector for each stage, a gate over the stages that pay, and what those may reject."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from resight.features.feature_set import FeatureSet, describe_all
from resight.features.pairs import Pair
from resight.features.stages import (
    ROUGH_MATCHES,
    ROUGH_NAMES,
    SIGNATURE,
    SIGNATURE_NAMES,
    STAGES,
    compute_stage_features,
    stage_feature_names,
)
from resight.model.boolean import accepts_lazily
from resight.model.cascade import FULL, Cascade, Stage
from resight.runtime.arrays import Arrays, Floats, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.training.boats import BOA
from resight.training.budget import cut
from resight.training.cross_validation import CrossValidation
from resight.training.fitting import Learner, match_state_examples
from resight.training.learners import LearnerSettings
from resight.training.out_of_fold import OutOfFold
from resight.training.pair_table import PairTable, is_synthetic
from resight.training.split import SPLIT_SEED
from resight.training.thresholds import EVEN_ODDS, fit_calibration, like_recaptures

CACHE_VERSION = 1  # of the stages' features
#: A stage's forests are small, since predicting must cost less than its features do.
STAGE_FORESTS = LearnerSettings("forest", {"n_estimators": 24, "min_samples_leaf": 20, "criterion": "entropy"})
#: A stage is kept only if the cascade would cost this many times more without it.
MIN_SAVING = 1.1
#: Training sets each threshold exactly on a match, so new matches would fall just short. It is lowered by this factor
#: in odds.
SAFETY_FACTOR = 2
#: With fewer matches than this to set a gate on, the cascade has no stages.
MIN_MATCHES = 20
#: The seconds per pair by which stages are ordered, kept and gated. They are typical timings (docs/cascade.md), and
#: fixed, since timings taken in training would make the model depend on the machine and on its load.
COSTS = {SIGNATURE: 0.00003, "coarse": 0.0012, "close": 0.0032, FULL: 0.018}


@dataclass(frozen=True)
class Detectors:
    """Every possible stage, cheapest first, with its out-of-fold scores on the evaluation pairs."""

    stages: list[Stage]
    costs: dict[str, float]  # seconds per pair, of each stage and of `FULL`
    rows: pd.DataFrame  # the evaluation pairs that were sampled
    scores: Floats  # (views, rows, stages + 1): `p_positive`, with the full model's last
    wanted: Mask  # the true matches that the full model finds, which the gate must let through

    def costs_of(self, kept: Sequence[int]) -> list[float]:
        """The cost of each of those stages, and then that of the full model."""
        return [*(self.costs[self.stages[place].name] for place in kept), self.costs[FULL]]


def fit_detectors(
    cv: CrossValidation, pair_table: PairTable, encounter_gap: float, non_matches: int | None
) -> Detectors:
    """Cross-validate each stage on the evaluation pairs. Random pairs, and not hard ones, are what a cascade meets.

    Its thresholds rest on the matches alone. So it takes all of those, but only up to `non_matches` of the others.
    """
    sampled, sampled_fraction = sample_non_matches(cv.table, non_matches)
    table = cv.table[sampled | is_synthetic(cv.table, "incomparable")]
    table = table.assign(ranked=table["evaluation"])  # which marks the rows to fit on
    evaluation = table["evaluation"].to_numpy()
    vectors = _stage_vectors(table, pair_table, cv.cache)
    table = table.assign(**dict(zip(SIGNATURE_NAMES, vectors[SIGNATURE].T, strict=True)))

    stages = []
    scores = []
    for name in sorted(STAGES, key=COSTS.__getitem__):
        if name != SIGNATURE:
            table = table.assign(**dict(zip(ROUGH_NAMES, vectors[name].T, strict=True)))
        examples = match_state_examples(table, stage_feature_names(name), encounter_gap)
        detector = OutOfFold.of(Learner(examples, STAGE_FORESTS, cv.match_state.learner.seed, cv.cache), table)
        calibration = fit_calibration(table, detector.uncalibrated, evaluation).with_odds_times(sampled_fraction)
        stages.append(Stage(name, tuple(examples.names), detector.fold_forests(), calibration))
        scores.append([calibration.apply(view[evaluation])[:, 0] for view in detector.uncalibrated.values()])

    full_views = [view[sampled] for view in cv.match_state.uncalibrated.values()]
    full_scores = [cv.rule.calibration.apply(view)[:, 0] for view in full_views]
    rows = table[evaluation]
    found = np.max(full_scores, axis=0) > (cv.rule.thresholds.accept or EVEN_ODDS)
    wanted = found & (rows["label"] == "positive").to_numpy()
    return Detectors(stages, COSTS, rows, np.stack([*scores, full_scores], axis=-1), wanted)


def fit_cascade(cv: CrossValidation, detectors: Detectors, alpha: float) -> Cascade:
    """The cheapest cascade that lets `alpha` of the wanted matches through, within the budget of missed matches."""
    kept = choose_stages(detectors, alpha)
    gate = fit_gate(detectors, kept, alpha, np.ones(len(detectors.rows), bool))
    stops_by_view = [stopping_stage(gate, view[:, kept]) for view in detectors.scores]

    p_photobomb = cv.verdicts["p_photobomb"][detectors.rows.index].to_numpy()
    stages = []
    for place, detector in enumerate(kept):
        stopped_here = stops_by_view[0] == place
        mean_photobomb = p_photobomb[stopped_here].sum() / max(stopped_here.sum(), 1)
        stages.append(replace(detectors.stages[detector], photobomb=float(mean_photobomb)))
    return Cascade(tuple(stages), gate, _reject_threshold(cv, detectors, kept, stops_by_view), detectors.costs)


def choose_stages(detectors: Detectors, alpha: float) -> list[int]:
    """The places of the stages that together make a pair that is no match cheapest, in order. There may be none."""
    if detectors.wanted.sum() < MIN_MATCHES:
        return []
    every_row = np.ones(len(detectors.rows), bool)
    unwanted = detectors.scores[0, ~detectors.wanted]

    def cost(kept: list[int]) -> float:
        gate = fit_gate(detectors, kept, alpha, every_row, conjunctions=1)
        seconds = np.cumsum(detectors.costs_of(kept))[stopping_stage(gate, unwanted[:, kept])]
        return float(seconds.mean() * MIN_SAVING ** len(kept))

    places = range(len(detectors.stages))
    subsets = [list(subset) for size in range(len(places) + 1) for subset in combinations(places, size)]
    return min(subsets, key=cost)


def fit_gate(
    detectors: Detectors, kept: list[int], alpha: float, rows: Mask, conjunctions: int = BOA().max_conjunctions
) -> Floats:
    """Thresholds, shape (conjunctions, kept), that pass `alpha` of the wanted matches in those rows, in any view."""
    if not kept:
        return np.zeros((1, 0))
    wanted = detectors.wanted[rows]
    animals = detectors.rows["animal_a"].to_numpy()[rows]
    scores = np.where(wanted[:, None], detectors.scores.min(axis=0)[rows], detectors.scores[0, rows])
    boa = BOA([range(len(kept))], alpha, conjunctions, detectors.costs_of(kept)[1:])
    tight = boa.fit(scores[:, kept], wanted, animals).thresholds()
    return tight / (tight + SAFETY_FACTOR * (1 - tight))


def stopping_stage(gate: Floats, scores: Floats) -> Indices:
    """The place of the stage at which each pair stops, or one past the last if it goes on to the full model."""
    goes_on, last_stage = accepts_lazily(gate, lambda stage, rows: scores[rows, stage], len(scores))
    return np.where(goes_on, gate.shape[1], last_stage)


def _reject_threshold(
    cv: CrossValidation, detectors: Detectors, kept: list[int], stops_by_view: list[Indices]
) -> float | None:
    """The `p_positive` below which a stopped pair is rejected, or None if none may be.

    The stages get what the full model's own rejections leave of the budget of missed matches.
    """
    full_reject = cv.rule.thresholds.reject
    if not kept or not full_reject:
        return None
    recaptures = like_recaptures(detectors.rows)
    animals = detectors.rows[["animal_a", "animal_b"]].to_numpy()[recaptures]
    threshold = EVEN_ODDS
    for view, stop in zip(detectors.scores, stops_by_view, strict=True):
        p_positive = view[:, [*kept, -1]][np.arange(len(stop)), stop]  # from the stage at which each pair ends
        # A stopped pair is rejected the sooner, the lower its probability. The fate of the others is settled, so they
        # are moved off that scale: above it if the full model rejects them, and else below.
        settled = np.where(p_positive < full_reject, 2, -2)
        score = np.where(stop < len(kept), -p_positive, settled - p_positive)
        limit = cut(score[recaptures], animals, cv.budget.missed_match).score
        threshold = min(threshold, 0 if limit is None else -limit)
    return threshold if threshold > 0 else None


def sample_non_matches(table: pd.DataFrame, most: int | None) -> tuple[Mask, float]:
    """The evaluation pairs, with a random `most` of the non-matches among them, and what fraction of those that is."""
    sampled = table["evaluation"].to_numpy().copy()
    non_matches = np.flatnonzero(sampled & (table["label"] != "positive"))
    if most is None or len(non_matches) <= most:
        return sampled, 1.0
    sampled[np.random.default_rng(SPLIT_SEED).permutation(non_matches)[most:]] = False
    return sampled, most / len(non_matches)


def _stage_vectors(table: pd.DataFrame, pair_table: PairTable, cache: Cache) -> Arrays:
    """Each stage's own features for those rows of the pair table, computed without the row's fold."""
    vectors = {stage: np.zeros((len(table), len(ROUGH_NAMES)), np.float32) for stage in ROUGH_MATCHES}
    vectors[SIGNATURE] = np.zeros((len(table), len(SIGNATURE_NAMES)), np.float32)
    for fold, feature_set in enumerate(pair_table.feature_sets.by_fold):
        rows = (table["fold"] == fold).to_numpy()
        for stage, of_fold in _cached_stage_vectors(pair_table.pairs(table[rows]), feature_set, cache).items():
            vectors[stage][rows] = of_fold
    return vectors


def _cached_stage_vectors(pairs: Sequence[Pair], feature_set: FeatureSet, cache: Cache) -> Arrays:
    def compute() -> Arrays:
        describe_all((annotation for pair in pairs for annotation in pair), feature_set, cache)
        return {stage: compute_stage_features(stage, pairs, feature_set, cache).to_numpy() for stage in STAGES}

    key = digest(CACHE_VERSION, ROUGH_MATCHES, feature_set.extractor, feature_set.pattern_model, pairs)
    return cache.fetch("stage features", key, compute)
