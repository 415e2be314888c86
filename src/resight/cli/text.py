"""What the commands share in wording their results for a person."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple


class MetricLabel(NamedTuple):
    """How a metric is shown: its title, and the format specification of its value."""

    title: str
    spec: str


#: The rates of the automatic decisions, by their names among the metrics.
RATES = {
    "automatic": MetricLabel("pairs decided", ".0%"),
    "positives_accepted": MetricLabel("matches accepted", ".0%"),
    "false_match": MetricLabel("false matches", ".2%"),
    "missed_match": MetricLabel("missed matches", ".1%"),
}


def program(name: str) -> str:
    """Return what to type to run one of this environment's programs.

    That is its name if it is on the PATH. Under `make` it is not, so it is the shorter of its two paths.
    """
    path = Path(sys.executable).with_name(name)
    if shutil.which(name) or not path.exists():
        return name
    return min(os.path.relpath(path), str(path), key=len)


def next_step(result: dict[str, Any], catalogue: str) -> str:
    """Return the closing lines of `identify` and `review`: the catalogue's size, and the command to run next.

    `result` has the fields of the catalogue's `Summary`. `catalogue` is its path, quoted for a shell.
    """
    resight = program("resight")
    lines = [f"The catalogue has {result['individuals']:,} individuals, and {result['questions']:,} open questions."]
    if result["remaining_errors"] and not result["questions"]:
        lines.append(result["remaining_errors"])
    if result["retrain"]:
        lines.append(f"There are enough answers to learn from: {resight} train {catalogue}")
    if result["questions"]:
        lines.append(f"Next: {resight} review --catalogue {catalogue}")
    else:
        if result["optional_questions"]:
            worth_it = f"{result['optional_questions']:,} more question(s) would make the count surer"
            lines.append(f"{worth_it}: {resight} review --catalogue {catalogue}")
        lines.append(f"Next: {resight} survey {catalogue} -o survey.html")
    return "\n".join(lines)


def columns(rows: list[list[str]]) -> str:
    """Return rows of cells as lines of text, with each column aligned to the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)
