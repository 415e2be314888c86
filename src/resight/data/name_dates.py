"""`--date-pattern`: dating photos by their names or their folders' names, with a pattern of `strftime` codes.

This step of reading follows the parsing of the rows. A date in the table outranks one in a name, which outranks EXIF.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from resight.data.cells import is_missing
from resight.data.faults import some
from resight.data.photos import Photo
from resight.data.rows import ParsedRow
from resight.runtime.errors import InputError

#: What each code matches. A century is 19 or 20, so that a camera's counter is not taken for a year.
CODES = {
    "%Y": r"(?:19|20)\d\d",
    **dict.fromkeys(("%y", "%m", "%d", "%H", "%I", "%M", "%S"), r"\d\d"),
    "%j": r"\d{3}",
    "%f": r"\d{1,6}",
    **dict.fromkeys(("%b", "%a"), "[a-z]{3}"),
    **dict.fromkeys(("%B", "%A"), "[a-z]{3,9}"),
    "%p": "[ap]m",
    "%z": r"Z|[+-]\d\d:?\d\d",
}
#: These may lack their leading zero, where no other number touches them.
UNPADDED_CODES = ("%m", "%d", "%H", "%I")
#: What the other special tokens of a pattern match.
SYMBOLS = {"*": "[^/]*?", "%%": "%", "\\": "/"}
EXAMPLE = "as in %Y%m%d_%H%M%S for IMG_20240531_143000.jpg"


@dataclass(frozen=True)
class DatePattern:
    """A pattern such as `%Y%m%d`, which unlike one of `strptime` may match anywhere in a path."""

    text: str  # as the user gave it
    codes: tuple[str, ...]
    regex: re.Pattern[str]  # with a group for each code

    @classmethod
    def parse(cls, text: str) -> "DatePattern":
        """Compile a pattern. Raises `InputError` unless its codes are known and give a full date."""
        tokens = re.findall(r"%.?|.", text.replace("%F", "%Y-%m-%d"))
        codes = tuple(token for token in tokens if token.startswith("%") and token not in SYMBOLS)
        unknown = [code for code in codes if code not in CODES]
        if unknown:
            raise InputError(f"--date-pattern {text!r} has {some(unknown)}. The codes are {' '.join(CODES)}.")
        if not _gives_full_date(set(codes)):
            raise InputError(f"--date-pattern {text!r} needs a year, a month and a day, {EXAMPLE}.")
        return cls(text, codes, _compile(tokens, codes))

    @property
    def has_clock(self) -> bool:
        """Whether the pattern gives a time of day too."""
        return "%H" in self.codes or "%I" in self.codes

    def find(self, path: str) -> datetime | None:
        """Return the first valid date in the file's name, or else the last in its whole path, or else None."""
        path = path.replace("\\", "/")
        in_name = list(self.regex.finditer(PurePosixPath(path).name))
        in_path = list(self.regex.finditer(path))
        for match in in_name + in_path[::-1]:
            text_of_code = dict(zip(self.codes, match.groups(), strict=True))  # `strptime` allows a code only once
            with suppress(ValueError):
                return datetime.strptime(" ".join(text_of_code.values()), " ".join(text_of_code))
        return None


def date_by_names(pattern: DatePattern, cells: pd.DataFrame, rows: Sequence[ParsedRow]) -> list[str]:
    """Set the time of the `rows` whose `cells` give no date, and return notes.

    Raises `InputError` if the pattern fits no name, and no row has a time from elsewhere.
    """
    names_without_date = []
    names_against_exif = []
    for typed, row in zip(cells.to_dict("records"), rows, strict=True):
        if row.photo is None or _is_dated_by_table(typed, row, row.photo):
            continue
        name = _original_name(typed, row.photo)
        time = pattern.find(name)
        if time is None:
            names_without_date.append(name)
            continue
        exif_time = row.photo.time
        exif_agrees = exif_time is not None and exif_time.date() == time.date()
        if exif_time and not exif_agrees:
            names_against_exif.append(name)
        if pattern.has_clock or not exif_agrees:  # otherwise EXIF says the same, and has the time of day too
            row.time = time

    if names_without_date and not any(row.time for row in rows):
        raise InputError(
            f"--date-pattern {pattern.text!r} finds no date in {some(names_without_date)}. Write it {EXAMPLE}."
        )
    notes = []
    if names_without_date:
        notes.append(
            f"--date-pattern finds no date in {len(names_without_date):,} name(s): {some(names_without_date)}."
        )
    if names_against_exif:
        notes.append(
            f"{len(names_against_exif):,} photo(s) are dated by their names, against their EXIF: "
            f"{some(names_against_exif)}."
        )
    return notes


def _is_dated_by_table(typed: Mapping[Any, str], row: ParsedRow, photo: Photo) -> bool:
    """Whether the row's own cells give its date. Beside an empty date, the time may be a full one."""
    date_cell = typed.get("date", typed.get("time", ""))
    return not is_missing(date_cell) or row.time != photo.time


def _original_name(typed: Mapping[Any, str], photo: Photo) -> str:
    """The photo's path. A catalogue names its copy of a photo by its hash, and keeps the first name as the image id."""
    is_catalogues_copy = not isinstance(photo.source, bytes) and photo.source.name == photo.sha256
    return typed["image_id"] if is_catalogues_copy else typed["path"]


def _gives_full_date(codes: set[str]) -> bool:
    has_year = not codes.isdisjoint({"%Y", "%y"})
    has_month = not codes.isdisjoint({"%m", "%b", "%B"})
    has_day_of_year = "%j" in codes or (has_month and "%d" in codes)
    return has_year and has_day_of_year


def _compile(tokens: list[str], codes: tuple[str, ...]) -> re.Pattern[str]:
    """The regular expression for a pattern's tokens, which are its codes and its single characters."""
    parts = []
    for before, token, after in zip(["", *tokens[:-1]], tokens, [*tokens[1:], ""], strict=True):
        touches_number = _is_number(before) or _is_number(after)
        if token in UNPADDED_CODES and not touches_number:
            parts.append(r"(\d\d?)")
        elif token in CODES:
            parts.append(f"({CODES[token]})")
        else:
            parts.append(SYMBOLS.get(token, re.escape(token)))
    # A date never starts within a number. Only a full year is sure enough a sign for more digits to follow the date.
    if _is_number(tokens[0]):
        parts.insert(0, r"(?<!\d)")
    if _is_number(tokens[-1]) and "%Y" not in codes[:-1]:
        parts.append(r"(?!\d)")
    return re.compile("".join(parts), re.IGNORECASE)


def _is_number(token: str) -> bool:
    """Whether a token is a digit, or a code that matches digits."""
    return token.isdigit() or r"\d" in CODES.get(token, "")
