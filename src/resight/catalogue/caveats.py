"""From the guards' reasons to a `Caveat` for each pair, which says what its probability is no evidence of."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from resight.catalogue.records import Caveat
from resight.data.annotation import Annotation
from resight.evaluation.perceptual_hash import find_copies, perceptual_hashes
from resight.features.pairs import Pair
from resight.model.guards.reasons import UNFAMILIAR
from resight.model.guards.scenery import rests_on_scenery
from resight.model.linking import EVEN_ODDS
from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.vision.chip import cut_chip
from resight.vision.copies import is_copy

#: A query of the model's own species has few unfamiliar candidates, and one of another species has almost only those.
MAX_UNFAMILIAR_FRACTION = 0.5
#: The first so many of a query's candidates are checked for being copies of it. LNBNN ranks a copy above all else.
COPIES_SOUGHT = 3
#: The proportions of a resized photo differ from the original's by up to this share, from rounding.
MAX_DISTORTION = 0.02
COPY_CHIP_SIZE = 256


def caveats_of(pairs: Sequence[Pair], verdicts: pd.DataFrame, verifier: Verifier) -> list[Caveat]:
    """The caveat of each pair, from its row of `verdicts`.

    An unfamiliar pair's reason is silent on scenery. That is looked for here, since ranks and bursts depend on it.
    """
    caveats = [Caveat.of(reason) for reason in verdicts["reason"]]
    is_likely = verdicts["p_positive"] > EVEN_ODDS
    unchecked = np.flatnonzero(is_likely & (verdicts["reason"] == UNFAMILIAR)).tolist()
    on_scenery = rests_on_scenery([pairs[row] for row in unchecked], verifier.model.features, verifier.cache)
    for row in compress(unchecked, on_scenery):
        caveats[row] |= Caveat.SCENERY
    return caveats


def with_unfamiliar_searches(caveats: Sequence[Caveat], query_ids: Sequence[int]) -> list[Caveat]:
    """The caveats of some searches' pairs, with all of a query's pairs unfamiliar if most of them are.

    The check for other species lets a few photos through. A search gives those away, by the photos that resemble them.
    """
    is_unfamiliar = pd.Series([Caveat.UNFAMILIAR in caveat for caveat in caveats], dtype=float)
    fractions = is_unfamiliar.groupby(np.array(query_ids)).transform("mean")
    return [
        caveat | Caveat.UNFAMILIAR if fraction > MAX_UNFAMILIAR_FRACTION else caveat
        for caveat, fraction in zip(caveats, fractions, strict=True)
    ]


def with_copies(caveats: Sequence[Caveat], pairs: Sequence[Pair], verdicts: pd.DataFrame, cache: Cache) -> list[Caveat]:
    """The caveats of some searches' pairs, each search's best first, with those marked that are one picture twice."""
    is_among_first = verdicts.groupby("query").cumcount() < COPIES_SOUGHT
    likely = np.flatnonzero(is_among_first & (verdicts["p_positive"] > EVEN_ODDS)).tolist()
    rows = [row for row in likely if _may_be_copies(*pairs[row])]
    hashes = perceptual_hashes([annotation for row in rows for annotation in pairs[row]], cache)
    marked = list(caveats)
    for row, first, second in zip(rows, hashes[::2], hashes[1::2], strict=True):
        if find_copies(first[None], second[None])[0] == 0 and _show_the_same_everywhere(*pairs[row]):
            marked[row] = Caveat.COPY
    return marked


def _may_be_copies(a: Annotation, b: Annotation) -> bool:
    """Whether their photos have one shape, and no camera's clock says that they are two frames."""
    distortion = a.photo.width * b.photo.height / (a.photo.height * b.photo.width)
    times = {annotation.photo.time for annotation in (a, b)} - {None}
    return abs(distortion - 1) <= MAX_DISTORTION and len(times) < 2


def _show_the_same_everywhere(a: Annotation, b: Annotation) -> bool:
    """A hash cannot tell a copy from the next frame of one scene, in which only a small animal has moved."""
    chips = [cut_chip(replace(annotation, mask=None), COPY_CHIP_SIZE).pixels for annotation in (a, b)]
    corners = [np.array([[0, 0], [chip.shape[1], 0], [0, chip.shape[0]]]) - 0.5 for chip in chips]
    return is_copy(chips[0], chips[1], corners[0], corners[1])
