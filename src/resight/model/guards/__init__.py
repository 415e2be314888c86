"""The guards: checks that take back a decision where the error budget does not hold. They change no probability."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from resight.features.pairs import Pair
from resight.model.decision import BLANK
from resight.model.guards.reasons import SHARED_SCENERY, UNFAMILIAR
from resight.model.guards.scenery import rests_on_scenery
from resight.model.guards.sides import guard_sides
from resight.model.guards.species import are_unfamiliar
from resight.model.linking import EVEN_ODDS
from resight.model.model import Model
from resight.runtime.arrays import Indices
from resight.runtime.cache import Cache


def apply_guards(verdicts: pd.DataFrame, pairs: Sequence[Pair], model: Model, cache: Cache) -> pd.DataFrame:
    """Return the verdicts, which have a row for each of `pairs`, with a new `decision` and `reason` where needed."""
    verdicts = _guard_species(verdicts, pairs, model, cache)
    verdicts = _guard_scenery(verdicts, pairs, model, cache)
    return guard_sides(verdicts, pairs, model.sides, cache)


def _guard_species(verdicts: pd.DataFrame, pairs: Sequence[Pair], model: Model, cache: Cache) -> pd.DataFrame:
    """A blank photo is unlike the training photos too, but that it is `incomparable` holds for any species."""
    if model.familiarity is None:
        return verdicts
    unfamiliar = are_unfamiliar(pairs, model.familiarity, model.features.extractor, cache)
    return _sent_to_review(verdicts, np.flatnonzero(unfamiliar & (verdicts["reason"] != BLANK)), UNFAMILIAR)


def _guard_scenery(verdicts: pd.DataFrame, pairs: Sequence[Pair], model: Model, cache: Cache) -> pd.DataFrame:
    """Look at every likely match, and not only at the accepted ones, since a catalogue may link any of them."""
    is_likely = (verdicts["decision"] == "positive") | (verdicts["p_positive"] > EVEN_ODDS)
    likely = np.flatnonzero(is_likely & (verdicts["reason"] != UNFAMILIAR))
    on_scenery = rests_on_scenery([pairs[row] for row in likely.tolist()], model.features, cache)
    return _sent_to_review(verdicts, likely[on_scenery], SHARED_SCENERY)


def _sent_to_review(verdicts: pd.DataFrame, rows: Indices, reason: str) -> pd.DataFrame:
    if not len(rows):
        return verdicts
    guarded = verdicts.copy()
    guarded.loc[verdicts.index[rows], ["decision", "reason"]] = ["review", reason]
    return guarded
