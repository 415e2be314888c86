"""The deployments that a catalogue keeps, so that the station sheet need be given only once. Each is an event."""

import json
from collections.abc import Sequence
from datetime import datetime
from math import inf

from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.state import State
from resight.data.deployments import Deployment
from resight.data.times import posix_seconds

SECONDS_PER_DAY = 24 * 3600


def deployments_of(state: State) -> list[Deployment]:
    """The deployments in force, in the order in which they were given."""
    return [_from_json(event.value) for event in state.history.about(EventKind.DEPLOYMENT)]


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
