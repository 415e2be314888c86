"""Where each annotation stands: its individual, and how it came by it. This is what `identify` lists."""

from enum import StrEnum
from typing import NamedTuple

from resight.catalogue.state import State


class Status(StrEnum):
    """The values of the `status` column."""

    MATCHED = "matched"  # any other encounter of an individual
    NEW = "new"  # the individual's encounter or burst that was added first, which need not be the earliest in time
    REVIEW = "review"  # it has no individual yet
    EXCLUDED = "excluded"  # by a person
    SET_ASIDE = "set_aside"  # an empty frame, or an animal that cannot be identified


class Standing(NamedTuple):
    """An annotation's individual, which is empty if it has none, and its status."""

    individual: str
    status: Status


def standings(state: State) -> dict[int, Standing]:
    """The standing of every annotation, by its id."""
    found = dict.fromkeys(state.entries, Standing("", Status.EXCLUDED))
    found |= dict.fromkeys(state.set_aside, Standing("", Status.SET_ASIDE))
    for animal, members in state.animals.items():
        first_visit = state.visits.find(members[0])
        for member in members:
            if not animal.name:
                found[member] = Standing("", Status.REVIEW)
            elif state.visits.find(member) == first_visit:
                found[member] = Standing(animal.name, Status.NEW)
            else:
                found[member] = Standing(animal.name, Status.MATCHED)
    return found
