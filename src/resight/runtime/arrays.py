"""The kinds of array that pass between layers."""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # of either precision
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Pixels = NDArray[Any]  # bytes: (height, width) grey, or (height, width, 3) RGB
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    """A record of arrays. Two are equal, and have the same `repr` for a cache key, if their contents are."""

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(b"".join(array.tobytes() for array in self.arrays().values())).hexdigest()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.sha256})"

    def __hash__(self) -> int:
        return hash(self.sha256)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Learned) and self.sha256 == other.sha256


def agree(a: Indices, b: Indices) -> Mask:
    """Whether codes are equal, or either is unknown (-1)."""
    return np.asarray((a == b) | (np.minimum(a, b) < 0))
