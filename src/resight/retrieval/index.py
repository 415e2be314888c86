"""The keypoints of many photos, in memory-mapped files, with a faiss table over them once there are many."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.features.matching.nearest import signed
from resight.retrieval import inverted
from resight.runtime.arrays import Indices
from resight.runtime.blob_store import BlobStore
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_each
from resight.vision.description import Extractor, describe

VERSION = 1
KEYPOINTS = 800  # of each description, the best
SEGMENT = 1000  # photos per file
EXACT_UP_TO = 64_000  # keypoints. Scanning so many takes about as long as a look-up in the table
FRAME = [("xy", "f4", 2), ("scale", "f4"), ("angle", "f4"), ("weight", "f4")]
Keypoints = NDArray[np.void]  # rows of a `descriptor` and its `FRAME`


@dataclass
class Index:
    places: dict[str, int] = field(default_factory=dict)  # in `photos`, by the annotation's key
    photos: list[Keypoints] = field(default_factory=list)
    table: inverted.Table | None = None

    def positions_of(self, annotations: Sequence[Annotation]) -> Indices:
        return np.array([self.places[annotation.key] for annotation in annotations])


def open_index(
    annotations: Sequence[Annotation], extractor: Extractor, cache: Cache, name: str, shelf: BlobStore | None = None
) -> Index:
    """The index of that name, once it has all these photos. It starts anew if it holds mostly others.

    It is kept in the cache, unless it has a `shelf` of its own.
    """
    shelf = shelf or BlobStore(cache.folder and cache.folder / "indexes", cache.max_bytes)
    name = digest(VERSION, extractor, name)
    wanted, stored = {annotation.key: annotation for annotation in annotations}, shelf.files(name)
    counts = json.loads(stored[0].read_bytes()) if stored else {}
    counts = counts if 2 * len(counts.keys() & wanted) >= len(counts) else {}
    segments: list[Path | None] = [*stored[1 : 1 - (-len(counts) // SEGMENT)]]
    index, sizes = Index({key: place for place, key in enumerate(counts)}), iter(counts.values())
    for segment in filter(None, segments):
        index.photos += _split(np.load(segment, mmap_mode="r"), list(islice(sizes, SEGMENT)))
    tables = stored[1 + len(segments) :] if counts else []
    index.table = inverted.Table.read(tables[0]) if tables and inverted.AVAILABLE else None

    new = [annotation for key, annotation in wanted.items() if key not in index.places]
    described = run_each(partial(_keypoints, extractor, cache), new, "Indexing photos", extractor.batch)
    index.places |= {annotation.key: place for place, annotation in enumerate(new, len(index.photos))}
    while len(index.photos) < len(index.places):
        start = len(index.photos) // SEGMENT * SEGMENT  # a last segment with room is written again
        photos = [*index.photos[start:], *islice(described, start + SEGMENT - len(index.photos))]
        rows = np.concatenate(photos)
        segments[start // SEGMENT :] = [path := shelf.put(partial(np.save, arr=rows))]
        index.photos[start:] = _split(np.load(path, mmap_mode="r") if path else rows, list(map(len, photos)))

    untabled = inverted.AVAILABLE and not index.table and sum(map(len, index.photos)) > EXACT_UP_TO
    if untabled:
        index.table = inverted.Table.train([photo["descriptor"] for photo in index.photos])
    if new or untabled:
        first = 0 if untabled else len(counts)
        if index.table:
            index.table.add([photo["descriptor"] for photo in index.photos[first:]], first)
        listing = json.dumps(dict(zip(index.places, map(len, index.photos), strict=True))).encode()
        table = [shelf.put(index.table.write)] if index.table else []
        shelf.commit(name, [shelf.put(lambda file: file.write(listing)), *segments, *table], stored)
    return index


def _split(rows: Keypoints, sizes: list[int]) -> list[Keypoints]:
    return np.split(np.asarray(rows), np.cumsum(sizes)[:-1])


def _keypoints(extractor: Extractor, cache: Cache, annotation: Annotation) -> Keypoints:
    found = describe(annotation, extractor, cache)
    rows = np.zeros(len(found.xy), [("descriptor", "i1", found.descriptors.shape[2]), *FRAME])
    rows["descriptor"], rows["angle"] = signed(found.descriptors[:, 0]), found.angles[:, 0]
    rows["xy"], rows["scale"], rows["weight"] = found.xy, found.scales, found.weights
    return rows[:KEYPOINTS]
