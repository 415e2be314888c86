"""Writing a Camtrap DP package again, with a catalogue's individuals in its column `individualID`."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.data.faults import some
from resight.data.formats.camtrap_writing import copy_with_individuals
from resight.data.sheets import squash


class WrittenBack(NamedTuple):
    """What became of a package's observations."""

    observations: int  # how many have an individual of the catalogue
    notes: list[str]


def write_camtrap(state: State, package: Path, output: Path) -> WrittenBack:
    """Copy the package to the folder `output`, and name each observation that is of just one individual."""
    found = defaultdict[tuple[str, str], set[str | None]](set)  # by the ids of the observation and of its deployment
    for animal in state.animals:
        for entry in animal.entries.values():
            found[_observation_of(entry)].add(animal.name)
    individuals = {ids: name for ids, (name, *others) in found.items() if name and not others}

    filled, unfilled = copy_with_individuals(package, output, individuals)
    notes = []
    if unfilled:
        notes.append(
            f"{len(unfilled):,} observation(s) of animals stay as they were, since they are not in the catalogue, "
            f"await review, or are of several animals: {some(unfilled)}."
        )
    return WrittenBack(filled, notes)


def _observation_of(entry: Entry) -> tuple[str, str]:
    """An observation of an event has an annotation for each of its media, whose id it has after a `#`."""
    cells = {squash(column): cell for column, cell in entry.cells.items()}
    return entry.image_id.removesuffix(f"#{cells.get('mediaid')}"), cells.get("deploymentid", "")
