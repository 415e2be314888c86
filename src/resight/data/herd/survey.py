"""A season of sightings of the herd, written as a user would hold it: photos, a table and a pair file."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from resight.data.herd.animal import SPECIES
from resight.data.herd.folder import Files, write_drawn_files
from resight.data.herd.scene import Shot, photograph
from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all

DRAWING_VERSION = 1  # keys the cached photos
TABLE = "annotations.csv"
PAIRS = "pairs.csv"
MAX_SEED_SOUGHT = 10_000  # a drawn table does not state its seed; people type small ones, and these take seconds to try


@dataclass(frozen=True)
class Herd:
    animals: int
    encounters: int  # per animal
    seed: int = 0


def write_herd(herd: Herd, folder: Path, cache: Cache) -> tuple[Path, Path]:
    """Write the herd under `folder`, and return the paths of its annotation table and pair file.

    Beside them go three cropped photos of animals outside the herd: `a.jpg` and `b.jpg` of one, `c.jpg` of another.
    An earlier herd is replaced. Any other file that is in the way raises `InputError`, and nothing is written.
    """

    def redraw_earlier() -> Files:
        earlier = _herd_of_table(folder / TABLE, likely_seed=herd.seed)
        return {} if earlier is None else draw_herd(earlier, cache)

    write_drawn_files(draw_herd(herd, cache), folder, redraw_earlier)
    return folder / TABLE, folder / PAIRS


def draw_herd(herd: Herd, cache: Cache) -> Files:
    """The contents of the herd's photos, table and pair file.

    A folder with no manifest is recognised by these very bytes, so they must stay what earlier releases wrote.
    """
    shots, rows = zip(*_sightings(herd), strict=True)
    stranger = Shot(herd.seed, SPECIES[0], herd.animals, "left", 0, 0, portrait=True)
    examples = {
        "a.jpg": stranger,
        "b.jpg": replace(stranger, encounter=1),
        "c.jpg": replace(stranger, animal=herd.animals + 1),
    }
    table = pd.DataFrame(rows, dtype=object)
    table["quality"] = pd.to_numeric(table["quality"])
    table.insert(0, "image_id", [f"{k:04d}" for k in range(len(table))])
    table.insert(1, "path", "photos/" + table["image_id"] + ".jpg")

    photos = run_all(partial(_photograph, cache), [*shots, *examples.values()], "Drawing the herd")
    paths = [*table["path"], *examples]
    files = {path: photo["jpeg"].tobytes() for path, photo in zip(paths, photos, strict=True)}
    table["bbox"] = [str(photo["box"].tolist()) for photo in photos[: len(shots)]]
    sided = set(table.loc[table["viewpoint"].notna(), "image_id"])
    pairs = _reviewed_pairs(dict(zip(table["image_id"], shots, strict=True)), sided, herd.seed)
    for name, sheet in {TABLE: table, PAIRS: pairs}.items():
        files[name] = sheet.to_csv(index=False, lineterminator="\r\n").encode()
    return files


def _herd_of_table(path: Path, likely_seed: int) -> Herd | None:
    """The herd whose sightings an annotation table lists, or None if it is some other file."""
    try:
        table = pd.read_csv(path, usecols=["identity", "encounter", "viewpoint", "time"], dtype=str, na_filter=False)
    except (OSError, ValueError):
        return None
    animals = table["identity"].nunique()
    if animals == 0 or table["encounter"].iloc[0] != "00-0":
        return None
    encounters = table["encounter"].nunique() // animals
    listed = table[["encounter", "viewpoint", "time"]].to_numpy().tolist()

    def begins_the_table(herd: Herd) -> bool:
        rows = [[row["encounter"], row["viewpoint"] or "", str(row["time"] or "")] for _, row in _sightings(herd)]
        return rows == listed[: len(rows)]

    for seed in (likely_seed, *range(MAX_SEED_SOUGHT)):
        first_sighting = Herd(animals=1, encounters=1, seed=seed)
        herd = Herd(animals, encounters, seed)
        if begins_the_table(first_sighting) and begins_the_table(herd):
            return herd
    return None


def _photograph(cache: Cache, shot: Shot) -> Arrays:
    return cache.fetch("herd photos", digest(DRAWING_VERSION, shot), lambda: photograph(shot))


def _sightings(herd: Herd) -> list[tuple[Shot, dict[str, Any]]]:
    """Animals go about in twos, each couple around its own home."""
    sightings = []
    for animal in range(herd.animals):
        rng, couple = np.random.default_rng([herd.seed, animal]), animal // 2
        species, home = SPECIES[couple % 2], np.random.default_rng([herd.seed, couple, 1]).normal([-1.4, 36.8], 0.03)
        for encounter in range(herd.encounters):
            side = "left" if rng.random() < 0.8 else "right"
            time = datetime(2024, 1, 1, 7) + timedelta(days=int(rng.integers(365)), minutes=int(rng.integers(600)))
            latitude, longitude = rng.normal(home, 0.04).round(5) if rng.random() < 0.7 else (None, None)
            dated, sided = rng.random() < 0.85, rng.random() < 0.9
            for frame in range(1 + (rng.random() < 0.4)):
                kind = rng.random()
                companion = animal ^ 1 if kind < 0.12 else None
                shot = Shot(herd.seed, species, animal, side, encounter, frame, companion, hidden=kind > 0.96)
                row = {
                    "identity": f"{species}-{animal:02d}",
                    "species": species,
                    "encounter": f"{animal:02d}-{encounter}",
                    "viewpoint": side if sided else None,
                    "quality": int(rng.integers(1, 3) if shot.hidden else rng.integers(2, 6))
                    if rng.random() < 0.5
                    else None,
                    "time": time + timedelta(seconds=20 * frame) if dated else None,
                    "latitude": latitude,
                    "longitude": longitude,
                }
                sightings.append((shot, row))
    return sightings


def _reviewed_pairs(shots: dict[str, Shot], sided: set[str], seed: int) -> pd.DataFrame:
    """What names and viewpoints cannot say: which pairs are photobombs, and which show too little to compare."""
    rng, rows = np.random.default_rng(seed), []
    for (a, one), (b, other) in combinations(shots.items(), 2):
        if one.species != other.species or (one.side != other.side and {a, b} <= sided):
            continue
        if one.hidden or other.hidden or one.side != other.side:
            if one.animal == other.animal or rng.random() < 0.1:  # nobody reviews every pair of strangers
                rows.append((a, b, "incomparable", False))
        elif one.companion == other.animal or other.companion == one.animal:
            rows.append((a, b, "negative", True))
    return pd.DataFrame(rows, columns=["a", "b", "label", "photobomb"])
