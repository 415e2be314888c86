"""Finding names and dates that can be read, but that probably do not mean what they say.

These checks run on a table that has been read. They change nothing: the commands turn their results into warnings.
"""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from resight.data.encounters import HOUR, clock_seconds, runs_in_time
from resight.data.sheets import squash

#: Seconds. Annual surveys, even with a season missed, leave no pause as long as this.
ISOLATING_PAUSE = 3 * 365 * 24 * HOUR
#: Isolated photos that make up more of the table than this are more likely an earlier survey.
MAX_STRAY_SHARE = 0.25
#: A camera may be in a zone that is a day ahead of this computer's.
FUTURE_MARGIN = timedelta(days=2)

#: These nearly always separate two names.
_SEPARATORS = re.compile(r"[,;&+|]|\s(?:and|or)\s", re.IGNORECASE)
#: These also stand inside single names, such as `ZEB/12` and `Big Tom`.
_POSSIBLE_SEPARATORS = re.compile(r"[/\s]")


def lists_of_names(identities: Iterable[str]) -> list[str]:
    """Return, once each, the identities that seem to name several animals.

    `F1, M2` always does. `F1 M2` does only if `F1` and `M2` are identities too.
    """
    distinct = list(dict.fromkeys(identities))
    known = set(map(squash, distinct))

    def is_list(identity: str) -> bool:
        if len(_split(identity, _SEPARATORS)) > 1:
            return True
        names = _split(identity, _POSSIBLE_SEPARATORS)
        return len(names) > 1 and known.issuperset(names)

    return list(filter(is_list, distinct))


def stray_dates(table: pd.DataFrame) -> list[str]:
    """Return the photos whose camera's clock was probably wrong, each as `image_id (date)`.

    A photo from the future always is one. The others are cut into periods that lie years apart. A period is suspect
    if it has few photos, or if it begins in a January before the latest period, since a clock that is reset starts
    from a 1 January.
    """
    dated = table[table["time"].notna()]
    seconds = clock_seconds(dated["time"])
    (latest_possible,) = clock_seconds([datetime.now() + FUTURE_MARGIN])
    is_stray = seconds > latest_possible

    one_timeline = np.where(is_stray, -1, 0)  # without the photos from the future
    period_of_photo = runs_in_time(one_timeline, seconds, ISOLATING_PAUSE)
    periods, sizes = np.unique(period_of_photo[period_of_photo >= 0], return_counts=True)
    for period, size in zip(periods, sizes, strict=True):
        members = period_of_photo == period
        start = dated["time"][members].iloc[seconds[members].argmin()]
        is_few = size <= MAX_STRAY_SHARE * len(dated) and size < sizes.max()
        is_reset = start.month == 1 and period != periods[-1] and size <= sizes[-1]
        if is_few or is_reset:
            is_stray |= members

    strays = dated[is_stray]
    return [f"{image_id} ({time.date()})" for image_id, time in zip(strays["image_id"], strays["time"], strict=True)]


def _split(identity: str, separators: re.Pattern[str]) -> list[str]:
    """The squashed names between the separators, without empty ones."""
    return [name for name in map(squash, separators.split(identity)) if name]
