"""`resight drift`: whether the photos that a service receives still resemble those that its model was trained on.

A model records the range that each feature had in training, apart for likely and unlikely matches. The service logs the
features of each pair. The photos have drifted if, for either kind of pair, too many features have left their ranges.
They have also drifted if the guard against other species sent too many pairs to review, or if the labels of the
service's random sample show more errors than the budget allows.
"""

from collections import deque
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ValidationError

from resight.evaluation.pages import write_page
from resight.evaluation.ranges import by_kind, recorded_range
from resight.model.guards.reasons import UNFAMILIAR
from resight.runtime.errors import InputError
from resight.verifier import Verifier
from resight.web.feedback.rates import error_rates, unlabelled_in
from resight.web.feedback.store import FeedbackStore
from resight.web.service.monitoring import LOG_FORMAT

#: Only the end of a log is read, so that a long history does not hide a recent change.
MAX_LINES = 5000
#: Far above the length of a real line. It bounds the memory that some other file, given by mistake, can take.
MAX_LINE_BYTES = 1_000_000
#: A feature is checked only with so many values for a kind of pair. With fewer, chance alone could fail it.
MIN_PAIRS = 30
#: A feature passes if this share of its values lies in its range. It is lenient because new animals differ a little.
MIN_SHARE_IN_RANGE = 0.75
#: The share of features that may fail without counting as drift, since among so many a few will.
MAX_SHARE_FAILED = 0.05
#: The share of pairs that may be unlike the training photos. Of the model's own species, about 2% are.
MAX_SHARE_UNFAMILIAR = 0.2
#: Each range is widened by this fraction of its ends, so that rounding cannot push a value on an end outside.
ROUNDING_MARGIN = 1e-5

#: The routes whose lines are checked. `/explain` mostly repeats a pair, and the others' lines hold no verdict.
CHECKED_ROUTES = ("/verify", "/rank")


class LogEntry(BaseModel):
    """The part of a line of the service's log that the check reads."""

    format: int
    route: str = "/verify"
    id: str | None = None  # earlier releases wrote none
    model_version: str = ""
    p_positive: float | None = None
    decision: str = ""
    reason: str = ""
    features: dict[str, float | None] | None = None  # None if the pair stopped early in the cascade


@dataclass(frozen=True)
class Log:
    """The latest lines of a service's log."""

    entries: list[LogEntry]  # each verdict once, and never empty
    unreadable: int  # how many lines could not be parsed

    @property
    def latest_model(self) -> str:
        """The version of the model that wrote the last line."""
        return self.entries[-1].model_version


@dataclass(frozen=True)
class KindResult:
    """The result for one kind of pair. Its fields are the keys under `kinds` in `resight drift --json`."""

    kind: str  # likely or unlikely matches
    pairs: int
    features: int  # how many had enough values to be checked
    failed: list[dict[str, Any]]  # the checks of those that left their ranges
    drifted: bool


def read_log(path: Path) -> Log:
    """Return a log's latest lines. A kill or a full disk can leave a broken one, so those are counted and skipped."""
    try:
        with path.open("rb") as file:
            all_lines = iter(partial(file.readline, MAX_LINE_BYTES), b"")
            lines = deque((line for line in all_lines if line.strip()), maxlen=MAX_LINES)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    entries = [entry for entry in map(_parse_line, lines) if entry is not None]
    if not entries:
        raise InputError(f"{path} holds no lines from `resight serve --log`, which are JSON in UTF-8.")
    if max(entry.format for entry in entries) > LOG_FORMAT:
        raise InputError(f"{path} was written by a newer resight. Upgrade to read it.")
    verdicts: dict[object, LogEntry] = {}
    for line, entry in enumerate(entries):
        if entry.route in CHECKED_ROUTES:
            verdicts.pop(entry.id, None)  # so that a repeated one takes its later place
            verdicts[entry.id or line] = entry
    if not verdicts:
        raise InputError(f"The last lines of {path} hold no verdict of {' or '.join(CHECKED_ROUTES)}.")
    return Log(list(verdicts.values()), unreadable=len(lines) - len(entries))


def check_drift(log: Log, verifier: Verifier, report: Path | None, feedback: Path | None = None) -> dict[str, Any]:
    """Check the pairs that `verifier` logged with their features. Return what `resight drift --json` prints.

    With a `feedback` folder, the result has the error rates too, and one that is over its budget counts as drift.
    With `report`, all of it is also written there as HTML.
    """
    from resight.ops.checks import check_ranges  # it brings in scikit-learn, for which a bad log should not wait

    of_model = [entry for entry in log.entries if entry.model_version == verifier.version]
    entries = [entry for entry in of_model if entry.features]
    features = pd.DataFrame([entry.features for entry in entries], dtype=float)
    p_positive = pd.Series([entry.p_positive for entry in entries], dtype=float)

    kinds = []
    all_checks = []
    for kind, rows in by_kind(features, p_positive).items():
        checks = check_ranges(kind, rows, _ranges_to_check(verifier, kind, rows), MIN_SHARE_IN_RANGE)
        failed = [asdict(check) for check in checks if not check.passed]
        drifted = len(failed) > MAX_SHARE_FAILED * len(checks)
        kinds.append(KindResult(kind, pairs=len(rows), features=len(checks), failed=failed, drifted=drifted))
        all_checks += checks
    sample = FeedbackStore(feedback).sample_of(verifier.version) if feedback else None
    rates = [] if sample is None else error_rates(sample, verifier.card)
    if not all_checks and not (of_model and any(rate.pairs for rate in rates)):
        raise InputError(
            f"The log has {len(entries):,} pairs that {verifier.version} scored in full. A check needs {MIN_PAIRS} "
            f"likely matches, or as many others. Its last line is from {log.latest_model}."
        )

    unfamiliar = sum(entry.reason == UNFAMILIAR for entry in of_model) / len(of_model)
    other_species = unfamiliar > MAX_SHARE_UNFAMILIAR
    result = {
        "model_version": verifier.version,
        "drifted": other_species or any(kind.drifted for kind in kinds) or any(each.over_budget for each in rates),
        "unfamiliar": unfamiliar,
        "other_species": other_species,
        "kinds": [asdict(kind) for kind in kinds],
        "error_rates": [asdict(rate) for rate in rates],
        "sample_unlabelled": unlabelled_in(sample) if sample else 0,
        "pairs": len(entries),
        "other_lines": len(log.entries) - len(entries),
        "unreadable_lines": log.unreadable,
        "decisions": pd.Series([entry.decision for entry in entries]).value_counts().to_dict(),
    }
    if report:
        write_page("drift.html", report, checks=all_checks, mostly=MIN_SHARE_IN_RANGE, **result)
    return result


def _parse_line(line: bytes) -> LogEntry | None:
    try:
        return LogEntry.model_validate_json(line.decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        return None


def _ranges_to_check(verifier: Verifier, kind: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the training ranges of the features that `rows` has enough values of: a low and a high row."""
    recorded = recorded_range(verifier.model, kind)
    if recorded is None:
        raise InputError(f"{verifier.version} does not record the ranges of its features. Train it again.")
    ranges = recorded.filter(rows.columns[rows.count() >= MIN_PAIRS])
    outwards = ranges.abs().mul([-1, 1], axis=0)
    return ranges + ROUNDING_MARGIN * outwards
