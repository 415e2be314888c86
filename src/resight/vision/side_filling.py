"""`--sides auto`: filling a table's empty viewpoints with `left` or `right`, where the photos show which."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.reading import Dataset
from resight.runtime.arrays import Floats, Indices
from resight.runtime.cache import Cache
from resight.vision.side_fitting import NoSides, SideFit, fit_sides
from resight.vision.side_walks import Walk, along_walks, find_walks
from resight.vision.sides import GIVEN_LOG_ODDS, INFERRED_SIDE, SideModel, given_viewpoint, side_signs

#: A side is filled in from these log-odds on, which are a probability of 0.7.
SURE_LOG_ODDS = 0.85
#: A stored model suits a table if it is at least this sure of its photos, relative to the photos that it learned from.
#: Those of another species get 0.2 to 0.7.
MIN_SURENESS = 0.75

MAY_BE_SWAPPED = " No side was given, so left and right may be swapped. To settle that, give a few photos a viewpoint."


def with_inferred_sides(dataset: Dataset, stored: SideModel | None = None) -> Dataset:
    """Return the dataset with `left` or `right` in each empty `viewpoint` whose photo shows which, and a note on it.

    The sides that were inferred are repeated in the column `inferred_side`. Those from an earlier run are inferred
    again. A trained model's `stored` side model serves, unless the photos are unlike its own and can teach a new one.
    """
    annotations = list(dataset.annotations.values())
    viewpoints = [given_viewpoint(annotation) for annotation in annotations]
    is_open = np.array([viewpoint is None for viewpoint in viewpoints], bool)
    if not is_open.any():
        return dataset
    given = side_signs(viewpoints)
    cache = Cache.default()
    walks = find_walks(annotations, cache)
    fit = _stored_or_own(annotations, given, walks, stored, cache)
    if isinstance(fit, NoSides):
        return replace(dataset, notes=[*dataset.notes, f"No sides were inferred, because {fit.value}."])

    log_odds = along_walks(np.where(given == 0, fit.log_odds, GIVEN_LOG_ODDS * given), walks)
    sides = np.full(len(annotations), None)
    sides[is_open & (log_odds >= SURE_LOG_ODDS)] = "left"
    sides[is_open & (log_odds <= -SURE_LOG_ODDS)] = "right"
    table = dataset.table.copy()
    table["viewpoint"] = pd.Series(np.where(is_open, sides, table["viewpoint"]), table.index, object)
    table[INFERRED_SIDE] = [side or "" for side in sides]
    note = _note(sides[is_open].tolist(), bool(fit.model.is_named))
    return replace(dataset, table=table, notes=[*dataset.notes, note])


def _stored_or_own(
    annotations: Sequence[Annotation], given: Indices, walks: Sequence[Walk], stored: SideModel | None, cache: Cache
) -> SideFit | NoSides:
    """Return the stored model's answers if it suits the photos, or if they are too few to tell. Otherwise learn."""
    if stored is None:
        return fit_sides(annotations, walks, cache)
    by_stored = _named_by(given, stored, stored.log_odds(annotations, cache))
    margins = np.where(given == 0, abs(by_stored.log_odds), given * by_stored.log_odds)
    if margins.mean() >= MIN_SURENESS * stored.typical:
        return by_stored
    own = fit_sides(annotations, walks, cache)
    return by_stored if own is NoSides.TOO_FEW else own


def _named_by(given: Indices, model: SideModel, log_odds: Floats) -> SideFit:
    """Return a model's answers, swapped if the given sides say so and it was never told which is which."""
    if model.is_named or not given.any():
        return SideFit(model, log_odds)
    sign = 1 if given @ log_odds >= 0 else -1
    return SideFit(replace(model, weights=sign * model.weights, is_named=np.array(True)), sign * log_odds)


def _note(sides: list[str | None], is_named: bool) -> str:
    """Return what to tell the user about the sides of the photos that had no viewpoint."""
    note = f"Inferred sides: {sides.count('left'):,} left, {sides.count('right'):,} right"
    if None in sides:
        note += f", and {sides.count(None):,} too unsure to say"
    return f"{note}.{'' if is_named else MAY_BE_SWAPPED}"
