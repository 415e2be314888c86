"""What people and the model have done to a catalogue, in words and pictures, so that it can be taken back."""

import json
from collections.abc import Sequence
from itertools import groupby, islice
from typing import Any

from resight.catalogue.animal import Animal
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.state import State
from resight.catalogue.undoing import REVOCABLE_KINDS, redoable
from resight.web.review.views import photo_view

MAX_ACTIONS = 50
MAX_PICTURES = 6  # of one action
#: What each kind of event says, of the annotations whose pictures stand beside it.
SAID = {
    EventKind.POSITIVE: "The same animal",
    EventKind.NEGATIVE: "Different animals",
    EventKind.INCOMPARABLE: "Cannot tell",
    EventKind.PHOTOBOMB: "They match on a second animal",
    EventKind.NAME: "Named {value}",
    EventKind.NEW: "A new animal, {value}",
    EventKind.RENAME: "Renamed {value}",
    EventKind.BOX: "A new box",
    EventKind.SIDE: "The {value} side",
    EventKind.BURST: "A burst of {value} frames",
    EventKind.COPY: "A copy of one picture",
    EventKind.EXCLUDE: "Excluded",
    EventKind.REVOKE: "Took back an earlier decision",
}
#: An action is described by the first of these kinds that it has.
TELLING_KINDS = (EventKind.NEW, EventKind.BOX, EventKind.POSITIVE)


def undo_and_redo(state: State, by: str) -> dict[str, str | None]:
    """What this person's Undo would take back and their Redo would do again, in words. Either may be None."""
    transaction = next((event.transaction for event in state.history.by_people(by)), None)
    last = [event for event in state.history.saved_in(transaction or 0) if event.source == Source.PERSON]
    undone = redoable(state, by)
    return {"undo": _action_text(last) if last else None, "redo": _action_text(undone) if undone else None}


def recent_actions(state: State) -> dict[str, Any]:
    """People's latest actions that are still in force, newest first."""
    actions = []
    by_transaction = groupby(state.history.by_people(), lambda event: event.transaction)
    for transaction, newest_first in islice(by_transaction, MAX_ACTIONS):
        events = list(newest_first)[::-1]
        ends = dict.fromkeys(
            end for event in events if event.kind != EventKind.KEPT for end in (event.a, event.b) if end
        )
        photos = [photo_view(state, end) for end in islice(ends, MAX_PICTURES)]
        signed = {"by": events[0].by, "at": events[0].at}
        actions.append({"transaction": transaction, "said": _action_text(events), "photos": photos, **signed})
    return {"actions": actions}


def events_on(state: State, animal: Animal) -> list[dict[str, Any]]:
    """The events on an animal that can be revoked one by one, newest first. A burst is listed once."""
    # The animal's own events point at former boxes, and the log has them as saved. An exclusion outlasts a box.
    ids = {event.id for event in animal.events if event.kind != EventKind.EXCLUDE}
    ids |= {
        event.id for each in animal.members for event in state.history.about(each) if event.kind == EventKind.EXCLUDE
    }
    listed = []
    bursts_listed = set()
    for event in (state.history[event_id - 1] for event_id in sorted(ids)):
        if event.kind == EventKind.BURST:
            burst = animal.bursts.get(event.a) or animal.bursts.get(event.b)
            if burst and burst[0] not in bursts_listed:
                bursts_listed.add(burst[0])
                listed.append(_event_view(state, event._replace(a=burst[0], b=burst[-1], value=str(len(burst)))))
        elif event.kind in REVOCABLE_KINDS:
            listed.append(_event_view(state, event))
    return listed[::-1]


def _event_view(state: State, event: Event) -> dict[str, Any]:
    return {
        "id": event.id,
        "kind": event.kind.value,
        "said": _event_text(event),
        "photos": [photo_view(state, end) for end in (event.a, event.b) if end],
        "source": event.source.value,
        "by": "resight" if event.source == Source.MODEL else event.by,
        "at": event.at,
    }


def _event_text(event: Event) -> str:
    if event.kind == EventKind.TRAITS:
        fields = json.loads(event.value)
        return f"Edited the {' and '.join(field for field in fields if field != 'name')} of {fields['name']}"
    if event.kind == EventKind.EXCLUDE and event.value:
        return f"Set aside: {event.value}"
    if event.is_link_from(Source.TABLE):
        return "One encounter"
    return SAID.get(event.kind, "A change").format(value=event.value)


def _action_text(events: Sequence[Event]) -> str:
    """What a person did in one transaction."""
    kinds = [event.kind for event in events]
    if kinds[0] == EventKind.NEGATIVE and (EventKind.KEPT in kinds or EventKind.SEARCH_AGAIN in kinds):
        if EventKind.POSITIVE in kinds:
            return "Moved to another animal"
        if EventKind.OVERRULE not in kinds:
            return "Split off"
    if kinds.count(EventKind.POSITIVE) > 1:
        return f"Confirmed {kinds.count(EventKind.POSITIVE)} matches"
    return _event_text(next((event for kind in TELLING_KINDS for event in events if event.kind == kind), events[0]))
