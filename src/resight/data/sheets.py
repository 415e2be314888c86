"""Reading CSV files and workbooks as people save them, and writing CSV that is safe to open in a spreadsheet.

Every table that a user gives comes through `read_sheet`: annotations, pairs and occasions. It finds the header row,
and with it the delimiter or the worksheet, and returns the cells as text. What they mean is left to its callers.
"""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from resight.data.faults import Faults, some
from resight.data.workbooks import WORKBOOK_SIGNATURE, Rows, read_worksheets
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.runtime.outputs import protect

#: A file is read whole, so this and `MAX_ROWS` keep a wrong one from filling the memory.
MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
#: The header is sought in so many filled rows, which leaves room for titles and remarks above it.
MAX_TITLE_ROWS = 50
DELIMITERS = ",;\t|"
#: Nearly any bytes are valid in this encoding, so it is tried last.
WINDOWS_1252 = "windows-1252"

#: Text that a spreadsheet would run as a formula, perhaps escaped already. A signed number is none.
_FORMULA = re.compile(r"'*[=+\-@\t\r](?![\d.]*(e-\d+)?$)")
#: A header with a hint, such as `date (dd/mm/yyyy)`.
_HEADER_WITH_HINT = re.compile(r"^(date|lat\w*|lon\w*|quality) *[([].*")

csv.field_size_limit(MAX_BYTES)  # a cell may hold a whole segmentation

#: Says how much a row, given as its squashed cells, looks like the header. 0 means that it cannot be the header.
HeaderRating = Callable[[Collection[str]], int]


@dataclass(frozen=True)
class Sheet:
    """The table in a file, before any cell is parsed."""

    cells: pd.DataFrame  # text, under the file's own headers, indexed by the row numbers that a spreadsheet shows
    notes: list[str]  # on what was skipped or assumed


class _HeaderPlace(NamedTuple):
    """Where a possible header is."""

    reading: str  # the delimiter, or the worksheet's title
    row: int


class _Located(NamedTuple):
    """A file's rows, once it is known how to read them."""

    rows: Rows
    header_row: int
    notes: list[str]


def squash(header: str) -> str:
    """Return the form in which headers are compared: in lower case, with no spaces, punctuation or hint.

    `Animal ID` and `animal_id` both give `animalid`, and `Date (dd/mm/yyyy)` gives `date`.
    """
    plain = unicodedata.normalize("NFC", header).casefold()
    without_hint = _HEADER_WITH_HINT.sub(r"\1", plain)
    return re.sub(r"[^\w%]|_", "", without_hint)


def read_sheet(path: Path, rate: HeaderRating, needs: str, faults: Faults) -> Sheet:
    """Return the table in a CSV file or a workbook. Rows with cells beyond the header are added to `faults`.

    The header is the early row that `rate` puts highest, under any delimiter or in any worksheet. If there is none,
    `needs` completes the error's sentence "It needs a header row that names".
    """
    content = read_bytes(path)
    locate = _locate_in_workbook if content.startswith(WORKBOOK_SIGNATURE) else _locate_in_csv
    rows, header_row, notes = locate(path, content, rate, needs)
    sheet = sheet_of_rows(path, rows, header_row, faults)
    return Sheet(sheet.cells, notes + sheet.notes)


def sheet_of_rows(path: Path, rows: Rows, header_row: int, faults: Faults) -> Sheet:
    """Return the table that starts at the header, among the filled rows of the file `path`."""
    notes = []
    header = rows[header_row]
    below = {number: cells for number, cells in rows.items() if number > header_row}
    limit_rows(path, len(below))
    body = {number: cells for number, cells in below.items() if cells != header}

    if titles := len(rows) - len(below) - 1:
        notes.append(f"{titles:,} row(s) above the header, which is row {header_row} of {path.name}, were skipped.")
    if repeats := len(below) - len(body):
        notes.append(f"{repeats:,} row(s) of {path.name} repeat the header, and were skipped.")
    if unnamed := _unnamed_columns(header, body.values()):
        notes.append(f"{len(unnamed):,} column(s) of {path.name} have no header, and were not read: {some(unnamed)}.")
    _refuse_repeated_headers(header, faults.source)
    _check_row_lengths(header, body, faults)
    return Sheet(_as_frame(header, body), notes)


