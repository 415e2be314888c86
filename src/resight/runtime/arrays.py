"""Names for the kinds of array that pass between layers, and a base class for records of fitted arrays."""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # float32 or float64
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Pixels = NDArray[Any]  # uint8: (height, width) grey, or (height, width, 3) RGB
Arrays = dict[str, NDArray[Any]]  # by name, as the cache stores them


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    """The base of a dataclass whose fields are all arrays that were fitted in training.

    Equality, the hash and `repr` depend only on the arrays' bytes. So such a record can be a part of a cache key
    (see `cache.digest`), and what was computed with other arrays is never found under it. Declare a subclass with
    `@dataclass(frozen=True, eq=False, repr=False)`, or the decorator replaces those methods.
    """

    def arrays(self) -> Arrays:
        """Return the record's arrays by field name, in the order of the fields."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def sha256(self) -> str:
        """The hexadecimal SHA-256 of all the arrays' bytes."""
        content = b"".join(array.tobytes() for array in self.arrays().values())
        return hashlib.sha256(content).hexdigest()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.sha256})"

    def __hash__(self) -> int:
        return hash(self.sha256)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Learned) and self.sha256 == other.sha256


def agree(a: Indices, b: Indices) -> Mask:
    """Return where two arrays of category codes, such as species, do not contradict each other.

    They agree where they are equal, and where either is unknown (-1). The arrays broadcast against each other.
    """
    either_unknown = np.minimum(a, b) < 0
    return np.asarray((a == b) | either_unknown)
