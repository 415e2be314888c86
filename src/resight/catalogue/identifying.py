"""Adding photos to a catalogue, and searching for them."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from filelock import FileLock, Timeout

from resight.catalogue import adding
from resight.catalogue.matchers import reposed
from resight.catalogue.records import Entry
from resight.catalogue.searching import Searcher
from resight.catalogue.store import Catalogue, user_name
from resight.runtime.errors import ResightError
from resight.verifier import Verifier
from resight.vision.preparation import suited_pose

log = logging.getLogger("resight")


def identify(catalogue: Catalogue, rows: Sequence[Entry], verifier: Verifier | None, source: str) -> list[str]:
    """Add the rows of the table `source`, decide what can be, and return notes. `verifier` replaces the model."""
    if verifier and rows and not verifier.model.card.get("linking"):  # it only ranks, so it may be posed anew
        verifier = reposed(verifier, suited_pose([each.annotation for each in rows], catalogue.cache))
    if verifier and not catalogue.exists():
        catalogue.create(verifier)
    with _alone(catalogue):
        known = {each.key: each.photo for each in catalogue.state().added}
        rows = [
            replace(e, photo=known.get(e.key) or catalogue.keep(e.photo), mask=e.mask and catalogue.keep(e.mask))
            for e in rows
        ]
        with catalogue.act(f"{user_name()}, from {source}") as act:
            if verifier:
                act.adopt(verifier)
            act.put(changed := adding.changed_entries(act.state, rows, act.id))
            notes = list(adding.notes_on(act.state, {each.id for each in changed}))
            act.record([*adding.stated_names(act.state), *adding.stated_links(act.state)])
        while unsearched := catalogue.state().unsearched:  # a box may be redrawn meanwhile, or the model replaced
            log.info("Searching for %s annotations with %s", f"{len(unsearched):,}", catalogue.state().model.version)
            _search(catalogue, unsearched)
    return notes


def search_soon(catalogue: Catalogue, asked: Collection[int]) -> None:
    """Search for these annotations now, unless `identify` is running and so will."""
    with _alone(catalogue, wait=False) as alone:
        if alone:
            _search(catalogue, asked)


def _search(catalogue: Catalogue, asked: Collection[int]) -> None:
    """The database stays open to reviewers until there is something to write."""
    state = catalogue.state()
    if asked := state.unsearched.intersection(asked):
        found = Searcher(catalogue, state).search(state, asked)
        with catalogue.act() as act:
            if act.state.model == state.model:
                act.learn(*found)
                act.record()


@contextmanager
def _alone(catalogue: Catalogue, wait: bool = True) -> Iterator[bool]:
    """One process adds and searches at a time, so that each sees the other's photos."""
    lock = FileLock(catalogue.folder / ".lock")
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if wait:
                log.info("Waiting for another `resight identify` on this catalogue")
                lock.acquire()
    except OSError as error:
        raise ResightError(f"Cannot write in {catalogue.folder}: {error.strerror}.") from error
    try:
        yield lock.is_locked
    finally:
        lock.release()
