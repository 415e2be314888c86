"""A catalogue as an annotation table, so that training and capture histories read it as they read a user's file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import pandas as pd
from PIL import Image

from resight.catalogue.animal import Origin
from resight.catalogue.deployments import deployments_of
from resight.catalogue.events import EventKind
from resight.catalogue.image_ids import image_ids
from resight.catalogue.labels import confirmed_answers, confirmed_identities
from resight.catalogue.lost_photos import lost_entries, lost_note
from resight.catalogue.reading import catalogue_at
from resight.catalogue.state import State
from resight.catalogue.traits import entered_traits
from resight.data.deployments import deployment_table
from resight.data.pairs import COLUMNS as PAIR_COLUMNS
from resight.data.photos import Photo
from resight.data.reading import Data, Dataset, Options
from resight.data.set_aside import SET_ASIDE
from resight.data.sheets import squash, write_sheet
from resight.data.table import COLUMNS
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.vision.reading import read_dataset


def read_labelled(data: Data, **options: Unpack[Options]) -> Dataset:
    """The dataset in a user's files or in a catalogue. Of a catalogue's labels, it has only what people confirmed."""
    catalogue = catalogue_at(data)
    if catalogue is None:
        return read_dataset(data, **options)
    state = catalogue.state()
    identities, anonymous = confirmed_identities(state)
    dataset = as_dataset(state, identities, needs_pixels=True, **options)
    reviews = _reviewed_pairs(state, identities)
    both_selected = reviews[["a", "b"]].isin(set(dataset.table["image_id"])).all(axis=1)
    return replace(dataset, reviews=reviews[both_selected], anonymous=anonymous, unreviewed=len(state.unplaced))


def individuals_of(state: State, prefix: str = "") -> dict[int, str]:
    """The name of each active annotation's individual. A name that the catalogue generated gets the prefix."""
    names: dict[int, str] = {}
    for animal in state.animals:
        if animal.names:
            name = min(animal.names)
            names |= dict.fromkeys(animal.entries, prefix + name.text if name.origin == Origin.GENERATED else name.text)
    return names


def as_dataset(
    state: State,
    identities: Mapping[int, str],
    excluded: bool = False,
    needs_pixels: bool = False,
    **options: Unpack[Options],
) -> Dataset:
    """The active annotations, and the `excluded` ones if asked, as a dataset with these `identities`.

    With the excluded ones comes what was set aside, as the dataset's `set_aside`. The deployments are those of the
    option `stations` if that gives any, and otherwise the catalogue's own.

    The table is written out and read back, so that every reading option works as it does on a user's table.

    A note names the annotations whose photo or mask is lost. They are left out if the caller `needs_pixels`. Otherwise
    their sightings count, and their `path` is None.
    """
    entries = state.entries if excluded else state.active
    if not entries:
        raise InputError("The catalogue has no photos.")
    rows = _table_rows(state, identities)
    lost = lost_entries(entries.values(), Cache.default())
    with TemporaryDirectory() as folder:
        for entry in lost:
            rows[entry.id] |= {"path": str(_blank_picture(entry.photo, Path(folder))), "mask": ""}
        path = Path(folder, "catalogue.csv")
        _write_rows([rows[annotation_id] for annotation_id in entries], path)
        dataset = read_dataset(path, **options)
    if dataset.deployments.empty:
        dataset = replace(dataset, deployments=deployment_table(deployments_of(state)))
    if not lost:
        return dataset

    lost_ids = {rows[entry.id]["image_id"] for entry in lost}
    table = _without_paths(dataset.table, lost_ids)
    if needs_pixels:
        table = table[table["path"].notna()].reset_index(drop=True)
    set_aside = _without_paths(dataset.set_aside, lost_ids)
    note = lost_note(lost, "They are left out." if needs_pixels else "Their sightings still count.")
    return replace(dataset, table=table, set_aside=set_aside, notes=[*dataset.notes, note])


def with_station_prefix(dataset: Dataset, prefix: str) -> Dataset:
    """The dataset with the prefix before the name of every station."""

    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        stations = [station and prefix + station for station in table.get("station", ())]
        return table.assign(station=pd.Series(stations, table.index, object)) if stations else table

    parts = {part: renamed(getattr(dataset, part)) for part in ("table", "set_aside", "deployments")}
    return replace(dataset, **parts)


def _without_paths(table: pd.DataFrame, lost_ids: set[str]) -> pd.DataFrame:
    """The table, with None as the path of these image ids."""
    table = table.copy()
    table.loc[table["image_id"].isin(lost_ids), "path"] = None
    return table


def _reviewed_pairs(state: State, identities: dict[int, str]) -> pd.DataFrame:
    """People's answers, as the rows of a pair file."""
    ids = image_ids(state)
    rows: list[tuple[str, str, str | None, bool | None]] = []
    for answer in confirmed_answers(state, identities):
        if answer.kind == EventKind.PHOTOBOMB:
            rows.append((ids[answer.a], ids[answer.b], None, True))
        else:
            rows.append((ids[answer.a], ids[answer.b], answer.kind.value, None))
    return pd.DataFrame(rows, columns=PAIR_COLUMNS, dtype=object)


def _table_rows(state: State, identities: Mapping[int, str]) -> dict[int, dict[str, str]]:
    """Each annotation's cells by its id, with its present box and the catalogue's own files."""
    ids = image_ids(state)
    reused_names = _reused_encounter_names(state)
    headers = {squash(column): column for column in {column for entry in state.added for column in entry.cells}}
    rows = {}
    for entry in state.entries.values():
        row = {column: cell for column, cell in entry.present_cells.items() if squash(column) != "station"}
        row |= {
            headers.get(trait, trait): value for trait, value in entered_traits(state, state.graph[entry.id]).items()
        }
        row["station"] = entry.station or ""
        row["image_id"] = ids[entry.id]
        row["identity"] = identities.get(entry.id, "")
        row["path"] = str(entry.photo.source)
        row["mask"] = str(entry.mask.source) if entry.mask else ""
        if row.get("encounter") in reused_names:
            row["encounter"] += f" ({state.graph[entry.id].encounters.find(entry.id)})"
        if entry.id in state.set_aside:
            row[SET_ASIDE] = state.set_aside[entry.id]
        if entry.redrawn:
            row |= {"bbox": str(list(entry.redrawn)), "theta": "", "spine": ""}
        rows[entry.id] = row
    return rows


def _reused_encounter_names(state: State) -> set[str]:
    """The names that stand for more than one encounter."""
    encounters = {
        (entry.cells["encounter"], state.graph[entry.id].encounters.find(entry.id))
        for entry in state.added
        if "encounter" in entry.cells
    }
    uses = Counter(name for name, _ in encounters)
    return {name for name, count in uses.items() if count > 1}


def _write_rows(rows: list[dict[str, str]], path: Path) -> None:
    """Write a table with all of the standard columns, and then the rows' others."""
    columns = dict.fromkeys(COLUMNS)
    for row in rows:
        columns.update(dict.fromkeys(row))
    write_sheet(pd.DataFrame(rows, columns=list(columns)), path)


def _blank_picture(photo: Photo, folder: Path) -> Path:
    """The path of a blank picture of a lost photo's size, so that its row and box are read like the others."""
    path = folder / f"{photo.width}x{photo.height}.png"
    if not path.exists():
        Image.new("1", (photo.width, photo.height)).save(path)
    return path
