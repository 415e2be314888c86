"""Collecting what is wrong with a file, to report it all at once."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

from resight.runtime.errors import InputError

SPELT_OUT = 20  # faults of one kind. The rest are given by row alone


@dataclass
class Faults:
    source: str
    unit: str = "row"  # what the file is made of
    headers: Mapping[str, str] = field(default_factory=dict)  # the file's own names for our columns
    rows: dict[object, dict[tuple[str, str], str]] = field(default_factory=dict)

    def add(self, row: object, column: str, value: str, problem: object) -> None:
        self.rows.setdefault(row, {})[self.headers.get(column, column), value] = str(problem)

    def include(self, other: "Faults", rows: Iterable[object]) -> None:
        """Add the faults that `other` has in these rows."""
        for row in rows:
            if row in other.rows:
                self.rows.setdefault(row, {}).update(other.rows[row])

    def report(self) -> str:
        lines, seen = [f"{self.source} has {self._count()}:"], Counter[tuple[str, str]]()
        more: dict[tuple[str, str], list[object]] = {}
        for row, column, problem, line in self._lines():
            seen[column, problem] += 1
            if seen[column, problem] <= SPELT_OUT:
                lines.append(line)
            else:
                more.setdefault((column, problem), []).append(row)
        lines += [f"  also {self.unit}s {_runs(rows)}, {column}: {problem}" for (column, problem), rows in more.items()]
        return "\n".join([*lines, "Correct these, or go on without them (--skip-bad)."])

    def settle(self, skip_bad: bool = False) -> None:
        """Raise, or with `skip_bad` list the rows that the caller leaves out."""
        if self.rows and not skip_bad:
            raise InputError(self.report())
        if self.rows:
            lines = "\n".join(line for *_, line in self._lines())
            logging.getLogger("resight").warning("Skipping %s of %s:\n%s", self._count(), self.source, lines)

    def _count(self) -> str:
        return f"{len(self.rows):,} bad {self.unit}{'s' * (len(self.rows) > 1)}"

    def _lines(self) -> Iterable[tuple[object, str, str, str]]:
        for row, faults in self.rows.items():
            for (column, value), problem in faults.items():
                yield row, column, problem, f"  {self.unit} {row}, {column} {value!r}: {problem}"


def some(names: Iterable[object], most: int = 3) -> str:
    """The first few, for a message."""
    listed = list(names)
    return ", ".join(map(repr, listed[:most])) + f" and {len(listed) - most:,} more" * (len(listed) > most)


def _runs(rows: list[object]) -> str:
    """As in `2-40, 42`."""
    groups = groupby(enumerate(rows), lambda each: each[1] - each[0] if isinstance(each[1], int) else each)
    runs = ([row for _, row in group] for _, group in groups)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
