"""Left and right: the side that a table gives, and the `SideModel` that tells it from the pixels.

A side is a sign: 1 for the animal's left, -1 for its right, and 0 for unknown. How sure the model is of one is given as
the log-odds of left. `side_fitting` learns the model, and `side_filling` writes its answers into a table.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.data.sheets import squash
from resight.runtime.arrays import Floats, Indices, Learned
from resight.runtime.cache import Cache
from resight.runtime.workers import run_all
from resight.vision.side_description import BATCH, describe_asymmetry

#: The column in which `--sides auto` repeats each side that it wrote into `viewpoint`. A viewpoint counts as inferred
#: while the two cells agree, so one that a person corrects counts as given.
INFERRED_SIDE = "inferred_side"
#: The log-odds of a given side. They only have to outweigh any that a model gives.
GIVEN_LOG_ODDS = 100.0
#: Each process remembers the log-odds of so many photos, since a search asks about the same ones again and again.
KEPT_IN_MEMORY = 4096

_INFERRED_SIDE_KEY = squash(INFERRED_SIDE)


@dataclass(frozen=True, eq=False, repr=False)
class SideModel(Learned):
    """Tells which flank a chip shows. A file stores its `arrays()`, and `SideModel(**arrays)` reads them back."""

    weights: Floats  # (length,) their product with a chip's sideways asymmetry is the log-odds of left
    typical: Floats  # () the mean size of the log-odds, for new photos like those that it learned from
    is_named: NDArray[np.bool_]  # () whether given sides told it which is left. Otherwise the two may be swapped
    #: () two photos are opposite within the error budget if their `opposition` is above this. It may be infinite.
    opposite_above: Floats

    def log_odds(self, annotations: Sequence[Annotation], cache: Cache) -> Floats:
        """Return the log-odds that each annotation shows a left side, (n,). None depends on the others."""
        of_one = partial(_log_odds, model=self, cache=cache)
        return np.array(run_all(of_one, annotations, "Telling left from right", BATCH), float)


def opposition(a: Floats, b: Floats) -> Floats:
    """Return the log-odds that two photos show opposite sides, from the finite log-odds that each shows a left."""
    return np.asarray(np.logaddexp(a, b) - np.logaddexp(0, a + b))


def has_inferred_side(annotation: Annotation) -> bool:
    """Whether the annotation's viewpoint was filled in by `--sides auto`."""
    return (_INFERRED_SIDE_KEY, annotation.viewpoint) in annotation.other_cells


def given_viewpoint(annotation: Annotation) -> str | None:
    """Return the annotation's viewpoint, unless that was inferred."""
    return None if has_inferred_side(annotation) else annotation.viewpoint


def side_signs(viewpoints: Iterable[str | None]) -> Indices:
    """Return the side that each viewpoint shows, (n,). `frontleft` shows the left one, and `front` shows none."""
    names = [viewpoint or "" for viewpoint in viewpoints]
    return np.array([name.endswith("left") - name.endswith("right") for name in names], int)


def _memory_key(annotation: Annotation, model: SideModel, cache: Cache) -> tuple[str, SideModel, Cache]:
    return annotation.key, model, cache


@cached(LRUCache(KEPT_IN_MEMORY), key=_memory_key, lock=Lock())
def _log_odds(annotation: Annotation, model: SideModel, cache: Cache) -> float:
    return float(describe_asymmetry(annotation, cache)["sideways"].astype(float) @ model.weights)
