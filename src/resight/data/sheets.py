"""CSV files and workbooks as people save them, and CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from resight.data.cells import as_text
from resight.data.faults import Faults, some
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.runtime.outputs import protect

MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_TITLE_ROWS = 50
WINDOWS_1252 = "windows-1252"  # nearly any bytes are valid in it, so it is tried last
WORKBOOK = b"PK\3\4"
_FORMULA = re.compile(r"'*[=+\-@\t\r](?![\d.]*(e-\d+)?$)")

csv.field_size_limit(MAX_BYTES)  # a cell may hold a whole segmentation

#: The rows that hold anything: each one's number as a spreadsheet shows it, and its cells up to the last filled one.
Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Sheet:
    cells: pd.DataFrame  # text, under the file's own headers, indexed by the row numbers that a spreadsheet shows
    notes: list[str]


def squash(header: str) -> str:
    """A header without its case, spaces and punctuation, or a hint such as that of `Date (dd/mm/yyyy)`."""
    plain = unicodedata.normalize("NFC", header).casefold()
    return re.sub(r"[^\w%]|_", "", re.sub(r"^(date|lat\w*|lon\w*|quality) *[([].*", r"\1", plain))


def read_sheet(path: Path, rate: Callable[[Collection[str]], int], needs: str, faults: Faults) -> Sheet:
    """The table in a CSV file or a workbook.

    Its header is the early row whose squashed cells `rate` highest, and above 0. That also settles the
    delimiter, or the worksheet. `needs` completes the sentence "It needs a header row that names".
    """
    content = read_bytes(path)
    is_workbook = content.startswith(WORKBOOK)
    if is_workbook:
        notes: list[str] = []
        readings = _worksheets(path, content)
    else:
        text, notes = decode(path, content)
        readings = _delimited(path, text)
    starts = {name: dict(islice(rows(False), MAX_TITLE_ROWS)) for name, rows in readings.items()}
    ratings = {
        (name, number): (rating, sum(map(bool, cells)))
        for name, start in starts.items()
        for number, cells in start.items()
        if (rating := rate(set(map(squash, set(cells)))))
    }
    if not ratings:
        start = next((",".join(cells) for start in starts.values() for cells in start.values()), "")
        raise InputError(f"{path} needs a header row that names {needs}. It starts with {start[:200]!r}.")
    name, header_number = max(ratings, key=ratings.__getitem__)
    if is_workbook:
        others = sorted({other for other, _ in ratings} - {name})
        notes += [f"Only the worksheet {name!r} was read, and not {other!r}." for other in others]

    rows = dict(islice(readings[name](True), MAX_ROWS + MAX_TITLE_ROWS + 1))
    header = rows[header_number]
    below = {number: cells for number, cells in rows.items() if number > header_number}
    limit_rows(path, len(below))
    body = {number: cells for number, cells in below.items() if cells != header}
    if titles := len(rows) - len(below) - 1:
        notes.append(f"{titles:,} row(s) above the header, which is row {header_number} of {path.name}, were skipped.")
    if repeats := len(below) - len(body):
        notes.append(f"{repeats:,} row(s) of {path.name} repeat the header, and were skipped.")
    if unnamed := _unnamed_columns(header, body.values()):
        notes.append(f"{len(unnamed):,} column(s) of {path.name} have no header, and were not read: {some(unnamed)}.")
    return Sheet(_frame(header, body, faults), notes)


def write_sheet(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Write CSV in which text that looks like a formula gets a leading apostrophe, which `read_sheet` removes."""
    parts = (
        part.map(_escape).rename(columns=_escape) for part in ([table] if isinstance(table, pd.DataFrame) else table)
    )
    lines = (part.to_csv(index=False, header=not k, lineterminator="\r\n") for k, part in enumerate(parts))
    write_whole(path, (text.encode(errors="backslashreplace") for text in lines))


def read_bytes(path: Path, size: int = -1) -> bytes:
    protect([path])
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB.")
        with path.open("rb") as file:
            return file.read(size if size > 0 else MAX_BYTES)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error


