"""Deployments: where each camera station is, and when its cameras worked."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

import pandas as pd


class Deployment(NamedTuple):
    """One stretch of time for which a camera worked at a station. None means unknown."""

    station: str
    latitude: float | None
    longitude: float | None
    start: datetime | None
    end: datetime | None  # its last second. None also if the camera is still out

    def gap_to(self, moment: datetime) -> timedelta:
        """Return how long before the start or after the end a moment is, which is zero during the deployment."""
        if self.start and time_between(moment, self.start) > timedelta():
            return time_between(moment, self.start)
        if self.end and time_between(self.end, moment) > timedelta():
            return time_between(self.end, moment)
        return timedelta()


def time_between(earlier: datetime, later: datetime) -> timedelta:
    """Return `later - earlier`. Unless both have a zone, they are taken for readings of one clock."""
    if earlier.tzinfo and later.tzinfo:
        return later - earlier
    return later.replace(tzinfo=None) - earlier.replace(tzinfo=None)


def deployment_table(deployments: Iterable[Deployment] = ()) -> pd.DataFrame:
    """Return a row per deployment, with its fields as the columns. An unknown value stays None."""
    return pd.DataFrame(list(deployments), columns=Deployment._fields, dtype=object)


def deployments_in(table: pd.DataFrame) -> list[Deployment]:
    """Return the deployments of a table that `deployment_table` made."""
    return [Deployment(*row) for row in table.itertuples(index=False)]


def days_worked(
    deployments: Iterable[Deployment], photos: pd.DataFrame, day_start: timedelta = timedelta()
) -> dict[str, set[date]]:
    """Return the days on which each station had a camera at work, if only for a part of the day.

    Days are on the clock as it was written, and begin `day_start` after midnight. A camera that is still out is known
    to have worked only until its last photo in the annotation table `photos`. A deployment with no start has no days.
    """
    times_by_station = defaultdict[str, list[datetime]](list)
    for station, time in zip(photos["station"], photos["time"], strict=True):
        if station and time:
            times_by_station[station].append(time.replace(tzinfo=None))

    now = datetime.now()
    days = defaultdict[str, set[date]](set)
    for deployment in deployments:
        if deployment.start is None:
            continue
        start = deployment.start.replace(tzinfo=None)
        end = deployment.end.replace(tzinfo=None) if deployment.end else None
        if end is None or end > now:
            end = max((time for time in times_by_station[deployment.station] if start <= time <= now), default=None)
        if end:
            first_day = (start - day_start).date()
            last_day = (end - day_start).date()
            days[deployment.station].update(pd.date_range(first_day, last_day, unit="s").date)
    return dict(days)
