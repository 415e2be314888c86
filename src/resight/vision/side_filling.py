"""`--sides auto`: filling a table's empty viewpoints with `left` or `right`, where the photos show which."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.reading import Dataset
from resight.runtime.arrays import Floats, Indices
from resight.runtime.cache import Cache
from resight.vision.side_fitting import NoSides, fit_sides, refit_sides
from resight.vision.side_network import HOW_TO_GET_IT, NETWORK, find_network, network_asymmetries
from resight.vision.side_walks import Walk, along_walks, find_walks
from resight.vision.sides import GIVEN_LOG_ODDS, INFERRED_SIDE, SideModel, given_viewpoint, side_signs

#: A side is filled in from these log-odds on, which are a probability of 0.7.
SURE_LOG_ODDS = 0.85
#: A stored model suits a table if it is at least this sure of its photos, relative to the photos that it learned from.
#: Those of another species get 0.2 to 0.7.
MIN_SURENESS = 0.75
#: The network takes fifty times as long a photo as edges and texture. It is worth that if those leave more than this
#: share of the photos unsure.
MAX_UNSURE = 0.02

MAY_BE_SWAPPED = "No side was given, so left and right may be swapped. To settle that, give a few photos a viewpoint."
USED_NETWORK = f"The network {NETWORK} helped."
NETWORK_WOULD_HELP = f"A pretrained network would do better: {HOW_TO_GET_IT}."


class _Looks(NamedTuple):
    """What the looks of n annotations say about their sides."""

    log_odds: Floats  # (n,) of left
    is_named: bool  # whether given sides told which is left
    remark: str = ""  # for the user, on how they were judged


def with_inferred_sides(dataset: Dataset, stored: SideModel | None = None, *, use_network: bool = True) -> Dataset:
    """Return the dataset with `left` or `right` in each empty `viewpoint` whose photo shows which, and a note on it.

    The sides that were inferred are repeated in the column `inferred_side`. Those from an earlier run are inferred
    again. A trained model's `stored` side model serves, unless the photos are unlike its own and can teach a new one.
    Without `use_network`, the result is that of a machine which lacks the pretrained network.
    """
    annotations = list(dataset.annotations.values())
    viewpoints = [given_viewpoint(annotation) for annotation in annotations]
    is_open = np.array([viewpoint is None for viewpoint in viewpoints], bool)
    if not is_open.any():
        return dataset
    given = side_signs(viewpoints)
    cache = Cache.default()
    walks = find_walks(annotations, cache)
    looks = _stored_or_own(annotations, given, walks, stored, cache, use_network)
    if isinstance(looks, NoSides):
        return replace(dataset, notes=[*dataset.notes, f"No sides were inferred, because {looks.value}."])

    log_odds = along_walks(np.where(given == 0, looks.log_odds, GIVEN_LOG_ODDS * given), walks)
    sides = np.full(len(annotations), None)
    sides[is_open & (log_odds >= SURE_LOG_ODDS)] = "left"
    sides[is_open & (log_odds <= -SURE_LOG_ODDS)] = "right"
    table = dataset.table.copy()
    table["viewpoint"] = pd.Series(np.where(is_open, sides, table["viewpoint"]), table.index, object)
    table[INFERRED_SIDE] = [side or "" for side in sides]
    return replace(dataset, table=table, notes=[*dataset.notes, _note(sides[is_open].tolist(), looks)])


def _stored_or_own(
    annotations: Sequence[Annotation],
    given: Indices,
    walks: Sequence[Walk],
    stored: SideModel | None,
    cache: Cache,
    use_network: bool,
) -> _Looks | NoSides:
    """Return the stored model's answers if it suits the photos, or if they are too few to tell. Otherwise learn."""
    if stored is None:
        return _own(annotations, walks, cache, use_network)
    by_stored = _named_by(given, stored, stored.log_odds(annotations, cache))
    margins = np.where(given == 0, abs(by_stored.log_odds), given * by_stored.log_odds)
    if margins.mean() >= MIN_SURENESS * stored.typical:
        return by_stored
    own = _own(annotations, walks, cache, use_network)
    return by_stored if own is NoSides.TOO_FEW else own


def _own(annotations: Sequence[Annotation], walks: Sequence[Walk], cache: Cache, use_network: bool) -> _Looks | NoSides:
    """Learn from the photos' edges and texture. If those leave too many unsure, learn again with the network."""
    fit = fit_sides(annotations, walks, cache)
    if isinstance(fit, NoSides):
        return fit
    is_named = bool(fit.model.is_named)
    if np.mean(abs(fit.log_odds) < SURE_LOG_ODDS) <= MAX_UNSURE:
        return _Looks(fit.log_odds, is_named)
    network = find_network() if use_network else None
    if network is None:
        return _Looks(fit.log_odds, is_named, NETWORK_WOULD_HELP)
    describe = partial(network_asymmetries, network=network, cache=cache)
    return _Looks(refit_sides(annotations, fit, describe), is_named, USED_NETWORK)


def _named_by(given: Indices, model: SideModel, log_odds: Floats) -> _Looks:
    """Return a model's answers, swapped if the given sides say so and it was never told which is which."""
    if model.is_named or not given.any():
        return _Looks(log_odds, bool(model.is_named))
    return _Looks(log_odds if given @ log_odds >= 0 else -log_odds, is_named=True)


def _note(sides: list[str | None], looks: _Looks) -> str:
    """Return what to tell the user about the sides of the photos that had no viewpoint."""
    counts = f"Inferred sides: {sides.count('left'):,} left, {sides.count('right'):,} right"
    if None in sides:
        counts += f", and {sides.count(None):,} too unsure to say"
    sentences = [f"{counts}."]
    if not looks.is_named:
        sentences.append(MAY_BE_SWAPPED)
    if looks.remark:
        sentences.append(looks.remark)
    return " ".join(sentences)
