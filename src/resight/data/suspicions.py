"""Names and dates that can be read, but that probably do not mean what they say."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from resight.data.encounters import HOUR, clock_seconds, runs_in_time
from resight.data.sheets import squash

#: These nearly always separate two names.
_SEPARATORS = re.compile(r"[,;&+|]|\s(?:and|or)\s", re.IGNORECASE)
#: These also stand inside single names, such as `ZEB/12` and `Big Tom`.
_POSSIBLE_SEPARATORS = re.compile(r"[/\s]")
#: Annual surveys, even with a season missed, leave no pause as long as this.
ISOLATING_PAUSE = 3 * 365 * 24 * HOUR
#: Isolated photos that make up more of the table than this are more likely an earlier study.
MAX_STRAY_SHARE = 0.25
#: A camera may be in a zone that is a day ahead of this computer's.
FUTURE_MARGIN = timedelta(days=2)


def lists_of_names(identities: Iterable[str]) -> list[str]:
    """The identities that seem to name several animals, such as `F1, M2`."""
    distinct = list(dict.fromkeys(identities))
    known = set(map(squash, distinct))

    def is_list(identity: str) -> bool:
        if len(_parts(_SEPARATORS, identity)) > 1:
            return True
        parts = _parts(_POSSIBLE_SEPARATORS, identity)
        return len(parts) > 1 and known.issuperset(parts)

    return list(filter(is_list, distinct))


def stray_dates(table: pd.DataFrame) -> list[str]:
    """The photos whose camera's clock was probably wrong, each as its image id and date.

    They lie in the future, or years apart from the rest. Years apart, they are suspect if they are few, or if they
    begin in a January before the rest, since a clock that is reset starts from a 1 January.
    """
    dated = table[table["time"].notna()]
    seconds = clock_seconds(dated["time"])
    is_stray = seconds > clock_seconds([datetime.now() + FUTURE_MARGIN])[0]
    period = runs_in_time(np.where(is_stray, -1, 0), seconds, ISOLATING_PAUSE)
    periods, sizes = np.unique(period[period >= 0], return_counts=True)
    for code, size in zip(periods, sizes, strict=True):
        members = period == code
        first = dated["time"][members].iloc[seconds[members].argmin()]
        is_few = size <= MAX_STRAY_SHARE * len(dated) and size < sizes.max()
        is_reset = first.month == 1 and code != periods[-1] and size <= sizes[-1]
        if is_few or is_reset:
            is_stray |= members
    strays = dated[is_stray]
    return [f"{image_id} ({time.date()})" for image_id, time in zip(strays["image_id"], strays["time"], strict=True)]


def _parts(separators: re.Pattern[str], identity: str) -> list[str]:
    return [part for part in map(squash, separators.split(identity)) if part]
