"""What is known of an individual beyond its photos: its sex, its age and notes.

People enter these under the individual's name, so they stay with it whichever photos come and go. What nobody has
entered is taken from the tables' columns of the same names.
"""

import json
from collections import defaultdict
from collections.abc import Mapping

from resight.catalogue.animal import Animal
from resight.catalogue.events import Event, EventKind
from resight.catalogue.state import State, once_per_state
from resight.data.sheets import squash
from resight.runtime.errors import InputError

TRAITS = ("sex", "age", "notes")
MAX_LENGTH = 2000


def traits_of(state: State, animal: Animal) -> dict[str, str]:
    """Each of the `TRAITS` of an animal, which is empty if it is unknown."""
    from_tables = {
        squash(column): cell
        for entry in animal.entries.values()
        for column, cell in entry.cells.items()
        if squash(column) in TRAITS
    }
    return dict.fromkeys(TRAITS, "") | from_tables | entered_traits(state, animal)


def entered_traits(state: State, animal: Animal) -> dict[str, str]:
    """The traits that people have entered under any of the animal's names. The latest holds."""
    entered = _entered_by_name(state)
    oldest_first = sorted(record for name in animal.names for record in entered.get(name.text, ()))
    return {trait: value for _, trait, value in oldest_first}


def describe(state: State, annotation_id: int, traits: Mapping[str, str]) -> list[Event]:
    """The events that give an annotation's individual these traits, if any of them is new."""
    animal = state.graph[annotation_id]
    if not animal.name:
        raise InputError("This animal has no name yet. Answer its question, or give it one.")
    if any(len(value) > MAX_LENGTH for value in traits.values()):
        raise InputError(f"That is longer than {MAX_LENGTH:,} characters.")
    known = traits_of(state, animal)
    changed = {
        trait: traits[trait].strip() for trait in TRAITS if traits.get(trait, known[trait]).strip() != known[trait]
    }
    return [Event(EventKind.TRAITS, value=json.dumps({"name": animal.name, **changed}))] if changed else []


@once_per_state
def _entered_by_name(state: State) -> Mapping[str, list[tuple[int, str, str]]]:
    """Under each name, the id of each event that entered a trait, the trait, and its value."""
    entered = defaultdict[str, list[tuple[int, str, str]]](list)
    for event in state.history.about(EventKind.TRAITS):
        fields = json.loads(event.value)
        entered[fields["name"]] += [(event.id, trait, fields[trait]) for trait in TRAITS if trait in fields]
    return entered
