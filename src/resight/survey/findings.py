"""What a survey found in a period: its effort, its animals, and how many more there may be."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import pandas as pd

from resight.data.deployments import Deployment, with_known_ends
from resight.runtime.errors import InputError
from resight.survey.abundance import MIN_RECAPTURED, Abundance, estimate_abundance
from resight.survey.effort import station_days
from resight.survey.histories import Histories, HistorySettings, capture_histories, one_sided
from resight.survey.occasions import DAY, Occasion, clock_times
from resight.survey.sources import Source

#: Unless the user chooses, occasions are days up to the first length of a survey, weeks up to the second, and else
#: months.
DAILY_UP_TO = timedelta(days=14)
WEEKLY_UP_TO = timedelta(weeks=16)
#: Few populations stay closed for longer.
LONGEST_CLOSED = timedelta(days=183)


class Dates(NamedTuple):
    """The first and the last day of a period. Either may be open."""

    first: date | None = None
    last: date | None = None


@dataclass(frozen=True)
class Findings:
    """A survey's result. The lists of individuals have their names."""

    source: Source  # within the period
    histories: Histories
    occasion: str  # what divides the period: `week`, say, or a column
    new: list[str]  # first seen in the period
    resighted: list[str]  # seen before it and in it
    missing: dict[str, datetime]  # seen before it and not in it, each with when it was last seen
    one_sided: int  # how many animals may be counted once by each side
    station_days: int
    abundance: Abundance | None
    why_no_abundance: str

    @property
    def span(self) -> Dates:
        """From the first occasion to the last, as far as those have dates."""
        starts = [occasion.start for occasion in self.histories.occasions if occasion.start]
        stops = [occasion.stop for occasion in self.histories.occasions if occasion.stop]
        if not (starts and stops):
            return Dates()
        return Dates(min(starts).date(), max(max(starts), max(stops) - DAY).date())

    @property
    def is_long(self) -> bool:
        """Whether the survey lasted so long that animals were probably born, or died."""
        first, last = self.span
        return bool(first and last and last - first > LONGEST_CLOSED)


def survey_findings(everything: Source, period: Dates, settings: HistorySettings) -> Findings:
    """Return the findings of a period. Raises `InputError` as `capture_histories` does, or if it has no sighting."""
    start = datetime.combine(period.first, time()) + settings.day_start if period.first else datetime.min
    stop = datetime.combine(period.last, time()) + settings.day_start + DAY if period.last else datetime.max
    if start >= stop:
        raise InputError(f"The period ends on {period.last}, before it begins on {period.first}.")
    source = _within(everything, start, stop)
    if source.table.empty:
        raise InputError("No animal was photographed in that period.")
    if settings.occasion is None and settings.occasions_file is None:
        settings = replace(settings, occasion=_usual_occasion(source))
    histories = capture_histories(source, replace(settings, period=(start, stop)))

    table = everything.table[~everything.table["image_id"].isin({*everything.unreviewed, *everything.excluded})]
    times = clock_times(table)
    begins = start if period.first else histories.occasions[0].start or start
    last_before = times[times < begins].groupby(table["identity"]).max() if begins != datetime.min else pd.Series()
    seen = list(histories.seen.index)
    sides = one_sided(source.with_other_times(histories.photos))
    abundance, why_none = _abundance(histories, sides)
    return Findings(
        source=source,
        histories=histories,
        occasion=settings.occasion or "listed occasion",
        new=[name for name in seen if name not in last_before.index],
        resighted=[name for name in seen if name in last_before.index],
        missing={str(name): moment for name, moment in last_before.items() if name not in histories.seen.index},
        one_sided=min(sides),
        station_days=_days_in(histories.occasions, station_days(source.effort, settings.day_start)),
        abundance=abundance,
        why_no_abundance=why_none,
    )


def _abundance(histories: Histories, sides: tuple[int, int]) -> tuple[Abundance | None, str]:
    """The estimate, or else the reason why there is none."""
    only_left, only_right = sides
    recaptured = int((histories.seen.sum(axis=1) > 1).sum())
    if len(histories.occasions) < 2:
        return None, "There is only one occasion, and an estimate needs at least two."
    if only_left and only_right:
        return None, (
            f"The sides cannot be joined: {only_left:,} animal(s) are known only from the left, and {only_right:,} "
            "only from the right, so some may be counted twice. Make the report for one side alone."
        )
    if abundance := estimate_abundance(histories.seen.to_numpy(bool)):
        return abundance, ""
    return (
        None,
        f"Only {recaptured} animal(s) were seen on more than one occasion, and an estimate needs {MIN_RECAPTURED}.",
    )


def _days_in(occasions: Sequence[Occasion], days: Sequence[datetime]) -> int:
    """How many of the station-days overlap an occasion. One that two occasions share counts once."""
    spans = [(each.start - DAY, each.stop) for each in occasions if each.start and each.stop]
    return sum(count for day, count in Counter(days).items() if any(start < day < stop for start, stop in spans))


def _within(source: Source, start: datetime, stop: datetime) -> Source:
    """The source with only the photos and the work from `start` until just before `stop`. Undated photos stay."""
    if (start, stop) == (datetime.min, datetime.max):
        return source

    def during(table: pd.DataFrame) -> pd.DataFrame:
        if table.empty:
            return table
        times = clock_times(table)
        return table[times.isna() | ((times >= start) & (times < stop))]

    deployments = with_known_ends(source.effort.deployments, source.effort.photos)
    effort = replace(
        source.effort,
        photos=during(source.effort.photos),
        set_aside=during(source.effort.set_aside),
        deployments=[clipped for each in deployments if (clipped := _clipped(each, start, stop))],
    )
    table = during(source.table)
    others = source.table.drop(index=table.index)
    return replace(source, table=table, effort=effort, other_times=others[~others["image_id"].isin(source.excluded)])


def _clipped(deployment: Deployment, start: datetime, stop: datetime) -> Deployment | None:
    """The part of a deployment within the period, or None if it has none. An open end stays open."""
    first = deployment.start and max(deployment.start.replace(tzinfo=None), start)
    last = deployment.end and min(deployment.end.replace(tzinfo=None), stop - timedelta(seconds=1))
    if (first and first >= stop) or (last and last < start):
        return None
    return deployment._replace(start=first, end=last)


def _usual_occasion(source: Source) -> str:
    times = clock_times(source.table).dropna()
    if times.empty:
        raise InputError(
            "No photo has a date. Give --occasion a column that tells the surveys apart, such as added_from."
        )
    length = times.max() - times.min()
    if length <= DAILY_UP_TO:
        return "day"
    return "week" if length <= WEEKLY_UP_TO else "month"
