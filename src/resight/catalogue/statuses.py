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
    return {annotation_id: standing_of(state, annotation_id) for annotation_id in state.entries}


def standing_of(state: State, annotation_id: int) -> Standing:
    """The standing of one annotation."""
    animal = state.graph[annotation_id]
    if annotation_id not in animal.entries:
        return Standing("", Status.SET_ASIDE if state.reason_set_aside(annotation_id) else Status.EXCLUDED)
    if not animal.name:
        return Standing("", Status.REVIEW)
    is_first_visit = animal.visits.find(annotation_id) == animal.visits.find(next(iter(animal.entries)))
    return Standing(animal.name, Status.NEW if is_first_visit else Status.MATCHED)
