"""Deployments: where each camera station is, and when its cameras worked."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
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
        if self.start and is_before(moment, self.start):
            return _time_between(moment, self.start)
        if self.end and is_before(self.end, moment):
            return _time_between(self.end, moment)
        return timedelta()


def is_before(a: datetime, b: datetime) -> bool:
    """Whether `a` is earlier than `b`, of which either may lack a zone."""
    return _time_between(a, b) > timedelta()


def _time_between(earlier: datetime, later: datetime) -> timedelta:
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


def by_station(deployments: Iterable[Deployment]) -> dict[str, list[Deployment]]:
    """Return each station's deployments, in their order."""
    grouped = defaultdict[str, list[Deployment]](list)
    for deployment in deployments:
        grouped[deployment.station].append(deployment)
    return dict(grouped)


def days_worked(
    deployments: Iterable[Deployment], photos: pd.DataFrame, day_start: timedelta = timedelta()
) -> dict[str, set[date]]:
    """Return the days on which each station had a camera at work, if only for a part of the day.

    Days are on the clock as it was written, and begin `day_start` after midnight. A camera that is still out is known
    to have worked only until its last photo in the annotation table `photos`. A deployment with no start has no days,
    and one whose start has no time of day begins with that date's day.
    """
    days = defaultdict[str, set[date]](set)
    for station, _, _, start, end in with_known_ends(deployments, photos):
        if start and end:
            first_day = start.date() if start.time() == time() else (start - day_start).date()
            days[station].update(pd.date_range(first_day, (end - day_start).date(), unit="s").date)
    return dict(days)


def with_known_ends(deployments: Iterable[Deployment], photos: pd.DataFrame) -> list[Deployment]:
    """Return the deployments, of which those that are still out end with their last photo in the table `photos`."""
    ended = []
    for station, own in by_station(deployments).items():
        times = list(photos.loc[photos["station"] == station, "time"].dropna())
        ended += [deployment._replace(end=_last_known_work(deployment, own, times)) for deployment in own]
    return ended


def _last_known_work(
    deployment: Deployment, of_station: Sequence[Deployment], times: Iterable[datetime]
) -> datetime | None:
    """The deployment's end, if that is past. Otherwise the last of the `times` that no later deployment explains.

    So a camera that was stolen, and never got an end, does not seem to have worked until the next season.
    """
    now = datetime.now()
    start = deployment.start
    if start is None or (deployment.end and not is_before(now, deployment.end)):
        return deployment.end
    later = [other for other in of_station if other.start and is_before(start, other.start)]
    so_far = deployment._replace(end=now)
    own_times = [each for each in times if not so_far.gap_to(each) and all(other.gap_to(each) for other in later)]
    return max(own_times, key=lambda moment: moment.replace(tzinfo=None), default=None)
