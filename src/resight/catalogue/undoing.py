"""Taking back a whole transaction or one event, and doing again what was undone.

Each function gives the events that record it, and saves nothing.
"""

from collections.abc import Sequence

from resight.catalogue.corrections import undo_burst
from resight.catalogue.events import ANSWER_KINDS, NAMING_KINDS, Event, EventKind, Source
from resight.catalogue.state import State
from resight.runtime.errors import InputError

#: The events that a person is shown, and can revoke one by one.
REVOCABLE_KINDS = (
    *ANSWER_KINDS,
    *NAMING_KINDS,
    EventKind.BURST,
    EventKind.COPY,
    EventKind.BOX,
    EventKind.SIDE,
    EventKind.EXCLUDE,
)
#: The events that only complete another of their transaction, and so are revoked with it.
COMPANION_KINDS = (EventKind.KEPT, EventKind.OVERRULE, EventKind.SEARCH_AGAIN, EventKind.STAYS, EventKind.LEAVES)
BUILT_UPON = "Later decisions on this photo rest on that box. Undo those first."


def last_answer(state: State, by: str | None = None) -> int | None:
    """The number of the transaction that `undo` would take back, or None if there is none."""
    return next((event.transaction for event in state.history.by_people(by)), None)


def undo(state: State, by: str | None = None) -> list[Event]:
    """The events that take back anyone's latest action, or that of `by`, and what the model made of it."""
    transaction = last_answer(state, by)
    if transaction is None:
        raise InputError("There is nothing to undo.")
    return undo_transaction(state, transaction)


def undo_transaction(state: State, transaction: int) -> list[Event]:
    """The events that take back one action by a person, however long ago, and what the model made of it."""
    undone = _events_saved(state, transaction, Source.PERSON)
    if not undone:
        raise InputError("That has been undone already.")
    if any(event.kind == EventKind.BOX and _is_built_upon(state, event, undone) for event in undone):
        raise InputError(BUILT_UPON)
    return [Event(EventKind.UNDO, undone[0].a, value=str(transaction)), *_revoke_consequences(state, undone)]


def redoable(state: State, by: str) -> list[Event]:
    """The events that this person has just undone. Empty once they do anything else, or anyone changes those photos."""
    latest = state.history.latest_by(by)
    if latest is None or latest.kind != EventKind.UNDO:
        return []
    undone = [event for event in state.history.saved_in(latest.target) if event.source == Source.PERSON]
    since = (later for event in undone for end in event.annotation_ids for later in state.history.ever_about(end))
    return [] if any(later.id > latest.id and later.source == Source.PERSON for later in since) else undone


def redo(state: State, by: str) -> list[Event]:
    """The events that do again what this person has just undone."""
    undone = redoable(state, by)
    if not undone:
        raise InputError("There is nothing to redo.")
    return [Event(event.kind, event.a, event.b, event.value) for event in undone]


def revoke(state: State, event_id: int) -> list[Event]:
    """The events that take back one event, of any age. A split, a merge, a move or a burst goes whole."""
    revoked = state.history[event_id - 1] if 0 < event_id <= len(state.history) else None
    if not revoked or revoked.kind not in REVOCABLE_KINDS or not state.history.is_in_force(revoked):
        raise InputError("That decision is not in force.")
    if revoked.kind == EventKind.BURST:
        events = undo_burst(state, revoked.a)
        frames = {frame for event in events for frame in event.annotation_ids if state.is_active(frame)}
        return events + [Event(EventKind.SEARCH_AGAIN, frame) for frame in sorted(frames)]  # now they meet each other

    saved_with_it = _events_saved(state, revoked.transaction, revoked.source)
    is_move = {EventKind.NEGATIVE, EventKind.POSITIVE} <= {event.kind for event in saved_with_it}
    if is_move and revoked.source == Source.PERSON:
        return undo_transaction(state, revoked.transaction)
    companions = [event for event in saved_with_it if event.kind in COMPANION_KINDS]
    if revoked.kind == EventKind.BOX and _is_built_upon(state, revoked, companions):
        raise InputError(BUILT_UPON)

    events = [Event(EventKind.REVOKE, revoked.a, revoked.b, str(revoked.id))]
    events += [Event(EventKind.REVOKE, value=str(companion.id)) for companion in companions]
    events += _revoke_consequences(state, [revoked, *companions])
    if revoked.kind == EventKind.NAME:  # while it had a given name, it was not compared with other named animals
        events.append(Event(EventKind.SEARCH_AGAIN, revoked.a))
    return events


def _events_saved(state: State, transaction: int, source: Source) -> list[Event]:
    """The events in force that one source saved in one transaction."""
    saved = state.history.saved_in(transaction)
    return [event for event in saved if event.source == source and state.history.is_in_force(event)]


def _is_built_upon(state: State, box: Event, companions: Sequence[Event]) -> bool:
    """Whether a person has drawn another box since or, if this one moved to another animal, has placed that."""
    kinds = [EventKind.BOX]
    if any(companion.kind == EventKind.LEAVES for companion in companions):
        kinds += [EventKind.NEW, EventKind.KEPT, *ANSWER_KINDS]
    later = (event for event in state.history.about(box.a) if event.transaction > box.transaction)
    return any(event.source == Source.PERSON and event.kind in kinds for event in later)


def _revoke_consequences(state: State, taken_back: Sequence[Event]) -> list[Event]:
    """Revoke what the model made of the searches that these events, all of one transaction, asked for."""
    transaction = taken_back[0].transaction
    searched = {event.a for event in taken_back if event.kind in (EventKind.BOX, EventKind.SEARCH_AGAIN)}
    # Photos added since matched the same animal, and have no scores against the old box to be linked by again.
    spares_later_photos = any(event.kind == EventKind.STAYS for event in taken_back)

    revocations = []
    for event in sorted(
        {event for each in searched for event in state.history.about(each)}, key=lambda event: event.id
    ):
        if event.source != Source.MODEL or event.transaction <= transaction or event.kind == EventKind.BURST:
            continue
        has_later_photo = any(state.entries[end].transaction > transaction for end in event.annotation_ids)
        if not (spares_later_photos and has_later_photo):
            revocations.append(Event(EventKind.REVOKE, value=str(event.id), source=Source.MODEL))
    return revocations
