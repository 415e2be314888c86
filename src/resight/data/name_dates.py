"""Dates that are written in the names of photos or their folders, by a pattern of `strftime` codes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from resight.data.cells import is_missing
from resight.data.faults import some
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
UNPADDED = ("%m", "%d", "%H", "%I")  # may lack their leading zero, where no other number touches them
LITERALS = {"*": "[^/]*?", "%%": "%", "\\": "/"}
EXAMPLE = "as in %Y%m%d_%H%M%S for IMG_20240531_143000.jpg"


@dataclass(frozen=True)
class DatePattern:
    text: str
    codes: tuple[str, ...]
    regex: re.Pattern[str]  # with a group for each code

    @classmethod
    def parse(cls, text: str) -> "DatePattern":
        """Raises InputError unless the pattern gives a full date."""
        tokens = re.findall(r"%.?|.", text.replace("%F", "%Y-%m-%d"))
        codes = tuple(token for token in tokens if token.startswith("%") and token not in LITERALS)
        if unknown := [code for code in codes if code not in CODES]:
            raise InputError(f"--date-pattern {text!r} has {some(unknown)}. The codes are {' '.join(CODES)}.")
        has_year = {"%Y", "%y"} & {*codes}
        has_day = "%j" in codes or ("%d" in codes and {"%m", "%b", "%B"} & {*codes})
        if not (has_year and has_day):
            raise InputError(f"--date-pattern {text!r} needs a year, a month and a day, {EXAMPLE}.")

        parts = []
        for before, token, after in zip(["", *tokens[:-1]], tokens, [*tokens[1:], ""], strict=True):
            if token in UNPADDED and not _is_number(before) and not _is_number(after):
                parts.append(r"(\d\d?)")
            elif token in CODES:
                parts.append(f"({CODES[token]})")
            else:
                parts.append(LITERALS.get(token, re.escape(token)))
        # A date never starts within a number. Only a full year is sure enough a sign for more digits to follow it.
        start = r"(?<!\d)" if _is_number(tokens[0]) else ""
        end = r"(?!\d)" if _is_number(tokens[-1]) and "%Y" not in codes[:-1] else ""
        return cls(text, codes, re.compile(start + "".join(parts) + end, re.IGNORECASE))

    @property
    def has_clock(self) -> bool:
        return "%H" in self.codes or "%I" in self.codes

    def find(self, path: str) -> datetime | None:
        """The first valid date in the file's name, or else the last in the rest of its path."""
        path = path.replace("\\", "/")
        for match in [*self.regex.finditer(PurePosixPath(path).name), *reversed([*self.regex.finditer(path)])]:
            fields = dict(zip(self.codes, match.groups(), strict=True))
            with suppress(ValueError):
                return datetime.strptime(" ".join(fields.values()), " ".join(fields))
        return None


def date_by_names(pattern: DatePattern, cells: pd.DataFrame, rows: list[dict[str, Any]]) -> list[str]:
    """Set the time of the parsed `rows` whose `cells` give no date, and return notes. A name outranks EXIF."""
    fitting = 0
    unfitting = []
    overruled = []
    for typed, row in zip(cells.to_dict("records"), rows, strict=True):
        photo = row["path"]
        if photo is None or not is_missing(typed.get("date", typed.get("time", ""))):
            continue
        if row["time"] != photo.time:  # an empty date, beside a time that is a full one
            continue
        # A catalogue names its copy of a photo by its content, and keeps the first name as the image id.
        name = typed["image_id"] if photo.source.name == photo.sha256 else typed["path"]
        time = pattern.find(name)
        if time is None:
            unfitting.append(name)
            continue
        fitting += 1
        same_day = photo.time and photo.time.date() == time.date()
        if photo.time and not same_day:
            overruled.append(name)
        if pattern.has_clock or not same_day:
            row["time"] = time

    if unfitting and not fitting and not any(row["time"] for row in rows):
        raise InputError(f"--date-pattern {pattern.text!r} finds no date in {some(unfitting)}. Write it {EXAMPLE}.")
    notes = []
    if unfitting:
        notes.append(f"--date-pattern finds no date in {len(unfitting):,} name(s): {some(unfitting)}.")
    if overruled:
        notes.append(f"{len(overruled):,} photo(s) are dated by their names, against their EXIF: {some(overruled)}.")
    return notes


def _is_number(token: str) -> bool:
    return token.isdigit() or r"\d" in CODES.get(token, "")
