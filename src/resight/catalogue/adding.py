"""The read and store steps of identify: from the rows of a table to a catalogue's entries.

A row is recognised by its pixels and box. A known row updates its entry, so adding a table twice changes nothing.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from resight.catalogue.adopting import adopt_within
from resight.catalogue.candidates import picture_of
from resight.catalogue.deployments import stated_deployments
from resight.catalogue.linking import link_automatically
from resight.catalogue.listing import stored_entry, with_only_edits
from resight.catalogue.lost_photos import is_lost
from resight.catalogue.records import Entry, SearchResults
from resight.catalogue.setting_aside import stated_set_aside, without_reasons
from resight.catalogue.state import State
from resight.catalogue.stating import notes_on, stated_links, stated_names
from resight.catalogue.store import CatalogueStore
from resight.data.cells import as_text
from resight.data.deployments import Deployment
from resight.data.photos import Photo
from resight.data.reading import Dataset
from resight.data.sheets import squash
from resight.data.table import column_named
from resight.features.columns import cell_of
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.verifier import Verifier
from resight.vision.sides import INFERRED_SIDE, given_viewpoint, has_inferred_side

#: The columns that keep the values from an annotation's first table.
FIXED_COLUMNS = ("image_id", "path", "mask", "bbox", "added_from")
#: The columns that the verifier reads although they are no part of a search key.
SCORED_COLUMNS = ("time", "latitude", "longitude", "quality")


def read_rows(dataset: Dataset, same: Sequence[str], source: str) -> list[Entry]:
    """An entry with no id for each row of a dataset, which came from the file or folder named `source`.

    The rows that are set aside come last, with the cell `set_aside`. `same` has the columns in which a row's
    candidates must agree with it.
    """
    rows = _entries_of(dataset, same, source)
    if len(dataset.set_aside):
        rows += _entries_of(replace(dataset, table=dataset.set_aside), same, source)
    _require_one_name_per_annotation(rows)
    return rows


def _entries_of(dataset: Dataset, same: Sequence[str], source: str) -> list[Entry]:
    table = dataset.table
    if "added_from" not in map(str.casefold, table.columns):
        folders = table.get("folder", [""] * len(table))
        table = table.assign(added_from=[f"{source}/{folder}".rstrip("/") for folder in folders])
    same_columns = tuple(sorted({column_named(column, table.columns) for column in same}))
    rows = []
    for annotation, record in zip(dataset.annotations.values(), table.map(as_text).to_dict("records"), strict=True):
        cells = {column: cell for column, cell in record.items() if cell}
        rows.append(Entry(0, 0, annotation.photo, annotation.mask, cells, same_columns))
    return rows


def store_rows(
    catalogue: CatalogueStore,
    rows: Sequence[Entry],
    verifier: Verifier | None,
    by: str,
    deployments: Sequence[Deployment] = (),
) -> list[str]:
    """Save the rows of a table, signed `by`, with all that they state and the deployments. Returns notes for the user.

    It is one transaction, which also adopts `verifier` if there is one. The caller holds the catalogue's lock.
    """
    rows = _with_own_copies(catalogue, rows)
    rows = with_only_edits(catalogue.state(), rows)
    with catalogue.transaction(by) as transaction:
        if verifier:
            adopt_within(transaction, catalogue, verifier)
        transaction.put_entries(_with_substitute_photos(transaction.state, rows, catalogue.cache))

        changed = _changed_entries(transaction.state, without_reasons(rows), transaction.id)
        if outdated := _with_outdated_scores(catalogue, transaction.state, changed):
            transaction.replace_results(_results_without(transaction.state, outdated))
        transaction.put_entries(changed)
        transaction.append(stated_set_aside(transaction.state, rows))
        transaction.append(stated_deployments(transaction.state, deployments))

        changed_ids = {entry.id for entry in changed}
        notes = notes_on(transaction.state, changed_ids)
        transaction.append(stated_names(transaction.state, changed_ids) + stated_links(transaction.state, changed_ids))
        link_automatically(transaction)  # new names and encounters may settle what was already scored
    return notes


def _require_one_name_per_annotation(rows: Sequence[Entry]) -> None:
    first_named: dict[str, Entry] = {}
    for row in rows:
        if "identity" not in row.cells:
            continue
        first = first_named.setdefault(row.key, row)
        if first.cells["identity"] != row.cells["identity"]:
            both = " and ".join(f"{named.image_id!r} ({named.cells['identity']})" for named in (first, row))
            raise InputError(f"{both} are the same photo and box, under two names. Correct one.")


def _with_own_copies(catalogue: CatalogueStore, rows: Sequence[Entry]) -> list[Entry]:
    """The rows, with files inside the catalogue. This restores the lost files that are among them."""
    state = catalogue.state()
    copied = []
    for row in rows:
        known = stored_entry(state, row)
        photo = known.photo if known else None  # it may be another file with the same pixels
        if photo is None or photo == row.photo or is_lost(photo, catalogue.cache):
            photo = catalogue.keep_photo(row.photo)
        mask = catalogue.keep_photo(row.mask) if row.mask else None
        copied.append(replace(row, photo=photo, mask=mask))
    return copied


def _with_substitute_photos(state: State, rows: Sequence[Entry], cache: Cache) -> list[Entry]:
    """The entries whose photo is lost and for which a row has another file with the same pixels, with that file."""
    offered = {row.photo.picture: row.photo for row in rows}
    mended = []
    for picture, substitute in offered.items():
        for entry in (state.added[each - 1] for each in state.ids_with(picture_of, picture)):
            if substitute != entry.photo and is_lost(entry.photo, cache):
                mended.append(replace(entry, photo=substitute))
    return mended


def _changed_entries(state: State, rows: Sequence[Entry], transaction: int) -> list[Entry]:
    """The new entries, with their ids, and the known ones that a row updates."""
    next_id = len(state.added) + 1
    changed = []
    for row in _without_repeats(_with_known_headers(state, rows)):
        known = stored_entry(state, row)
        if known is None:
            changed.append(replace(row, id=next_id, transaction=transaction))
            next_id += 1
        elif (updated := _updated_entry(known, row)) != known:
            changed.append(updated)
    return changed


def _with_known_headers(state: State, rows: Sequence[Entry]) -> list[Entry]:
    """The rows, with each header spelt as earlier tables spelt it: `sex` becomes `Sex`, say."""
    known = {squash(column): column for columns in sorted(state.index(_columns_of_one)) for column in columns}
    headers = {column: known.get(squash(column), column) for column in _columns_of(rows)}
    respelt = []
    for row in rows:
        cells = {headers[column]: cell for column, cell in row.cells.items()}
        same = tuple(sorted(headers.get(column, column) for column in row.same))
        respelt.append(replace(row, cells=cells, same=same))
    return respelt


def _columns_of_one(entry: Entry) -> tuple[str, ...]:
    return tuple(entry.cells)


def _columns_of(entries: Sequence[Entry]) -> set[str]:
    return set[str]().union(*(entry.cells for entry in entries))


def _without_repeats(rows: Sequence[Entry]) -> list[Entry]:
    """One row for each annotation: its first, with empty cells filled from the later ones."""
    by_key: dict[str, Entry] = {}
    for row in rows:
        first = by_key.setdefault(row.key, row)
        if first is not row:
            by_key[row.key] = replace(first, cells={**row.cells, **first.cells})
    return list(by_key.values())


def _updated_entry(entry: Entry, row: Entry) -> Entry:
    """The entry with what a later row says.

    A value from EXIF or an inferred side only fills a gap, so that it undoes no correction.
    """
    from_exif = _exif_cells(row.photo)
    offered = {column: cell for column, cell in row.cells.items() if column not in FIXED_COLUMNS}
    if has_inferred_side(row.annotation) and "viewpoint" in entry.cells:
        offered = {column: cell for column, cell in offered.items() if column not in ("viewpoint", INFERRED_SIDE)}
    typed = {column: cell for column, cell in offered.items() if cell != from_exif.get(column)}
    cells = {**offered, **entry.cells, **typed}
    if given_viewpoint(row.annotation):
        cells.pop(INFERRED_SIDE, None)
    return replace(entry, cells=cells, mask=row.mask or entry.mask, same=row.same or entry.same)


def _exif_cells(photo: Photo) -> Mapping[str, str]:
    """The cells that reading a table fills in from the photo, where the table has none."""
    latitude, longitude = photo.place or (None, None)
    return {"time": as_text(photo.time), "latitude": as_text(latitude), "longitude": as_text(longitude)}


def _with_outdated_scores(catalogue: CatalogueStore, state: State, changed: Sequence[Entry]) -> set[int]:
    """The ids of the changed entries whose stored scores came from other metadata that the model reads."""
    updated = [entry for entry in changed if entry.id in state.entries]
    if not updated:
        return set()
    own_headers = [header for header, _ in catalogue.own_columns(state.model).columns]

    def scored_cells(entry: Entry) -> list[str | None]:
        return [*map(entry.cells.get, SCORED_COLUMNS), *(cell_of(entry.annotation, header) for header in own_headers)]

    return {entry.id for entry in updated if scored_cells(entry) != scored_cells(state.entries[entry.id])}


def _results_without(state: State, outdated_ids: Collection[int]) -> SearchResults:
    """The stored results, without every search that scored one of these annotations, so that it runs again.

    Results under keys that no annotation has now go too, since an undo could bring their scores back.
    """
    outdated = {state.entries[annotation_id].search_key for annotation_id in outdated_ids}
    current = {entry.search_key for entry in state.entries.values()} - outdated
    unaffected = current - {score.query for score in state.scores if score.candidate in outdated}
    return SearchResults(
        searches=[search for search in sorted(state.searches.values()) if search.query in unaffected],
        scores=[score for score in state.scores if score.query in unaffected and score.candidate in current],
    )
