"""What is probably wrong with a table whose rows are each sound."""

import logging
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.faults import some
from resight.data.places import great_circle_km
from resight.data.sheets import squash
from resight.data.suspicions import lists_of_names, stray_dates
from resight.data.times import posix_seconds
from resight.runtime.cache import Cache
from resight.vision.preparation import suited_pose

FASTEST, GPS_ERROR = 100, 2  # km/h, km
FRAMES = np.array([4 / 3, 3 / 2, 16 / 9])  # cameras' proportions


def table_warnings(table: pd.DataFrame, annotations: Mapping[str, Annotation], cache: Cache) -> list[str]:
    """A sentence for each kind of doubt, with its first cases. A row whose photo is lost has no `path`."""
    shown = table[table["path"].notna()]
    photographed = [annotations[name] for name in shown["image_id"]]
    pictures = [each.photo.picture for each in photographed]
    rows = table.join(pd.DataFrame({"_picture": pictures, "_box": [each.box for each in photographed]}, shown.index))
    named = rows[rows["identity"].notna()]
    named = named.assign(spelling=named["identity"].map(squash), kind=named["species"].map(squash, na_action="ignore"))
    zoned = rows["time"].dropna().map(lambda time: time.tzinfo is not None)
    found: dict[str, Iterable[object]] = {
        "photo(s) are there under several file names, and count as one in training and in a catalogue": _clashes(
            rows, ["_picture"], "path", "image_id"
        ),
        "animal(s) in a photo have several names": _clashes(named, ["_picture", "_box"], "identity"),
        "animal(s) are in two boxes of one photo": _clashes(named, ["_picture", "identity"], "_box", "image_id"),
        "name(s) are spelt in several ways, each of which counts as another animal": _clashes(
            named, ["spelling"], "identity"
        ),
        "name(s) seem to list several animals, but count as one more animal; give each animal a row of its own": (
            lists_of_names(named["identity"])
        ),
        "photo(s) are dated in the future or years from the rest; check the camera's clock": stray_dates(table),
        "animal(s) are of several species": _clashes(named, ["identity"], "kind", "identity"),
        "animal(s) are in two distant places at once": _too_fast(named),
        "time(s) have no zone, though others do, and count as UTC": rows["image_id"][zoned.index[~zoned & zoned.any()]],
        "photo(s) have no box and look like whole scenes; unless the animal fills them, give boxes (--boxes)": _scenes(
            dict(annotations), cache
        ),
    }
    listed = {doubt: list(cases) for doubt, cases in found.items()}
    return [f"{len(cases):,} {doubt}: {some(cases)}." for doubt, cases in listed.items() if cases]


def log_table_warnings(table: pd.DataFrame, annotations: Mapping[str, Annotation], cache: Cache) -> list[str]:
    """Log the doubts as warnings, and return them."""
    found = table_warnings(table, annotations, cache)
    for doubt in found:
        logging.getLogger("resight").warning("Warning: %s", doubt)
    return found


def _clashes(rows: pd.DataFrame, same: list[str], differing: str, shown: str = "") -> list[str]:
    """The groups of rows that agree in some columns and differ in another."""
    clashing = rows[rows.groupby(same)[differing].transform("nunique") > 1]
    return [" / ".join(group.unique()[:4]) for _, group in clashing.groupby(same, sort=False)[shown or differing]]


def _too_fast(named: pd.DataFrame) -> Iterable[str]:
    seen = named.dropna(subset=["time", "latitude"])
    seen = seen.assign(hours=[posix_seconds(time) / 3600 for time in seen["time"]]).sort_values(["identity", "hours"])
    steps, cases = list(seen[["identity", "image_id", "time", "hours", "latitude", "longitude"]].itertuples(False)), {}
    for a, b in pairwise(steps):
        dates_only = any(each.time.hour == each.time.minute == 0 for each in (a, b))
        km = great_circle_km(a[4:], b[4:])
        if a.identity == b.identity and km > GPS_ERROR + FASTEST * (b.hours - a.hours + 24 * dates_only):
            cases[a.identity] = f"{a.identity}: {a.image_id} / {b.image_id}, {km:,.0f} km apart"
    return cases.values()


def _scenes(annotations: dict[str, Annotation], cache: Cache) -> list[str]:
    """Crops come in all shapes, and a plain backdrop needs no box."""
    bare = {name: each for name, each in annotations.items() if not (each.bbox or each.mask or each.spine)}
    sides = {name: sorted(each.box[2:]) for name, each in bare.items()}
    frames = [
        name for name, (short, long) in sides.items() if long >= 640 and abs(long / short / FRAMES - 1).min() < 0.02
    ]
    usual = 2 * len(frames) > len(bare)
    return frames if usual and suited_pose([bare[name] for name in frames], cache) == "box" else []
