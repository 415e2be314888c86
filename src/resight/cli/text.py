"""What the commands share in wording their results for a person."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

RATES = {
    "automatic": ("pairs decided", ".0%"),
    "positives_accepted": ("matches accepted", ".0%"),
    "false_match": ("false matches", ".2%"),
    "missed_match": ("missed matches", ".1%"),
}


def program(name: str) -> str:
    """How to call one of this environment's programs, which is off the PATH under `make`."""
    beside = Path(sys.executable).with_name(name)
    return name if shutil.which(name) or not beside.exists() else min(os.path.relpath(beside), str(beside), key=len)


def next_step(result: dict[str, Any], catalogue: str) -> str:
    step = f"review --catalogue {catalogue}"
    if not result["questions"]:
        step = f"histories {catalogue} --occasion month -o histories.inp"
    lines = ["The catalogue has {individuals:,} individuals, and {questions:,} open questions.".format(**result)]
    lines += [f"There are enough answers to learn from: {program('resight')} train {catalogue}"] * result["retrain"]
    return "\n".join([*lines, f"Next: {program('resight')} {step}"])


def columns(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
