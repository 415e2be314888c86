"""Search in synthetic catalogues of 1,250 and 12,500 photos: time, memory, and agreement with exact search.

real_photos.py runs it, as the part `catalogues`.
"""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table, resight

from resight.data.annotation import Annotation
from resight.data.herd.animal import SPECIES
from resight.data.herd.scene import Shot, photograph
from resight.data.reading import read_data
from resight.retrieval.index import Index, open_index
from resight.retrieval.lnbnn import SHORTLIST, rank_all
from resight.runtime.cache import Cache
from resight.runtime.workers import run_all
from resight.vision.description import Extractor

#: Ten times apart, so that the ratios show how each cost grows.
SIZES = (1_250, 12_500)
#: Query k is a later photo of animal k.
QUERIES = 100
#: Not that of the demo's herd, which is 0.
SEED = 1


def catalogues(work: Path) -> None:
    """Print a row for each size of catalogue, and a last one with the ratios between them."""
    small, large = (benchmark_catalogue(work / "scale", size) for size in SIZES)
    ratios = {column: f"× {large[column] / small[column]:.2f}" for column in small}
    print_table([small, large, ratios])


def benchmark_catalogue(folder: Path, size: int) -> dict[str, float]:
    """Return the figures for a catalogue of so many animals, from an empty cache. Each search is a new process."""
    one_query = herd_table(folder, animals=1, encounter=2)
    queries = herd_table(folder, animals=QUERIES, encounter=1)
    catalogue = herd_table(folder, animals=size, encounter=0)
    cache = folder / f"cache-{size}"
    shutil.rmtree(cache, ignore_errors=True)

    options = "--in", catalogue, "--matcher", "lnbnn", "-o", "found.csv"
    search = partial(resight, "search", *options, folder=folder, cache=cache)
    indexing = search(one_query)
    single = search(one_query)
    many = search(queries)
    right_exactly, right_approximately = correct_at_rank_one(catalogue, queries, Cache(cache))
    return {
        "Photos": size,
        "Indexing, CPU s": round(indexing.cpu_seconds),
        "One query, CPU s": round(single.cpu_seconds, 1),
        f"{QUERIES} queries, CPU s": round(many.cpu_seconds, 1),
        "Each further query, ms": round((many.cpu_seconds - single.cpu_seconds) / (QUERIES - 1) * 1000),
        "Searching, GiB": round(many.peak_gib, 1),
        "Indexing, GiB": round(indexing.peak_gib, 1),
        "Exact rank-1 matches": right_exactly.sum(),
        "Also by the index": (right_exactly & right_approximately).sum(),
    }


def herd_table(folder: Path, animals: int, encounter: int) -> Path:
    """Write a table with one photo of each animal's left side, and return its path."""
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    shots = [Shot(SEED, SPECIES[animal % 2], animal, "left", encounter, 0) for animal in range(animals)]
    rows = run_all(partial(draw_photo, folder / "photos"), shots, "Drawing")
    table = folder / f"{animals}-{encounter}.csv"
    pd.DataFrame(rows).to_csv(table, index=False)
    return table


def draw_photo(folder: Path, shot: Shot) -> dict[str, object]:
    """Draw a photo unless an earlier run has, and return its row of the table."""
    path = folder / f"{shot.animal}-{shot.encounter}.jpg"
    box_file = path.with_suffix(".box")
    if not path.exists():
        photo = photograph(shot)
        box_file.write_text(str(photo["box"].tolist()))
        path.write_bytes(photo["jpeg"].tobytes())
    return {"path": path, "bbox": box_file.read_text(), "identity": shot.animal}


def correct_at_rank_one(catalogue: Path, queries: Path, cache: Cache) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each query finds its animal first: by scanning every descriptor, and by the inverted index."""
    stored = annotations_in(catalogue)
    asked = annotations_in(queries)
    index = open_index(stored, Extractor(), cache, str(catalogue))
    everything = np.ones(len(stored), bool)

    def is_correct(searched: Index) -> np.ndarray:
        positions = searched.positions_of(stored)
        ranking = pd.DataFrame(
            rank_all(asked, searched, positions, lambda _: everything, Extractor(), cache, SHORTLIST)
        )
        best = ranking.sort_values(["score", "unverified"]).groupby("query")["candidate"].last()
        return best.to_numpy() == np.arange(QUERIES)

    return is_correct(replace(index, inverted=None)), is_correct(index)


def annotations_in(table: Path) -> list[Annotation]:
    """Return the annotation of each row."""
    return list(read_data(table).report_or_raise().annotations.values())
