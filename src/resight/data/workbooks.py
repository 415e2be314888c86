"""Reading the cells of an xlsx workbook as text, for `sheets.read_sheet`."""

import io
import re
import warnings
import zipfile
from datetime import datetime
from pathlib import Path
from typing import Any

from resight.data.cells import as_text
from resight.runtime.errors import InputError

#: How a ZIP file starts, which is what a workbook is.
WORKBOOK_SIGNATURE = b"PK\3\4"

#: The rows that hold anything, by the numbers that a spreadsheet shows. Each has its cells up to the last filled one.
Rows = dict[int, list[str]]


def read_worksheets(path: Path, content: bytes, max_bytes: int) -> dict[str, Rows]:
    """Return each worksheet's rows, by its title.

    Raises `InputError` if `content` is no workbook, or unpacks to more than `max_bytes`.
    """
    from openpyxl import load_workbook  # here, so that reading CSV does not load it

    try:
        unpacked_bytes = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked_bytes > max_bytes:
            raise InputError(f"{path} unpacks to more than the limit of {max_bytes // 10**6} MB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return {worksheet.title: _filled_rows(worksheet) for worksheet in workbook.worksheets}
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML parsers raise
        raise InputError(f"{path} is not an xlsx workbook that can be read. Unpack it, or save it as CSV.") from error


def _filled_rows(worksheet: Any) -> Rows:
    """Only the values, since formatting alone may stretch a worksheet to 16,384 columns and a million rows."""
    from openpyxl.cell.read_only import EMPTY_CELL

    worksheet.reset_dimensions()  # some programs state them wrongly
    rows = {}
    for number, cells in enumerate(worksheet.iter_rows(), 1):
        if not cells:
            continue
        texts = {cell.column: _shown_text(cell) for cell in cells if cell is not EMPTY_CELL}
        filled_columns = [column for column, text in texts.items() if text]
        if filled_columns:
            rows[number] = [texts.get(column, "") for column in range(1, max(filled_columns) + 1)]
    return rows


def _shown_text(cell: Any) -> str:
    """A cell as the spreadsheet shows it, where that matters to a name: 7 may be shown as 007, and 1.1 as 1.10."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) in (int, float) and re.fullmatch(r"0+(\.0+)?", cell.number_format):
        width = len(cell.number_format)
        _, _, decimals = cell.number_format.partition(".")
        padded = f"{value:0{width}.{len(decimals)}f}"
        if float(padded) == value:  # no digit may be rounded away
            return padded
    return as_text(value)
