"""Union-find: which items are joined, directly or through others.

Training uses it to join photos into animals, and the catalogue to join annotations into individuals. SciPy has one
too, but scoring and the catalogue run without SciPy.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np

from resight.runtime.arrays import Indices

Item = TypeVar("Item", bound=Hashable)


class UnionFind(Generic[Item]):
    """Disjoint sets of items. Each item is in a set of its own until it is joined to another."""

    def __init__(self, edges: Iterable[tuple[Item, Item]] = ()) -> None:
        self._parent: dict[Item, Item] = {}
        self._sizes: dict[Item, int] = {}
        for a, b in edges:
            self.join(a, b)

    def find(self, item: Item) -> Item:
        """The root of the item's set, which is the same for all its members."""
        while item in self._parent:
            parent = self._parent[item]
            grandparent = self._parent.get(parent, parent)
            self._parent[item] = grandparent  # halves the path for the next time
            item = grandparent
        return item

    def size(self, item: Item) -> int:
        """The number of items in the item's set."""
        return self._sizes.get(self.find(item), 1)

    def join(self, a: Item, b: Item) -> bool:
        """Join two items' sets under the root of `a`, and return whether they were apart."""
        root = self.find(a)
        other = self.find(b)
        if root == other:
            return False
        self._sizes[root] = self._sizes.get(root, 1) + self._sizes.pop(other, 1)
        self._parent[other] = root
        return True


def connected_components(count: int, edges: Iterable[Iterable[int]], largest: float = math.inf) -> Indices:
    """The component of each of `count` items, shape (count,), numbered in order of first appearance.

    Edges are taken in order, and one is skipped if it would make a component of more than `largest` items.
    """
    union_find = UnionFind[int]()
    for a, b in edges:
        if union_find.size(a) + union_find.size(b) <= largest:
            union_find.join(a, b)
    roots = [union_find.find(item) for item in range(count)]
    number_of_root = {root: number for number, root in enumerate(dict.fromkeys(roots))}
    return np.array([number_of_root[root] for root in roots], np.intp)
