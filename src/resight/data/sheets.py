"""CSV files as people save them, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd

from resight.runtime.errors import InputError
from resight.runtime.files import write_whole

MAX_BYTES = 200_000_000
MAX_TITLE_ROWS = 50
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_FORMULA = re.compile(r"'*[=+\-@\t\r](?![\d.]*(e-\d+)?$)")


@dataclass
class Faults:
    """Everything that is wrong with one file, to be reported together."""

    source: str
    rows: dict[object, list[str]] = field(default_factory=dict)

    def add(self, row: object, column: str, value: str, problem: object) -> None:
        self.rows.setdefault(row, []).append(f"row {row}, {column} {value!r}: {problem}")

    def settle(self, skip_bad: bool = False) -> None:
        """Raise, or with `skip_bad` list the rows that the caller leaves out."""
        lines = [f"\n  {line}" for faults in self.rows.values() for line in faults]
        count = f"{len(self.rows)} bad row{'s' * (len(self.rows) > 1)}"
        if lines and not skip_bad:
            raise InputError(
                f"{self.source} has {count}:{''.join(lines)}\nCorrect these, or go on without them (--skip-bad)."
            )
        if lines:
            logging.getLogger("resight").warning("Skipping %s of %s:%s", count, self.source, "".join(lines))


def read_sheet(path: Path, required: Sequence[str], spellings: Mapping[str, str], faults: Faults) -> pd.DataFrame:
    """A CSV file's cells as text, indexed by the row numbers that a spreadsheet shows.

    The header is the first row that names the `required` columns, which also settles the delimiter.
    `spellings` gives our name for a header in lower case without separators; other headers stay as typed.
    """
    text = _read_text(path)

    def rows(delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
        number, lines = 0, io.StringIO(text, newline="")
        try:
            for number, cells in enumerate(
                csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
            ):
                yield number, cells
        except csv.Error as error:
            raise InputError(f"{path}, row {number + 1}: {error}. Look for a stray or unclosed quote.") from error

    for delimiter in ",;\t|":
        for first, cells in islice(rows(delimiter, strict=False), MAX_TITLE_ROWS):
            header = [spellings.get(re.sub(r"[\W_]", "", cell.casefold()), _unescape(cell)) for cell in cells]
            if set(required) <= set(header):
                body = islice(rows(delimiter, strict=True), first, None)
                return _frame(header, {number: cells for number, cells in body if "".join(cells).strip()}, faults)
    start = text.strip().partition("\n")[0].strip()[:100]
    raise InputError(
        f"{path} needs a header row that names {' and '.join(map(repr, required))}. It starts with {start!r}."
    )


def write_sheet(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write CSV in which text that looks like a formula gets a leading apostrophe, which `read_sheet` removes."""
    parts = (
        part.map(_escape).rename(columns=_escape) for part in ([table] if isinstance(table, pd.DataFrame) else table)
    )
    lines = (part.to_csv(index=False, header=not k, lineterminator="\r\n") for k, part in enumerate(parts))
    write_whole(path, map(str.encode, lines))


def _read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a table.")
        decoded = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS).best()
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    if decoded is None:
        raise InputError(f"{path} is not text in a known encoding. Save the table as CSV in UTF-8.")
    return str(decoded)


def _frame(header: list[str], rows: dict[int, list[str]], faults: Faults) -> pd.DataFrame:
    named = {k: name for k, name in enumerate(header) if name}
    repeated = sorted({name for name in named.values() if header.count(name) > 1})
    if repeated:
        raise InputError(f"{faults.source} has more than one column for {' and '.join(map(repr, repeated))}. Keep one.")
    for number, cells in rows.items():
        if surplus := "".join(cells[max(named) + 1 :]).strip():
            faults.add(
                number, "after the last column", surplus, "put a value that holds the delimiter in double quotes"
            )
    body = [[_unescape(cells[k]) if k < len(cells) else "" for k in named] for cells in rows.values()]
    return pd.DataFrame(body, index=list(rows), columns=list(named.values()), dtype=object)


def _escape(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _unescape(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
