"""Collecting what is wrong with a file's rows, so that a user sees all of it at once.

A fault makes its row unusable. It stops the command, unless the user gave `--skip-bad`. What can be read, but may
surprise the user, is a note instead: a plain sentence that is logged.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from resight.runtime.errors import InputError

#: Faults of one kind that get a line each. The rest are given by row alone, so that they hide no other kind.
MAX_LINES_PER_KIND = 20


class Fault(NamedTuple):
    """What is wrong with one cell."""

    column: str
    value: str  # as it was typed
    problem: str  # the rest of a sentence about the cell, such as "is not a number"

    def __str__(self) -> str:
        return f"{self.column} {self.value!r}: {self.problem}"


@dataclass
class Faults:
    """The faults of one file. Readers `add` to it, and `settle` then raises them or lets the bad rows be skipped."""

    source: str  # the file's name, for messages
    unit: str = "row"  # what the file is made of
    headers: Mapping[str, str] = field(default_factory=dict)  # the file's own names for resight's columns
    labels: Mapping[object, object] = field(default_factory=dict)  # a data frame's index label for each row
    skippable: bool = True  # whether `--skip-bad` applies to this file, so that the message may suggest it
    #: For each bad row, the problem with each of its bad cells, by the cell's header and value.
    rows: dict[object, dict[tuple[str, str], str]] = field(default_factory=dict)
    #: The problems that one mistake gives to many rows, as a station's name does. They get one line for each value.
    named_once: set[str] = field(default_factory=set)

    def add(self, row: object, column: str, value: str, problem: object) -> None:
        """Record a cell's fault, under the file's own header. `problem` is text, or the error that a parser raised."""
        header = self.headers.get(column, column)
        self.rows.setdefault(row, {})[header, value] = str(problem)

    def include(self, other: "Faults", rows: Iterable[object]) -> None:
        """Add the faults that `other` has in these rows."""
        for row in rows:
            if row in other.rows:
                self.rows.setdefault(row, {}).update(other.rows[row])

    def report(self) -> str:
        """Return the message that lists the faults. If they can be skipped, its last line says how."""
        lines = [f"{self.source} has {self._count()}:", *self._shared_lines()]
        seen = Counter[tuple[str, str]]()
        further_rows = defaultdict[tuple[str, str], list[object]](list)
        for row, fault in self._faults():
            kind = (fault.column, fault.problem)
            seen[kind] += 1
            if seen[kind] <= MAX_LINES_PER_KIND:
                lines.append(self._line(row, fault))
            else:
                further_rows[kind].append(row)
        for (column, problem), rows in further_rows.items():
            lines.append(f"  also {self.unit}s {_as_ranges(rows)}, {column}: {problem}")
        if self.skippable:
            lines.append("Correct these, or go on without them (--skip-bad).")
        return "\n".join(lines)

    def settle(self, skip_bad: bool = False) -> None:
        """Raise `InputError` if there are faults. With `skip_bad`, only log them: the caller leaves their rows out."""
        if not self.rows:
            return
        if not skip_bad:
            raise InputError(self.report())
        lines = [*self._shared_lines(), *(self._line(row, fault) for row, fault in self._faults())]
        logging.getLogger("resight").warning("Skipping %s of %s:\n%s", self._count(), self.source, "\n".join(lines))

    def _count(self) -> str:
        """Such as `3 bad rows`."""
        unit = f"{self.unit}s" if len(self.rows) > 1 else self.unit
        return f"{len(self.rows):,} bad {unit}"

    def _faults(self, shared: bool = False) -> Iterator[tuple[object, Fault]]:
        """Each fault with its row: those that are `named_once` if `shared`, and otherwise the others."""
        for row, problems in self.rows.items():
            for (header, value), problem in problems.items():
                if (problem in self.named_once) == shared:
                    yield row, Fault(header, value, problem)

    def _shared_lines(self) -> list[str]:
        rows_by_fault = defaultdict[Fault, list[object]](list)
        for row, fault in self._faults(shared=True):
            rows_by_fault[fault].append(row)
        return [f"  {self.unit}(s) {_as_ranges(rows)}, {fault}" for fault, rows in rows_by_fault.items()]

    def _line(self, row: object, fault: Fault) -> str:
        label = f" (index {self.labels[row]})" if row in self.labels else ""
        return f"  {self.unit} {row}, {fault}{label}"


def log_notes(notes: Iterable[str]) -> None:
    """Show the user the notes on how a file was read."""
    for note in notes:
        logging.getLogger("resight").warning("Note: %s", note)


def some(names: Iterable[object], most: int = 3) -> str:
    """Quote the first few names for a message, as in `'a', 'b', 'c' and 12 more`."""
    listed = list(names)
    text = ", ".join(map(repr, listed[:most]))
    if len(listed) > most:
        text += f" and {len(listed) - most:,} more"
    return text


def _as_ranges(rows: list[object]) -> str:
    """Write rows as in `2-40, 42`. Those that are not numbers, such as some formats' ids, stand alone."""
    runs: list[list[object]] = []
    previous = None
    for row in rows:
        if isinstance(row, int) and isinstance(previous, int) and row == previous + 1:
            runs[-1].append(row)
        else:
            runs.append([row])
        previous = row
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
