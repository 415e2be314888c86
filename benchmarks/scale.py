"""Search in synthetic catalogues of 1,250 and 12,500 photos: time, memory, and agreement with exact search."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table, resight

import resight as library
from resight.data.herd.animal import SPECIES
from resight.data.herd.scene import Shot, photograph
from resight.data.table import annotations_of
from resight.retrieval.index import open_index
from resight.retrieval.lnbnn import SHORTLIST, rank_all
from resight.runtime.cache import Cache
from resight.runtime.workers import run_all
from resight.vision.description import Extractor

SIZES = (1_250, 12_500)
QUERIES = 100
SEED = 1  # the demo's herd has 0


def draw(folder: Path, shot: Shot) -> dict[str, object]:
    path = folder / f"{shot.animal}-{shot.encounter}.jpg"
    if not path.exists():
        photo = photograph(shot)
        path.with_suffix(".box").write_text(str(photo["box"].tolist()))
        path.write_bytes(photo["jpeg"].tobytes())
    return {"path": path, "bbox": path.with_suffix(".box").read_text(), "identity": shot.animal}


def herd_table(folder: Path, animals: int, encounter: int) -> Path:
    """One photo of each animal's left side."""
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    shots = [Shot(SEED, SPECIES[animal % 2], animal, "left", encounter, 0) for animal in range(animals)]
    table = folder / f"{animals}-{encounter}.csv"
    pd.DataFrame(run_all(partial(draw, folder / "photos"), shots, "Drawing")).to_csv(table, index=False)
    return table


def rank_one(table: Path, queries: Path, cache: Cache) -> dict[str, np.ndarray]:
    """The animal at rank 1 for each query, through the index's table and by scanning every descriptor."""
    stored, asked = (annotations_of(library.read_annotations(each)) for each in (table, queries))
    index, best = open_index(stored, Extractor(), cache, str(table)), {}
    for name, used in (("index", index), ("exact", replace(index, table=None))):
        places, everything = index.positions_of(stored), np.ones(len(stored), bool)
        found = pd.DataFrame(
            rank_all(asked, used, places, lambda _, rows=everything: rows, Extractor(), cache, SHORTLIST)
        )
        best[name] = found.sort_values(["score", "unverified"]).groupby("query")["candidate"].last().to_numpy()
    return best


def catalogues(work: Path) -> None:
    """Each command starts a new process. The queries are later photos of the first animals."""
    folder, rows = work / "scale", []
    first, queries = herd_table(folder, 1, 2), herd_table(folder, QUERIES, 1)
    for size in SIZES:
        table, cache = herd_table(folder, size, 0), folder / f"cache-{size}"
        shutil.rmtree(cache, ignore_errors=True)
        search = partial(
            resight, "search", "--in", table, "--matcher", "lnbnn", "-o", "found.csv", folder=folder, cache=cache
        )
        indexing, opening, asking = search(first), search(first), search(queries)
        best, truth = rank_one(table, queries, Cache(cache)), np.arange(QUERIES)
        rows.append(
            {
                "Photos": size,
                "Indexing, CPU s": round(indexing.cpu_seconds),
                "One query, CPU s": round(opening.cpu_seconds, 1),
                f"{QUERIES} queries, CPU s": round(asking.cpu_seconds, 1),
                "Each further query, ms": round((asking.cpu_seconds - opening.cpu_seconds) / (QUERIES - 1) * 1000),
                "Searching, GiB": round(asking.peak_gib, 1),
                "Indexing, GiB": round(indexing.peak_gib, 1),
                "Exact rank-1 matches": (best["exact"] == truth).sum(),
                "Also by the index": ((best["exact"] == truth) & (best["index"] == truth)).sum(),
            }
        )
    print_table([*rows, {name: f"× {rows[1][name] / rows[0][name]:.2f}" for name in rows[0]}])
