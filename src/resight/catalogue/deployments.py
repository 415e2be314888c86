"""The deployments that a catalogue keeps, so that the station sheet need be given only once. Each is an event."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from math import inf

from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.records import Entry, station_of
from resight.catalogue.state import State, once_per_state
from resight.data.deployments import Deployment, by_station
from resight.data.times import posix_seconds

SECONDS_PER_DAY = 24 * 3600


def deployments_of(state: State) -> list[Deployment]:
    """The deployments in force, in the order in which they were given."""
    return [_from_json(event.value) for event in state.history.about(EventKind.DEPLOYMENT)]


def place_of(state: State, entry: Entry) -> tuple[float, float] | None:
    """Where an annotation is. If its station's place came later than it did, that of the deployment nearest in time."""
    if entry.place:
        return entry.place
    at_station = _by_station(state).get(station_of(entry) or "", [])
    nearest_first = sorted(at_station, key=lambda each: each.gap_to(entry.time) if entry.time else timedelta())
    places = ((each.latitude, each.longitude) for each in nearest_first)
    return next(((north, east) for north, east in places if north is not None and east is not None), None)


@once_per_state
def _by_station(state: State) -> dict[str, list[Deployment]]:
    return by_station(deployments_of(state))


def stated_deployments(state: State, given: Sequence[Deployment]) -> list[Event]:
    """The events that add a sheet's deployments, and revoke the earlier ones that these correct.

    A deployment corrects those of its station that it overlaps in time. So another season's sheet adds to the last.
    """
    wanted = list(dict.fromkeys(map(_to_json, given)))
    stored = state.history.about(EventKind.DEPLOYMENT)
    known = {event.value for event in stored}
    added = [value for value in wanted if value not in known]

    events = []
    corrections = [_from_json(value) for value in added]
    for event in stored:
        earlier = _from_json(event.value)
        if event.value not in wanted and any(_overlap(earlier, later) for later in corrections):
            events.append(Event(EventKind.REVOKE, value=str(event.id), source=Source.TABLE))
    return events + [Event(EventKind.DEPLOYMENT, value=value, source=Source.TABLE) for value in added]


def _overlap(first: Deployment, second: Deployment) -> bool:
    """Whether two deployments of one station share more than the day on which a card is changed."""
    if first.station != second.station:
        return False
    starts = [posix_seconds(each.start) if each.start else -inf for each in (first, second)]
    ends = [posix_seconds(each.end) if each.end else inf for each in (first, second)]
    return starts[0] == starts[1] or min(ends) - max(starts) > SECONDS_PER_DAY


def _to_json(deployment: Deployment) -> str:
    return json.dumps(deployment._asdict(), default=datetime.isoformat)


def _from_json(text: str) -> Deployment:
    fields = json.loads(text)
    times = {name: datetime.fromisoformat(fields[name]) for name in ("start", "end") if fields[name]}
    return Deployment(**fields | times)