def decode(path: Path, content: bytes) -> tuple[str, list[str]]:
    """A file's text, by its byte-order mark, or else as UTF-8, or else as Windows-1252; and a note on the last."""
    from bs4 import UnicodeDammit

    if content in (b"", codecs.BOM_UTF8):
        raise InputError(f"{path} is empty.")
    decoded = UnicodeDammit(content, user_encodings=["utf-8", WINDOWS_1252])
    text = decoded.unicode_markup or ""
    if decoded.original_encoding == WINDOWS_1252 and not decoded.contains_replacement_characters:
        words = dict.fromkeys(word for word in re.split(r"[\s,;|]", text) if not word.isascii())
        note = (
            f"{path.name} is not in UTF-8, so it was read as Windows-1252. "
            f"If these look wrong, save it in UTF-8: {some(words)}."
        )
        return text, [note]
    if decoded.contains_replacement_characters or not str(decoded.original_encoding).startswith("utf"):
        raise InputError(f"{path} is not text in a known encoding. Save the table as CSV in UTF-8, or as xlsx.")
    return text, []


def limit_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows.")


def _delimited(path: Path, text: str) -> dict[str, Callable[[bool], Rows]]:
    limit_rows(path, text.count("\n") - MAX_TITLE_ROWS)

    def rows(delimiter: str, strict: bool) -> Rows:
        done, lines = 0, io.StringIO(text, newline="")
        try:
            for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict):
                done += 1
                if "".join(cells).strip():
                    yield done, list(map(_unescape, _trimmed(cells)))
        except csv.Error as error:
            raise InputError(f"{path}, row {done + 1}: {error}. Look for a stray or unclosed quote.") from error

    return {delimiter: partial(rows, delimiter) for delimiter in ",;\t|"}


def _worksheets(path: Path, content: bytes) -> dict[str, Callable[[bool], Rows]]:
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    def shown(cell: Any) -> str:
        """7 may be shown as 007, and 1.1 as 1.10. No digit is rounded away."""
        if type(cell.value) in (int, float) and re.fullmatch(r"0+(\.0+)?", form := cell.number_format):
            padded = f"{cell.value:0{len(form)}.{len(form.partition('.')[2])}f}"
            return padded if float(padded) == cell.value else as_text(cell.value)
        return str(cell.value).removesuffix(" 00:00:00") if isinstance(cell.value, datetime) else as_text(cell.value)

    def filled_rows(sheet: Any) -> Rows:
        """Formatting alone may stretch a sheet to 16,384 columns and a million rows, so only values are kept."""
        for number, row in enumerate(sheet.iter_rows(), 1):
            if not row:
                continue
            stored = [cell for cell in row if cell is not EMPTY_CELL]
            filled = {cell.column: text for cell in stored if (text := shown(cell))}
            if filled:
                yield number, [filled.get(column, "") for column in range(1, max(filled) + 1)]

    sheets = {}
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES // 10**6} MB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly
                sheets[sheet.title] = list(filled_rows(sheet))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML parsers raise
        raise InputError(f"{path} is not an xlsx workbook that can be read. Unpack it, or save it as CSV.") from error
    return {name: partial(lambda rows, _: iter(rows), rows) for name, rows in sheets.items()}


def _trimmed(cells: list[str]) -> list[str]:
    """Without the blank cells at the end."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _unnamed_columns(header: list[str], rows: Collection[list[str]]) -> list[int]:
    """The columns, counted from 1, that hold values under no header. The row numbers of pandas and R do not count."""
    unnamed = []
    for place in (place for place, name in enumerate(header) if not name):
        values = [cells[place] for cells in rows if place < len(cells) and cells[place]]
        are_row_numbers = place == 0 and all(map(str.isdigit, values))
        if values and not are_row_numbers:
            unnamed.append(place + 1)
    return unnamed


def _frame(header: list[str], rows: dict[int, list[str]], faults: Faults) -> pd.DataFrame:
    named = {k: name for k, name in enumerate(header) if name}
    keys = pd.Series([squash(name) or name for name in named.values()], list(named.values()))
    if repeated := list(keys.index[keys.duplicated()]):
        raise InputError(f"{faults.source} has more than one column for {' and '.join(map(repr, repeated))}. Keep one.")
    for number, cells in rows.items():
        if surplus := "".join(cells[max(named) + 1 :]):
            advice = "name its column, or put a value that holds the delimiter in double quotes"
            faults.add(number, "after the last column", surplus, advice)
    body = [[cells[k] if k < len(cells) else "" for k in named] for cells in rows.values()]
    return pd.DataFrame(body, index=list(rows), columns=list(named.values()), dtype=object)


def _escape(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _unescape(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
