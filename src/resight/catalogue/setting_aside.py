"""What a table's `set_aside` column states, as events: the empty frames, and the animals that cannot be identified.

They are stored like any annotation, and excluded by an event that has the reason. So they are never searched for, still
show when a camera worked, and can be restored.
"""

from collections.abc import Sequence
from dataclasses import replace

from resight.catalogue.corrections import restore
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.listing import stored_entries
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.data.set_aside import SET_ASIDE


def without_reasons(rows: Sequence[Entry]) -> list[Entry]:
    """The rows without their `set_aside` cells, which the log keeps in their place."""
    return [replace(row, cells={name: cell for name, cell in row.cells.items() if name != SET_ASIDE}) for row in rows]


def stated_set_aside(state: State, rows: Sequence[Entry]) -> list[Event]:
    """The events that set aside the stored rows which have a reason, and restore those which have none.

    What was once restored is not set aside again, and nor is what has an individual already.
    """
    stored = list(zip(stored_entries(state, rows), rows, strict=True))
    wanted = {entry.id for entry, row in stored if SET_ASIDE not in row.cells}
    reasons = {entry.id: row.cells[SET_ASIDE] for entry, row in stored if entry.id not in wanted}

    events = restore(state, list(filter(state.reason_set_aside, wanted)), Source.TABLE)
    for annotation_id, reason in reasons.items():
        was_ever_excluded = any(event.kind == EventKind.EXCLUDE for event in state.history.ever_about(annotation_id))
        if not was_ever_excluded and not state.graph[annotation_id].name:
            events.append(Event(EventKind.EXCLUDE, annotation_id, value=reason, source=Source.TABLE))
    return events
