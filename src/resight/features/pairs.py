"""Computing something for many pairs, so that neither a pair's order nor its batch affects the result."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from resight.data.annotation import Annotation
from resight.runtime.arrays import Floats
from resight.runtime.workers import run_all

Pair = tuple[Annotation, Annotation]

#: Pairs are visited so many first photos at a time, so that those photos' descriptions stay in memory.
TILE_PHOTOS = 64


def in_order(a: Annotation, b: Annotation) -> Pair:
    """The two annotations, ordered by their pixels and then by their metadata. Features are computed in this order."""
    if a.key == b.key:
        return (a, b) if (repr(a), a.key_with_frames) <= (repr(b), b.key_with_frames) else (b, a)
    return (a, b) if a.key < b.key else (b, a)


def for_each_pair(compute: Callable[[Pair], ArrayLike], pairs: Sequence[Pair], label: str, batch: int) -> Floats:
    """`compute` of each pair in order, shape (pairs, values). Workers take `batch` pairs at a time."""
    ordered = [in_order(*pair) for pair in pairs]
    first_keys = sorted({a.key for a, _ in ordered})
    tile_of_key = {key: place // TILE_PHOTOS for place, key in enumerate(first_keys)}

    def tile_order(row: int) -> tuple[int, str, str]:
        a, b = ordered[row]
        return tile_of_key[a.key], b.key, a.key

    visits = sorted(range(len(ordered)), key=tile_order)
    results = run_all(compute, [ordered[row] for row in visits], label, batch)
    return np.array(results, np.float32)[np.argsort(visits)]


def for_each_pair_of_chips(
    compute: Callable[[Pair], ArrayLike], pairs: Sequence[Pair], label: str, batch: int
) -> Floats:
    """Like `for_each_pair`, for a function of the pixels alone. Pairs that have the same pixels are computed once."""
    ordered = [in_order(*pair) for pair in pairs]
    pair_keys = [(a.key_with_frames, b.key_with_frames) for a, b in ordered]
    distinct = dict(zip(pair_keys, ordered, strict=True))
    row_of_keys = {keys: row for row, keys in enumerate(distinct)}
    results = for_each_pair(compute, list(distinct.values()), label, batch)
    return results[[row_of_keys[keys] for keys in pair_keys]]
