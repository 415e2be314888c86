"""Writing capture histories for MARK (.inp), RMark (.txt) and spreadsheets (.csv).

Names are whatever the user typed, so each writer replaces the characters that its program would misread.
"""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from resight.data.sheets import write_sheet
from resight.runtime.files import write_whole
from resight.survey.histories import Histories

#: What could end a comment or a record in MARK, and whatever is not printable ASCII.
UNSAFE_IN_MARK = re.compile(r"[*;]|[^ -~]")
#: What R takes for a separator, a quote, a comment or an escape, and what a spreadsheet takes for a formula's start.
UNSAFE_IN_R = re.compile(r"""[\s"'#\\]|^(?=[=+@-])""")


def write_mark(histories: Histories, path: Path) -> None:
    """Write a record per individual, with a frequency column for each group, in the order of the groups' names."""
    group_of = histories.group_names()
    groups = sorted(set(group_of))
    intervals = histories.intervals
    lines = [_mark_comment(f"Occasions: {len(histories.occasions)}")]
    if intervals.lengths:
        lengths = " ".join(f"{length:g}" for length in intervals.lengths)
        lines.append(_mark_comment(f"Intervals in {intervals.unit}: {lengths}"))
    lines += [_mark_comment(f"Group {number}: {group}") for number, group in enumerate(groups, 1) if group]
    for individual, history in _history_strings(histories).items():
        frequencies = " ".join("1" if group == group_of[individual] else "0" for group in groups)
        lines.append(f"{_mark_comment(str(individual))} {history} {frequencies};")
    write_whole(path, "".join(f"{line}\r\n" for line in lines).encode())


def write_rmark(histories: Histories, path: Path) -> None:
    """Write a table for RMark's `import.chdata`, with the columns `ch`, `individual` and those of the groups."""
    header = as_r_words(["ch", "individual", *histories.groups.columns])
    individuals = as_r_words(list(histories.seen.index))
    group_columns = [as_r_words(list(values)) for _, values in histories.groups.items()]
    rows = zip(_history_strings(histories), individuals, *group_columns, strict=True)
    write_whole(path, "".join("\t".join(row) + "\n" for row in [header, *rows]).encode())


def write_csv(histories: Histories, path: Path) -> None:
    """Write a row per individual, with a column per occasion too, since a spreadsheet drops the first zeros of `ch`."""
    seen = histories.seen.set_axis([occasion.name for occasion in histories.occasions], axis=1)
    table = pd.concat([_history_strings(histories).rename("ch"), histories.groups, seen], axis=1)
    write_sheet(table.reset_index(names="individual", allow_duplicates=True), path)


#: By the suffix of the file to write.
WRITERS: dict[str, Callable[[Histories, Path], None]] = {".inp": write_mark, ".txt": write_rmark, ".csv": write_csv}


def _history_strings(histories: Histories) -> "pd.Series[str]":
    """Return each individual's history as text, such as `0110`."""
    return histories.seen.astype(str).agg("".join, axis=1)


def _mark_comment(text: str) -> str:
    in_ascii = text.encode("ascii", "backslashreplace").decode()
    return f"/* {UNSAFE_IN_MARK.sub('_', in_ascii)} */"


def as_r_words(texts: list[str], unsafe: re.Pattern[str] = UNSAFE_IN_R, filler: str = "_") -> list[str]:
    """Return the texts with the filler for what is unsafe, and a number wherever two would become one."""
    word_of = {text: text for text in texts if not unsafe.search(text)}
    taken = set(word_of)
    for text in sorted(set(texts) - taken):
        stem = unsafe.sub(filler, text)
        word = stem
        number = 1
        while word in taken:
            number += 1
            word = f"{stem}{filler}{number}"
        word_of[text] = word
        taken.add(word)
    return [word_of[text] for text in texts]
