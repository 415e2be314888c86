"""How states follow from one another, so that what was derived from one need only be brought up to date for the next.

Each step from a state to the next says which annotations it changed. A derived value is kept with the step at which it
was true, and so learns what has changed since, however many steps ago that was.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Step:
    """One change. The first step of a lineage has no earlier one."""

    changed: frozenset[int] = frozenset()  # annotation ids
    earlier: "Step | None" = field(default=None, repr=False)


@dataclass(frozen=True)
class Lineage:
    """A state's latest step, and the values that were derived from it or from the states before it."""

    step: Step = field(default_factory=Step)
    _kept: dict[Hashable, tuple[Step, Any]] = field(default_factory=dict)

    def after(self, changed: set[int]) -> "Lineage":
        """The lineage of a state in which these annotations have changed."""
        return Lineage(Step(frozenset(changed), self.step), dict(self._kept)) if changed else self

    def changed_since(self, earlier: Step | None) -> set[int] | None:
        """The ids of the annotations that have changed since that step, or None if it is no step of this lineage."""
        changed: set[int] = set()
        step = self.step
        while step is not earlier:
            if step.earlier is None:
                return None
            changed |= step.changed
            step = step.earlier
        return changed

    def recall(self, key: Hashable) -> tuple[Any, set[int]] | None:
        """The value that was last kept under this key, and the ids of the annotations that have changed since."""
        if key not in self._kept:
            return None
        step, value = self._kept[key]
        return value, self.changed_since(step) or set()

    def keep(self, key: Hashable, value: object) -> None:
        """Keep a value that is true of the present state. Later states share it, so it must never be changed."""
        self._kept[key] = self.step, value
