"""The keypoints of many annotations, stored so that LNBNN can search them and so that more can be added.

An index is stored as a list of files, in this order:

1. a JSON object with the number of keypoints of each annotation, by its key and in the order of their positions;
2. the segments: arrays of keypoints, which are memory-mapped and so cost little to open;
3. an inverted index of the descriptors, if there are many and faiss is installed.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.features.matching.nearest import signed
from resight.retrieval import inverted
from resight.retrieval.inverted import InvertedIndex
from resight.runtime.arrays import Indices
from resight.runtime.blob_store import BlobStore
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_each
from resight.vision.description import Extractor, describe

#: Part of every index's name. Raise it when the stored files change, so that old ones are not read.
VERSION = 1
#: Only a description's best keypoints are searched, which bounds time and disk. Keep it below `inverted.ID_STRIDE`.
MAX_KEYPOINTS = 800
#: Annotations per segment. Larger segments make fewer files, but the last is written again whenever it grows.
SEGMENT_SIZE = 1000
#: Scanning this many keypoints takes about as long as a look-up in the inverted index.
MAX_EXACT_KEYPOINTS = 64_000

#: A keypoint's frame is its place in the chip: position and size in pixels, and angle in radians. Its weight is the
#: probability that it lies on the animal, and not on the background.
FRAME_FIELDS = [("xy", "f4", 2), ("scale", "f4"), ("angle", "f4"), ("weight", "f4")]
Keypoints = NDArray[np.void]  # a row per keypoint, with its `descriptor` in signed bytes and the `FRAME_FIELDS`


@dataclass
class Index:
    """The keypoints of annotations. Each annotation has a position, which stays the same as the index grows."""

    positions: dict[str, int] = field(default_factory=dict)  # by the `chip_key` that the extractor gives
    keypoints: list[Keypoints] = field(default_factory=list)  # by position
    inverted: InvertedIndex | None = None
    extractor: Extractor = field(default_factory=Extractor)  # which described them

    def positions_of(self, annotations: Sequence[Annotation]) -> Indices:
        """Return the position of each annotation, shape (n,). Annotations with the same content share one."""
        return np.array([self.positions[self.extractor.chip_key(annotation)] for annotation in annotations])


def open_index(
    annotations: Sequence[Annotation], extractor: Extractor, cache: Cache, name: str, store: BlobStore | None = None
) -> Index:
    """Return the index of that name, after adding whichever of these annotations it lacks.

    It may hold other annotations too, but starts anew if they are the majority. It is kept in the cache, unless it
    has a `store` of its own.
    """
    if store is None:
        store = BlobStore(cache.folder / "indexes" if cache.folder else None, cache.max_bytes)
    stored_name = digest(VERSION, extractor, name)
    stored_files = store.files(stored_name)
    wanted = {extractor.chip_key(annotation): annotation for annotation in annotations}
    index, segments = _read(stored_files, set(wanted))
    index.extractor = extractor

    first_new = len(index.keypoints)
    new = [annotation for key, annotation in wanted.items() if key not in index.positions]
    for position, annotation in enumerate(new, first_new):
        index.positions[extractor.chip_key(annotation)] = position
    new_keypoints = run_each(partial(_keypoints_of, extractor, cache), new, "Indexing photos", extractor.batch)
    _append(index, segments, new_keypoints, store)

    if _needs_inverted_index(index):
        descriptors = _descriptors(index, 0)
        index.inverted = InvertedIndex.train(descriptors)
        index.inverted.add(descriptors, 0)
    elif not new:
        return index
    elif index.inverted:
        index.inverted.add(_descriptors(index, first_new), first_new)
    store.commit(stored_name, _write(index, segments, store), stored_files)
    return index


def extend_index(index: Index, annotations: Sequence[Annotation], cache: Cache) -> None:
    """Add whichever of these annotations an open index lacks. They are kept in memory alone."""
    extractor = index.extractor
    wanted = {extractor.chip_key(annotation): annotation for annotation in annotations}
    new = {key: annotation for key, annotation in wanted.items() if key not in index.positions}
    if not new:
        return
    first_new = len(index.keypoints)
    keypoints_of = partial(_keypoints_of, extractor, cache)
    index.keypoints += list(run_each(keypoints_of, list(new.values()), "Indexing photos", extractor.batch))
    index.positions |= {key: position for position, key in enumerate(new, first_new)}
    if index.inverted:
        index.inverted.add(_descriptors(index, first_new), first_new)


def _read(files: Sequence[Path], wanted_keys: set[str]) -> tuple[Index, list[Path | None]]:
    """Return the index in these files and the paths of its segments. Both are empty if it is mostly unwanted."""
    counts: dict[str, int] = json.loads(files[0].read_bytes()) if files else {}
    if not counts or 2 * len(counts.keys() & wanted_keys) < len(counts):
        return Index(), []

    segment_count = math.ceil(len(counts) / SEGMENT_SIZE)
    segments = files[1 : 1 + segment_count]
    inverted_files = files[1 + segment_count :]
    index = Index({key: position for position, key in enumerate(counts)})
    remaining_counts = iter(counts.values())
    for segment in segments:
        index.keypoints += _split(np.load(segment, mmap_mode="r"), list(islice(remaining_counts, SEGMENT_SIZE)))
    if inverted_files and inverted.AVAILABLE:
        index.inverted = InvertedIndex.read(inverted_files[0])
    return index, list(segments)


def _append(index: Index, segments: list[Path | None], new_keypoints: Iterator[Keypoints], store: BlobStore) -> None:
    """Give each new position its keypoints, writing a segment at a time so that few are ever held in memory.

    A last segment that has room is written again. One that cannot be written stays in memory, with None for its path.
    """
    while len(index.keypoints) < len(index.positions):
        number = len(index.keypoints) // SEGMENT_SIZE
        start = number * SEGMENT_SIZE
        members = index.keypoints[start:]
        members += islice(new_keypoints, SEGMENT_SIZE - len(members))
        rows = np.concatenate(members)
        path = store.put(partial(np.save, arr=rows))
        if path:
            rows = np.load(path, mmap_mode="r")
        segments[number:] = [path]
        index.keypoints[start:] = _split(rows, [len(member) for member in members])


def _write(index: Index, segments: Sequence[Path | None], store: BlobStore) -> list[Path | None]:
    """Write the files other than the segments, and return the paths of them all, in their stored order."""
    counts = {key: len(keypoints) for key, keypoints in zip(index.positions, index.keypoints, strict=True)}
    files = [store.put(lambda file: file.write(json.dumps(counts).encode())), *segments]
    if index.inverted:
        files.append(store.put(index.inverted.write))
    return files


def _needs_inverted_index(index: Index) -> bool:
    return inverted.AVAILABLE and index.inverted is None and sum(map(len, index.keypoints)) > MAX_EXACT_KEYPOINTS


def _descriptors(index: Index, first_position: int) -> list[NDArray[np.int8]]:
    return [keypoints["descriptor"] for keypoints in index.keypoints[first_position:]]


def _split(rows: Keypoints, counts: list[int]) -> list[Keypoints]:
    """Return a view of a segment's rows for each of its annotations."""
    return np.split(np.asarray(rows), np.cumsum(counts)[:-1])


def _keypoints_of(extractor: Extractor, cache: Cache, annotation: Annotation) -> Keypoints:
    """Return an annotation's best keypoints, each with only its first descriptor.

    A description has further descriptors of a keypoint, its turned copies, at the other angles at which the animal may
    lie. It is enough for one side of a pair to have those, and the query does.
    """
    description = describe(annotation, extractor, cache)
    rows = np.zeros(len(description.xy), [("descriptor", "i1", description.descriptors.shape[2]), *FRAME_FIELDS])
    rows["descriptor"] = signed(description.descriptors[:, 0])
    rows["xy"] = description.xy
    rows["scale"] = description.scales
    rows["angle"] = description.angles[:, 0]
    rows["weight"] = description.weights
    return rows[:MAX_KEYPOINTS]
