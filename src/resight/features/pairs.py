"""Measuring pairs so that neither their order nor their batch matters."""

from collections.abc import Callable, Sequence

import numpy as np

from resight.data.annotation import Annotation
from resight.runtime.arrays import Floats
from resight.runtime.workers import run_all

Pair = tuple[Annotation, Annotation]
TILE = 64  # photos


def in_order(a: Annotation, b: Annotation) -> Pair:
    """The pair in the order of its content, which is the order that its features are measured in."""
    return (a, b) if a.key <= b.key else (b, a)


def each_pair(measure: Callable[[Pair], Floats], pairs: Sequence[Pair], label: str, batch: int) -> Floats:
    """A row for each pair, measured once in the order of its content, and in tiles that need few descriptions."""
    ordered = [in_order(*pair) for pair in pairs]
    distinct = {(a.key, b.key): (a, b) for a, b in ordered}
    tile = {key: k // TILE for k, key in enumerate(sorted({a for a, _ in distinct}))}
    places = {keys: k for k, keys in enumerate(sorted(distinct, key=lambda keys: (tile[keys[0]], keys[::-1])))}
    rows = np.array(run_all(measure, [distinct[keys] for keys in places], label, batch), np.float32)
    return rows[[places[a.key, b.key] for a, b in ordered]]
