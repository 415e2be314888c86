"""A catalogue as an annotation table: with what people know, to train on, or with all its individuals."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import pandas as pd
from PIL import Image

from resight.catalogue.individuals import Animal
from resight.catalogue.losses import lost_entries, lost_note
from resight.catalogue.records import ANSWERS, MODEL, PERSON
from resight.catalogue.state import State
from resight.catalogue.store import Catalogue, is_catalogue
from resight.data.pairs import COLUMNS as PAIR_COLUMNS
from resight.data.photos import Photo
from resight.data.reading import Dataset, File, Options, read_data
from resight.data.sheets import write_sheet
from resight.data.table import COLUMNS
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.runtime.union_find import UnionFind

ENOUGH, FEWEST = 25, 8  # resighted animals: to retrain on, and to do so when there is nothing more to ask
GROWTH = 1.5  # of those, since the model was trained


def read_labelled(data: File, **options: Unpack[Options]) -> Dataset:
    """A user's files or, of a catalogue, only what people said: never the model's own decisions."""
    if not is_catalogue(Path(data)):
        return read_data(data, **options)
    state = Catalogue(Path(data)).state()
    identities, anonymous = confirmed(state)
    ids, dataset = image_ids(state), as_dataset(state, identities, needs_pixels=True, **options)
    answers = {}
    for each in (each for each in state.decisions if each.source == PERSON and each.kind in ANSWERS):
        a, b = identities.get(each.a), identities.get(each.b)
        overruled = each.kind == ("negative" if a == b else "positive")
        if a and b and not overruled:
            label, photobomb = (None, True) if each.kind == "photobomb" else (each.kind, None)
            answers[frozenset((each.a, each.b))] = ids[each.a], ids[each.b], label, photobomb
    reviews = pd.DataFrame(list(answers.values()), columns=PAIR_COLUMNS, dtype=object)
    reviews = reviews[reviews[["a", "b"]].isin(set(dataset.table["image_id"])).all(axis=1)]
    return replace(dataset, reviews=reviews, anonymous=anonymous, unreviewed=len(state.unplaced))


def confirmed(state: State) -> tuple[dict[int, str], frozenset[str]]:
    """An identity for each annotation that people placed; and those identities that may be another's too.

    An animal here is what people's answers, names and encounters join. It differs from the others if it has a given
    name, or if a person marked it new.
    """
    individuals, sets, marked, placed = state.individuals, UnionFind[int | str](), [], set()
    for each in (each for each in state.decisions if each.source != MODEL):
        placed |= {each.a, each.b} if each.kind in ANSWERS else set()
        if each.kind == "positive" and individuals[each.a] is individuals[each.b]:
            sets.join(each.a, each.b)
        if each.kind in ("name", "new") and any(name == each.value for *_, name in individuals[each.a].names):
            sets.join(each.value, each.a)
            marked.append(each.a)
    members = sorted(state.active.keys() & {*placed, *marked})
    sizes = Counter(map(sets.find, members))
    # Where the model joined two marked animals, they are not known to differ. The larger keeps the name.
    heads: dict[Animal, int | str] = {
        individuals[k]: sets.find(k) for k in sorted(marked, key=lambda k: sizes[sets.find(k)])
    }
    names = {root: animal.name for animal, root in heads.items() if animal.name}
    unnamed = {root: f"unnamed {k}" for k in reversed(members) if (root := sets.find(k)) not in names}
    return {k: (names.get(root := sets.find(k)) or unnamed[root]) for k in members}, frozenset(unnamed.values())


def worth_retraining(state: State, questions: int) -> bool:
    """Whether people have confirmed many more resightings than the model has learned from."""
    sightings = {(identity, state.encounters.find(k)) for k, identity in confirmed(state)[0].items()}
    resighted = sum(count > 1 for count in Counter(identity for identity, _ in sightings).values())
    learned = state.model.linking.recaptured if state.model.linking else 0
    return resighted >= max(ENOUGH if questions else FEWEST, GROWTH * learned)


def image_ids(state: State) -> dict[int, str]:
    """As given, with the annotation's number where one recurs."""
    given = {k: each.cells["image_id"] for k, each in state.entries.items()}
    counts = Counter(given.values())
    return {k: name if counts[name] == 1 else f"{name} ({k})" for k, name in given.items()}


def as_dataset(
    state: State,
    identities: Mapping[int, str],
    excluded: bool = False,
    needs_pixels: bool = False,
    **options: Unpack[Options],
) -> Dataset:
    """It is written out and read back, so that every option works as it does on a table.

    A note names the annotations whose photo or mask is lost. They are left out if the caller `needs_pixels`. Otherwise
    their sightings count, and their `path` is None.
    """
    entries = state.entries if excluded else state.active
    if not entries:
        raise InputError("The catalogue has no photos.")
    rows = _rows(state, identities)
    lost = lost_entries(entries.values(), Cache.default())
    with TemporaryDirectory() as folder:
        for entry in lost:
            rows[entry.id] |= {"path": str(_stand_in(entry.photo, Path(folder))), "mask": ""}
        columns = dict.fromkeys([*COLUMNS, *(name for k in entries for name in rows[k])])
        path = Path(folder, "catalogue.csv")
        write_sheet(pd.DataFrame([rows[k] for k in entries], columns=list(columns)), path)
        dataset = read_data(path, **options)
    if not lost:
        return dataset

    table = dataset.table.copy()
    is_lost = table["image_id"].isin({rows[entry.id]["image_id"] for entry in lost})
    table.loc[is_lost, "path"] = None
    if needs_pixels:
        table = table[~is_lost].reset_index(drop=True)
    note = lost_note(lost, "They are left out." if needs_pixels else "Their sightings still count.")
    return replace(dataset, table=table, notes=[*dataset.notes, note])


def _rows(state: State, identities: Mapping[int, str]) -> dict[int, dict[str, str]]:
    """Each annotation's cells, with its present box and the catalogue's own files."""
    ids, rows = image_ids(state), {}
    named = {(e.cells["encounter"], state.encounters.find(e.id)) for e in state.added if "encounter" in e.cells}
    recurring = Counter[str | None](name for name, _ in named)
    for k, entry in state.entries.items():
        row = {**entry.cells, "image_id": ids[k], "identity": identities.get(k, "")}
        row |= {"path": str(entry.photo.source), "mask": (entry.mask and str(entry.mask.source)) or ""}
        if recurring[row.get("encounter")] > 1:
            row["encounter"] += f" ({state.encounters.find(k)})"
        rows[k] = row | ({"bbox": str(list(entry.redrawn)), "theta": "", "spine": ""} if entry.redrawn else {})
    return rows


def _stand_in(photo: Photo, folder: Path) -> Path:
    """A blank picture of the lost photo's size, so that its row and box are read like the others."""
    path = folder / f"{photo.width}x{photo.height}.png"
    if not path.exists():
        Image.new("1", (photo.width, photo.height)).save(path)
    return path
