"""Disjoint sets. SciPy has them too, but scoring and the catalogue run without it."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Sets(Generic[Item]):
    """Each item is alone until it is joined."""

    def __init__(self, links: Iterable[tuple[Item, Item]] = ()) -> None:
        self._parent: dict[Item, Item] = {}
        for a, b in links:
            self.join(a, b)

    def find(self, item: Item) -> Item:
        """The item that stands for its set."""
        while item in self._parent:
            parent = self._parent[item]
            self._parent[item] = item = self._parent.get(parent, parent)
        return item

    def join(self, a: Item, b: Item) -> bool:
        """Whether they were apart. What stood for the set of `a` stands for both."""
        a, b = self.find(a), self.find(b)
        if a != b:
            self._parent[b] = a
        return a != b
