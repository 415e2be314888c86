"""The herd as a user would hold it: a folder with photos, an annotation table and a pair file.

`write_herd` is the first step of the training journey when no data is given. From there on, the herd is read like
anybody's table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import pandas as pd

from resight.data.herd.animal import SPECIES
from resight.data.herd.folder import Files, write_drawn_files
from resight.data.herd.scene import Shot, photograph
from resight.data.herd.sightings import Herd, Sighting, plan_sightings, review_pairs
from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all

__all__ = ["Herd", "draw_herd", "write_herd"]

#: A part of each cached photo's key. Raise it whenever a `Shot` comes to give other pixels.
DRAWING_VERSION = 1
TABLE = "annotations.csv"
PAIRS = "pairs.csv"
#: A herd's table does not state its seed, so seeds are tried in turn. People type small ones, and trying this many
#: takes seconds.
MAX_SEED_SOUGHT = 10_000


def write_herd(herd: Herd, folder: Path, cache: Cache) -> tuple[Path, Path]:
    """Write the herd under `folder`, and return the paths of its annotation table and pair file.

    Beside them go three cropped photos of animals outside the herd: `a.jpg` and `b.jpg` of one, `c.jpg` of another.
    An earlier herd is replaced. Any other file that is in the way raises `InputError`, and nothing is written.
    """

    def redraw_earlier() -> Files:
        earlier = _herd_of_table(folder / TABLE, likely_seed=herd.seed)
        return {} if earlier is None else draw_herd(earlier, cache)

    advice = (
        "To train on your own photos, name their table: `resight train TABLE`. "
        f"To run the demo, rename {folder} or work in another folder."
    )
    write_drawn_files(draw_herd(herd, cache), folder, advice, redraw_earlier)
    return folder / TABLE, folder / PAIRS


def draw_herd(herd: Herd, cache: Cache) -> Files:
    """Return the contents of the herd's photos, table and pair file, by their paths within its folder.

    A folder with no manifest is recognised by these very bytes, so they must stay what earlier releases wrote.
    """
    sightings = {f"{number:04d}": sighting for number, sighting in enumerate(plan_sightings(herd))}
    shots = {_photo_path(image_id): sighting.shot for image_id, sighting in sightings.items()}
    shots |= _example_shots(herd)

    drawn = run_all(partial(_cached_photograph, cache), list(shots.values()), "Drawing the herd")
    photos = dict(zip(shots, drawn, strict=True))

    files = {path: photo["jpeg"].tobytes() for path, photo in photos.items()}
    files[TABLE] = _as_csv(_annotation_table(sightings, photos))
    files[PAIRS] = _as_csv(review_pairs(sightings, herd.seed))
    return files


def _photo_path(image_id: str) -> str:
    return f"photos/{image_id}.jpg"


def _example_shots(herd: Herd) -> dict[str, Shot]:
    """Three portraits to try `verify` on, by file name. Their animals are not in the table, so no model knows them."""
    first = Shot(herd.seed, SPECIES[0], animal=herd.animals, side="left", encounter=0, frame=0, portrait=True)
    return {
        "a.jpg": first,
        "b.jpg": replace(first, encounter=1),
        "c.jpg": replace(first, animal=herd.animals + 1),
    }


def _cached_photograph(cache: Cache, shot: Shot) -> Arrays:
    return cache.fetch("herd photos", digest(DRAWING_VERSION, shot), lambda: photograph(shot))


def _annotation_table(sightings: Mapping[str, Sighting], photos: Mapping[str, Arrays]) -> pd.DataFrame:
    """One row per sighting. `sightings` are keyed by image id, and `photos` by path."""
    rows = []
    for image_id, sighting in sightings.items():
        path = _photo_path(image_id)
        box = photos[path]["box"].tolist()
        rows.append({"image_id": image_id, "path": path, **asdict(sighting.labels), "bbox": str(box)})
    table = pd.DataFrame(rows, dtype=object)
    table["quality"] = pd.to_numeric(table["quality"])  # with gaps in the column, 3 is then spelled 3.0
    return table


def _as_csv(table: pd.DataFrame) -> bytes:
    return table.to_csv(index=False, lineterminator="\r\n").encode()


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
    rows = table[["encounter", "viewpoint", "time"]].to_numpy().tolist()

    for seed in (likely_seed, *range(MAX_SEED_SOUGHT)):
        first_encounter = Herd(animals=1, encounters=1, seed=seed)  # quick to plan, and rules out nearly every seed
        herd = Herd(animals, encounters, seed)
        if _starts_with_sightings(rows, first_encounter) and _starts_with_sightings(rows, herd):
            return herd
    return None


def _starts_with_sightings(rows: Sequence[list[str]], herd: Herd) -> bool:
    """Whether rows of encounter, viewpoint and time begin with those of the herd."""
    planned = [sighting.labels for sighting in plan_sightings(herd)]
    expected = [[labels.encounter, labels.viewpoint or "", str(labels.time or "")] for labels in planned]
    return expected == rows[: len(expected)]
