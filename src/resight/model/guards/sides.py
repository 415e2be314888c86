"""The guard on opposite sides. An animal's two flanks never match, so their not matching proves nothing."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.features.pairs import Pair
from resight.model.guards.reasons import MAYBE_OPPOSITE_SIDES, OPPOSITE_SIDES
from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.cache import Cache
from resight.vision.sides import GIVEN_LOG_ODDS, SideModel, given_viewpoint, opposition, side_signs

#: A pair stays `negative` only while the log-odds of opposite sides are below this, which is a probability of 0.3.
DOUBT_LOG_ODDS = -0.85


def guard_sides(verdicts: pd.DataFrame, pairs: Sequence[Pair], model: SideModel | None, cache: Cache) -> pd.DataFrame:
    """Return the verdicts, which have a row for each of `pairs`, with no `negative` for what may be opposite sides.

    Such a pair is `incomparable` if both its sides are given, or if the side model is sure within the error budget.
    Otherwise it goes to `review`. Only the photos of negative pairs are looked at. Animals that are given as two
    species stay `negative`, since they differ from any side.
    """
    are_two_species = np.array([_are_two_species(pair) for pair in pairs], bool)
    rows = np.flatnonzero((verdicts["decision"] == "negative") & ~are_two_species)
    if not len(rows):
        return verdicts
    surely, maybe = opposite_sides([pairs[row] for row in rows.tolist()], model, cache)
    guarded = verdicts.copy()
    guarded.loc[verdicts.index[rows[maybe]], ["decision", "reason"]] = ["review", MAYBE_OPPOSITE_SIDES]
    guarded.loc[verdicts.index[rows[surely]], ["decision", "reason"]] = ["incomparable", OPPOSITE_SIDES]
    return guarded


def opposite_sides(pairs: Sequence[Pair], model: SideModel | None, cache: Cache) -> tuple[Mask, Mask]:
    """Return which pairs surely show opposite sides, and which may. The second includes the first."""
    annotations = list(chain.from_iterable(pairs))
    viewpoints = [given_viewpoint(annotation) for annotation in annotations]
    given = side_signs(viewpoints).reshape(-1, 2)
    in_table = side_signs(annotation.viewpoint for annotation in annotations).reshape(-1, 2)
    surely = given.prod(axis=1) < 0
    maybe = in_table.prod(axis=1) < 0
    if model is None:
        return surely, maybe

    # The model is asked where a viewpoint is missing, unless the other one shows no flank, as `front` does.
    is_missing = np.array([viewpoint is None for viewpoint in viewpoints], bool).reshape(-1, 2)
    asked = np.flatnonzero(is_missing.any(axis=1) & (is_missing | (given != 0)).all(axis=1))
    photos = [annotation for row in asked.tolist() for annotation in pairs[row]]
    log_odds = _log_odds(photos, given[asked].ravel(), model, cache).reshape(-1, 2)
    opposite = opposition(*log_odds.T)
    surely[asked] = opposite > max(float(model.opposite_above), -DOUBT_LOG_ODDS)
    maybe[asked] |= opposite > DOUBT_LOG_ODDS
    return surely, maybe


def _are_two_species(pair: Pair) -> bool:
    return len({annotation.species.casefold() for annotation in pair if annotation.species}) == 2


def _log_odds(annotations: Sequence[Annotation], given: Indices, model: SideModel, cache: Cache) -> Floats:
    """Return each annotation's log-odds of left. A given side counts only if the model knows which side is which."""
    distinct = {annotation.key: annotation for annotation in annotations}
    by_key = dict(zip(distinct, model.log_odds(list(distinct.values()), cache), strict=True))
    inferred = np.array([by_key[annotation.key] for annotation in annotations], float)
    return np.where(model.is_named & (given != 0), GIVEN_LOG_ODDS * given, inferred)
