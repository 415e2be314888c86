"""Checking the service's log against the ranges of the training pairs, with Great Expectations."""

from collections import deque
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ValidationError

from resight.evaluation.pages import write_page
from resight.evaluation.ranges import by_kind, recorded_range
from resight.runtime.errors import InputError
from resight.verifier import Verifier
from resight.web.service.monitoring import LOG_FORMAT

LATEST = 5000  # lines
MAX_LINE_BYTES = 1_000_000
FEWEST_PAIRS = 30  # of a kind
MOSTLY = 0.75  # of a feature's values must lie in its range
TOLERATED = 0.05  # the share of features that may fail
ROUNDING = 1e-5


class Entry(BaseModel):
    format: int
    model_version: str
    p_positive: float | None = None
    decision: str
    features: dict[str, float | None] | None = None


@dataclass(frozen=True)
class Log:
    entries: list[Entry]
    unreadable: int

    @property
    def latest_model(self) -> str:
        return self.entries[-1].model_version


def read_log(path: Path) -> Log:
    """Its latest lines. A kill or a full disk can leave a broken one, so those are counted and passed over."""
    try:
        with path.open("rb") as file:
            lines = deque(filter(bytes.strip, iter(lambda: file.readline(MAX_LINE_BYTES), b"")), LATEST)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    entries = [entry for line in lines if (entry := _entry(line))]
    if not entries:
        raise InputError(f"{path} holds no lines from `resight serve --log`, which are JSON in UTF-8.")
    if max(entry.format for entry in entries) > LOG_FORMAT:
        raise InputError(f"{path} was written by a newer resight. Upgrade to read it.")
    return Log(entries, len(lines) - len(entries))


def _entry(line: bytes) -> Entry | None:
    try:
        return Entry.model_validate_json(line.decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        return None


def check_drift(log: Log, verifier: Verifier, report: Path | None) -> dict[str, Any]:
    from resight.ops.checks import check_ranges

    own = [entry for entry in log.entries if entry.model_version == verifier.version and entry.features]
    features = pd.DataFrame([entry.features for entry in own], dtype=float)
    kinds, checks = [], []
    for kind, rows in by_kind(features, pd.Series([entry.p_positive for entry in own], dtype=float)).items():
        if (ends := recorded_range(verifier.model, kind)) is None:
            raise InputError(f"{verifier.version} does not record the ranges of its features. Train it again.")
        enough = rows.columns[rows.count() >= FEWEST_PAIRS]
        ends = ends.filter(enough) + ROUNDING * ends.filter(enough).abs().mul([-1, 1], axis=0)
        found = check_ranges(kind, rows, ends, MOSTLY)
        failed = [asdict(check) for check in found if not check.passed]
        drifted = len(failed) > TOLERATED * len(found)
        kinds.append({"kind": kind, "pairs": len(rows), "features": len(found), "failed": failed, "drifted": drifted})
        checks += found
    if not checks:
        raise InputError(
            f"The log has {len(own):,} pairs that {verifier.version} judged in full. A check needs {FEWEST_PAIRS} "
            f"likely matches, or as many others. Its last line is from {log.latest_model}."
        )
    result = {"model_version": verifier.version, "drifted": any(each["drifted"] for each in kinds), "kinds": kinds}
    result |= {"pairs": len(own), "other_lines": len(log.entries) - len(own), "unreadable_lines": log.unreadable}
    result["decisions"] = pd.Series([entry.decision for entry in own]).value_counts().to_dict()
    if report:
        write_page("drift.html", report, checks=checks, mostly=MOSTLY, **result)
    return result
