"""The identify journey: from a table of photos to individuals, and to questions on what the model is unsure of."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from resight.catalogue.adding import read_rows, store_rows
from resight.catalogue.adopting import posed_for
from resight.catalogue.agenda import agenda
from resight.catalogue.bursts import group_bursts
from resight.catalogue.events import EventKind
from resight.catalogue.learning import Teacher, as_given, change_model, is_due_to_learn, learn, untaught_verifier
from resight.catalogue.listing import count_unnamed, make_listing, stored_entries
from resight.catalogue.looking_again import look_again
from resight.catalogue.lost_photos import lost_entries, lost_note
from resight.catalogue.records import Entry
from resight.catalogue.searcher import Searcher
from resight.catalogue.searching import due_for_search, save_results, search_and_verify
from resight.catalogue.state import State
from resight.catalogue.statuses import Status
from resight.catalogue.store import CatalogueStore, LostModel, user_name
from resight.catalogue.summary import Summary, summarise
from resight.data.deployments import deployments_in
from resight.data.faults import some
from resight.data.reading import Dataset
from resight.data.set_aside import SET_ASIDE
from resight.training.table_warnings import table_warnings
from resight.verifier import Verifier
from resight.vision.side_filling import with_inferred_sides

log = logging.getLogger("resight")


@dataclass(frozen=True)
class IdentifyResult:
    """What `identify` reports."""

    listing: pd.DataFrame  # the individual and status of each row that was given, or else of every annotation
    unnamed: Counter[Status]  # the statuses of the listed annotations that no table named
    summary: Summary  # of the whole catalogue
    notes: list[str]

    @property
    def named(self) -> int:
        """How many of the listed annotations have their individual from a table."""
        return len(self.listing) - self.unnamed.total()


def identify(
    catalogue: CatalogueStore,
    dataset: Dataset | None,
    verifier: Verifier | None = None,
    *,
    source: str = "",
    same: Sequence[str] = (),
    default_verifier: Callable[[], Verifier | None] | None = None,
    teacher: Teacher | None = None,
    infer_sides: bool = False,
    any_species: bool = False,
    by: str = "",
) -> IdentifyResult:
    """Add photos to a catalogue, link those that the model is sure of, and leave the others to review.

    Every step is saved before the next begins, so a run that was stopped is finished by running it again.

    Args:
        catalogue: it is created if it does not exist.
        dataset: the annotations to add. With None, the open questions are only decided again.
        verifier: becomes the catalogue's model. With None, the catalogue keeps its own.
        source: the name of the dataset's file or folder, for the record.
        same: the columns in which a photo's candidates must agree with it, such as `site`.
        default_verifier: gives the model for a new catalogue, if there is no `verifier`. If it gives None, the
            catalogue is self-taught.
        teacher: learns from a self-taught catalogue, whenever enough has changed.
        infer_sides: fill the empty viewpoints, by the model's left and right if it has learned them.
        any_species: the catalogue's model goes without its check for other species from now on.
        by: who is adding, if not the user of this process.
    """
    # Read.
    rows = read_rows(dataset, same, source) if dataset else []
    deployments = deployments_in(dataset.deployments) if dataset else []
    notes = table_warnings(dataset.table, dataset.annotations, catalogue.cache) if dataset else []
    verifier = _open_or_create(catalogue, rows, verifier, default_verifier)
    if any_species:
        verifier = (verifier or catalogue.verifier(catalogue.state().model)).for_any_species()
    if dataset and infer_sides:
        model = (verifier or catalogue.verifier(catalogue.state().model)).model
        with_sides = with_inferred_sides(replace(dataset, notes=[]), model.sides)
        rows = read_rows(with_sides, same, source)
        notes += with_sides.notes

    with catalogue.locked():
        # Store.
        notes += store_rows(catalogue, rows, verifier, f"{by or user_name()}, from {source}", deployments)

        # Learn, if the catalogue was given no model.
        state = catalogue.state()
        if teacher and is_due_to_learn(catalogue, state):
            change_model(catalogue, state.model, learn(catalogue, teacher))

        # Group the frames of camera traps into bursts.
        group_bursts(catalogue)
        state = catalogue.state()

        # Once is usually enough, but meanwhile a reviewer may redraw a box, or a training may replace the model.
        searched: set[int] = set()
        while due := due_for_search(catalogue, state):
            searched |= due
            # Search and verify.
            log.info("Searching for %s annotations with %s", f"{len(due):,}", state.model.version)
            results = search_and_verify(Searcher(catalogue, state), state, due)

            # Update the identity graph: save the scores, and link automatically.
            save_results(catalogue, results, state.model)
            state = catalogue.state()

        # Look again for the animals that have changed. A backlog, as an older catalogue has, is left to the review.
        with suppress(LostModel):  # a note says so
            look_again(catalogue, at_most=max(len(rows), len(searched)))
        state = catalogue.state()
        if catalogue.backups.snapshot_is_due(state, transactions=1):
            catalogue.take_snapshot()

    # Queue the questions. They follow from the state, and the summary counts them.
    return IdentifyResult(
        listing=make_listing(state, rows, catalogue.cache),
        unnamed=count_unnamed(state, rows),
        summary=summarise(state),
        notes=notes + _notes_on_copies(state, rows) + _notes_on_guards(state) + _notes_on_lost_files(catalogue),
    )


def _open_or_create(
    catalogue: CatalogueStore,
    rows: Sequence[Entry],
    verifier: Verifier | None,
    default_verifier: Callable[[], Verifier | None] | None,
) -> Verifier | None:
    """Make sure that there is a sound catalogue, and a model that can score the rows.

    Returns the verifier to adopt, or None to keep the catalogue's own.
    """
    animals = [row for row in rows if SET_ASIDE not in row.cells]
    annotations = {row.image_id: row.annotation for row in animals}
    is_new = bool(rows) and not catalogue.exists()
    if verifier:
        verifier = as_given(verifier)
    elif is_new and default_verifier:
        verifier = default_verifier() or untaught_verifier()
    if verifier:
        verifier.model.features.require_trust()
        verifier.model.features.columns.check(annotations)
        verifier = posed_for(verifier, animals, catalogue.cache)
    if is_new and verifier:
        catalogue.create(verifier)
    adopted = catalogue.state().model  # raises if the catalogue is missing or damaged
    if rows and verifier is None:
        catalogue.require_trust(adopted)
        catalogue.own_columns(adopted).check(annotations)
    return verifier


def _notes_on_copies(state: State, rows: Sequence[Entry]) -> list[str]:
    """A note on the rows that are other photos once more."""
    copies = []
    for entry in stored_entries(state, rows):
        if any(event.kind == EventKind.COPY and event.a == entry.id for event in state.history.about(entry.id)):
            copies.append(entry.image_id)
    if not copies:
        return []
    return [f"{some(copies)} are copies of other photos, resized or saved again. They count as no sightings."]


def _notes_on_guards(state: State) -> list[str]:
    """Notes on why the guards have left annotations to review."""
    unfamiliar = agenda(state).totals["unfamiliar"]
    on_scenery = agenda(state).totals["on_scenery"]
    notes = []
    if unfamiliar:
        notes.append(
            f"{unfamiliar:,} question(s) have photos unlike those that {state.model.version} was trained on, perhaps "
            "of another species. On those it only ranks the candidates, and you decide."
        )
    if on_scenery:
        notes.append(
            f"{on_scenery:,} question(s) have a match that may come from scenery or a banner, and so was not linked."
        )
    return notes


def _notes_on_lost_files(catalogue: CatalogueStore) -> list[str]:
    """Notes on the photos and the model of which the catalogue's copies are missing or damaged."""
    state = catalogue.state()
    notes = []
    # A process that goes on running looks at each file once, and again when its annotation changes or is searched.
    lost_before, changed = state.lineage.recall(lost_entries) or ([], state.entries.keys())
    suspects = sorted({*changed, *lost_before, *catalogue.search_index.lost_ids})
    lost = lost_entries((state.entries[each] for each in suspects if state.is_active(each)), catalogue.cache)
    state.lineage.keep(lost_entries, [entry.id for entry in lost])
    if lost:
        notes.append(lost_note(lost, "They keep their individuals, but no photo is compared with them."))
    if not catalogue.has_model(state.model):
        notes.append(f"The catalogue's copy of its model is missing or damaged. {catalogue.lost_model_advice()}")
    return notes