def write_sheet(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write a table as CSV. One that is too large to hold may come in parts, which share their columns.

    Text that looks like a formula gets a leading apostrophe, which `read_sheet` removes again.
    """
    parts = [table] if isinstance(table, pd.DataFrame) else table
    write_whole(path, (_as_csv(part, with_header=number == 0) for number, part in enumerate(parts)))


def read_bytes(path: Path, size: int = -1) -> bytes:
    """Return an input file's content, or its first `size` bytes.

    Raises `InputError` if it cannot be opened, is too large, or is also an output of the running command.
    """
    protect([path])
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB.")
        with path.open("rb") as file:
            return file.read(size if size > 0 else MAX_BYTES)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error


def decode(path: Path, content: bytes) -> tuple[str, list[str]]:
    """Return a file's text, and notes. It is read by its byte-order mark, or else as UTF-8, or else as Windows-1252.

    The last is a guess, so a note then quotes the words that it affects.
    """
    from bs4 import UnicodeDammit

    if content in (b"", codecs.BOM_UTF8):
        raise InputError(f"{path} is empty.")
    decoded = UnicodeDammit(content, user_encodings=["utf-8", WINDOWS_1252])
    text = decoded.unicode_markup or ""
    encoding = str(decoded.original_encoding)
    if decoded.contains_replacement_characters or not encoding.startswith(("utf", WINDOWS_1252)):
        raise InputError(f"{path} is not text in a known encoding. Save the table as CSV in UTF-8, or as xlsx.")
    if encoding != WINDOWS_1252:
        return text, []
    words = dict.fromkeys(word for word in re.split(r"[\s,;|]", text) if not word.isascii())
    note = (
        f"{path.name} is not in UTF-8, so it was read as Windows-1252. "
        f"If these look wrong, save it in UTF-8: {some(words)}."
    )
    return text, [note]


def limit_rows(path: Path, rows: int) -> None:
    """Raise `InputError` if a file with so many rows is too large."""
    if rows > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows.")


def _locate_in_csv(path: Path, content: bytes, rate: HeaderRating, needs: str) -> _Located:
    """Try each delimiter on the start of the file, and read all of it with the one that gives the best header."""
    text, notes = decode(path, content)
    limit_rows(path, text.count("\n") - MAX_TITLE_ROWS)
    # Under a wrong delimiter, sound quotes look stray. So only the final reading is strict.
    starts = {
        delimiter: dict(islice(_csv_rows(path, text, delimiter, strict=False), MAX_TITLE_ROWS))
        for delimiter in DELIMITERS
    }
    best, *_ = _possible_headers(path, starts, rate, needs)
    rows = islice(_csv_rows(path, text, best.reading, strict=True), MAX_ROWS + MAX_TITLE_ROWS + 1)
    return _Located(dict(rows), best.row, notes)


def _locate_in_workbook(path: Path, content: bytes, rate: HeaderRating, needs: str) -> _Located:
    """Take the worksheet with the best header, and note the others that have one."""
    worksheets = read_worksheets(path, content, MAX_BYTES)
    starts = {title: dict(islice(rows.items(), MAX_TITLE_ROWS)) for title, rows in worksheets.items()}
    best, *rest = _possible_headers(path, starts, rate, needs)
    unread = sorted({place.reading for place in rest} - {best.reading})
    notes = [f"Only the worksheet {best.reading!r} was read, and not {title!r}." for title in unread]
    return _Located(worksheets[best.reading], best.row, notes)


def _possible_headers(path: Path, starts: Mapping[str, Rows], rate: HeaderRating, needs: str) -> list[_HeaderPlace]:
    """The rows that may be the header, best first: by their rating, then their filled cells, then their order.

    `starts` has the first rows of each way to read the file. Raises `InputError` if none of them may be the header.
    """
    merits = {}
    for reading, rows in starts.items():
        for number, cells in rows.items():
            rating = rate({squash(cell) for cell in set(cells)})
            if rating:
                filled_cells = sum(map(bool, cells))
                merits[_HeaderPlace(reading, number)] = (rating, filled_cells)
    if not merits:
        raise InputError(f"{path} needs a header row that names {needs}. It starts with {_first_line(starts)[:200]!r}.")
    return sorted(merits, key=lambda place: merits[place], reverse=True)


def _first_line(starts: Mapping[str, Rows]) -> str:
    for rows in starts.values():
        for cells in rows.values():
            return ",".join(cells)
    return ""


def _csv_rows(path: Path, text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each row that holds anything. If `strict`, a stray quote raises `InputError`."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, padded in enumerate(reader, 1):
            cells = list(map(_without_padding, padded))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, list(map(_unescape, cells))
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Look for a stray or unclosed quote.") from error


def as_cell(text: str) -> str:
    """Return what `read_sheet` makes of this text in a CSV file: it loses its padding and `write_sheet`'s escape."""
    return _unescape(_without_padding(text))


def _without_padding(cell: str) -> str:
    """Exports of fixed-width fields pad with NUL, which cannot be seen but would make `F1` another animal."""
    return cell.strip().rstrip("\0").rstrip()


def _unnamed_columns(header: list[str], rows: Collection[list[str]]) -> list[int]:
    """The columns, counted from 1, that hold values under no header. The row numbers of pandas and R do not count."""
    unnamed = []
    for position, name in enumerate(header):
        if name:
            continue
        values = [cells[position] for cells in rows if _cell_at(cells, position)]
        are_row_numbers = position == 0 and all(map(str.isdigit, values))
        if values and not are_row_numbers:
            unnamed.append(position + 1)
    return unnamed


def _refuse_repeated_headers(header: list[str], source: str) -> None:
    seen = set()
    repeated = []
    for name in filter(None, header):
        key = squash(name) or name
        if key in seen:
            repeated.append(name)
        seen.add(key)
    if repeated:
        raise InputError(f"{source} has more than one column for {' and '.join(map(repr, repeated))}. Keep one.")


def _check_row_lengths(header: list[str], rows: Rows, faults: Faults) -> None:
    """Add a fault for each row that is longer than the header, since its cells may all have shifted."""
    advice = "name its column, or put a value that holds the delimiter in double quotes"
    for number, cells in rows.items():
        if surplus := "".join(cells[len(header) :]):
            faults.add(number, "after the last column", surplus, advice)


def _as_frame(header: list[str], rows: Rows) -> pd.DataFrame:
    """The columns that have a header, with short rows filled up."""
    positions = [position for position, name in enumerate(header) if name]
    body = [[_cell_at(cells, position) for position in positions] for cells in rows.values()]
    return pd.DataFrame(body, index=list(rows), columns=[header[position] for position in positions], dtype=object)


def _cell_at(cells: list[str], position: int) -> str:
    return cells[position] if position < len(cells) else ""


def _as_csv(table: pd.DataFrame, with_header: bool) -> bytes:
    escaped = table.map(escape_formula).rename(columns=escape_formula)
    text = escaped.to_csv(index=False, header=with_header, lineterminator="\r\n")
    return text.encode(errors="backslashreplace")  # a file's name may not be valid Unicode


def escape_formula(value: object) -> object:
    """Return a cell's value, with an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
