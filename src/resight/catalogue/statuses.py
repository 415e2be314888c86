"""Where each annotation stands."""

from resight.catalogue.state import State


def standings(state: State) -> dict[int, tuple[str, str]]:
    """Each annotation's individual and status. An individual's first encounter is `new`, and the others `matched`."""
    found, encounters = dict.fromkeys(state.entries, ("", "excluded")), state.encounters
    for animal, members in state.animals.items():
        for k in members:
            first = encounters.find(k) == encounters.find(members[0])
            found[k] = (animal.name, "new" if first else "matched") if animal.name else ("", "review")
    return found
