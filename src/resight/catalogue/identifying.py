"""Adding photos to a catalogue, and searching for them."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from filelock import FileLock, Timeout

from resight.catalogue import adding
from resight.catalogue.listing import with_only_edits
from resight.catalogue.losses import holds, lost_entries, lost_note, path_of
from resight.catalogue.records import Entry
from resight.catalogue.searching import Searcher
from resight.catalogue.state import State
from resight.catalogue.store import Catalogue, user_name
from resight.retrieval.poses import with_pose
from resight.runtime.errors import ResightError
from resight.verifier import Verifier
from resight.vision.preparation import suited_pose

log = logging.getLogger("resight")


def identify(catalogue: Catalogue, rows: Sequence[Entry], verifier: Verifier | None, source: str) -> list[str]:
    """Add the rows of the table `source`, decide what can be, and return notes. `verifier` replaces the model."""
    if verifier and rows and not verifier.model.card.linking:  # it only ranks, so it may be posed anew
        verifier = with_pose(verifier, suited_pose([each.annotation for each in rows], catalogue.cache))
    if verifier and not catalogue.exists():
        catalogue.create(verifier)
    with alone(catalogue):
        rows = with_only_edits(catalogue.state(), _with_own_copies(catalogue, rows))
        with catalogue.act(f"{user_name()}, from {source}") as act:
            if verifier:
                act.adopt(verifier)
            act.put(_with_substitutes(catalogue, act.state, rows))
            changed = adding.changed_entries(act.state, rows, act.id)
            act.forget_scores(adding.with_new_metadata(act.state, changed))
            act.put(changed)
            notes = list(adding.notes_on(act.state, {each.id for each in changed}))
            act.record([*adding.stated_names(act.state), *adding.stated_links(act.state)])
        while due := _due(catalogue, catalogue.state()):  # a box may be redrawn meanwhile, or the model replaced
            log.info("Searching for %s annotations with %s", f"{len(due):,}", catalogue.state().model.version)
            _search(catalogue, due)
        catalogue.take_snapshot()
    if lost := lost_entries(catalogue.state().active.values(), catalogue.cache):
        notes.append(lost_note(lost, "They keep their individuals, but no photo is compared with them."))
    if not catalogue.has_model(catalogue.state().model):
        notes.append(f"The catalogue's copy of its model is missing or damaged. {catalogue.model_advice()}")
    return notes


def search_soon(catalogue: Catalogue, asked: Collection[int]) -> None:
    """Search for these annotations now, unless `identify` is running and so will.

    One whose photo is lost counts as searched, with no candidates. Raises `LostModel`.
    """
    with alone(catalogue, wait=False) as is_alone:
        if is_alone:
            _search(catalogue, asked)


def _with_own_copies(catalogue: Catalogue, rows: Sequence[Entry]) -> list[Entry]:
    """The rows, with files inside the catalogue. This restores the lost files that are among them."""
    known = {entry.key: entry.photo for entry in catalogue.state().added}
    kept = []
    for row in rows:
        photo = known.get(row.key)
        if photo is None or photo == row.photo or not holds(path_of(photo), photo, catalogue.cache):
            photo = catalogue.keep(row.photo)
        kept.append(replace(row, photo=photo, mask=row.mask and catalogue.keep(row.mask)))
    return kept


def _with_substitutes(catalogue: Catalogue, state: State, rows: Sequence[Entry]) -> list[Entry]:
    """The annotations whose photo is lost, each with a row's file that has the same pixels and other metadata."""
    offered = {row.photo.picture: row.photo for row in rows}
    mended = []
    for entry in state.added:
        substitute = offered.get(entry.photo.picture, entry.photo)
        if substitute != entry.photo and not holds(path_of(entry.photo), entry.photo, catalogue.cache):
            mended.append(replace(entry, photo=substitute))
    return mended


def _due(catalogue: Catalogue, state: State) -> set[int]:
    """The annotations to search for: the unsearched, and those that were passed over and have their photos again."""
    still_lost = lost_entries((state.entries[k] for k in state.passed_over), catalogue.cache)
    return state.unsearched | (state.passed_over - {entry.id for entry in still_lost})


def _search(catalogue: Catalogue, asked: Collection[int]) -> None:
    """The database stays open to reviewers until there is something to write."""
    state = catalogue.state()
    if asked := _due(catalogue, state).intersection(asked):
        found = Searcher(catalogue, state).search(state, asked)
        with catalogue.act() as act:
            if act.state.model == state.model:
                act.learn(*found)
                act.record()


@contextmanager
def alone(catalogue: Catalogue, wait: bool = True) -> Iterator[bool]:
    """One process adds and searches at a time, so that each sees the other's photos."""
    lock = FileLock(catalogue.lock)
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if wait:
                log.info("Waiting for another `resight identify` on this catalogue")
                lock.acquire()
    except OSError as error:
        raise ResightError(f"Cannot write in {catalogue.folder}: {error.strerror} ({catalogue.lock.name}).") from error
    try:
        yield lock.is_locked
    finally:
        lock.release()
