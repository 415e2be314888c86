"""Approximate nearest neighbours among millions of descriptors, in faiss's inverted multi-index.

faiss is optional. Without it, `neighbours` scans every descriptor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.products import Bytes

AVAILABLE = find_spec("faiss") is not None
#: A descriptor's id is its annotation's position in the index times this, plus its own row in that annotation.
#: It exceeds the keypoints that an annotation may have, and fills whole bytes of a bitmap.
ID_STRIDE = 1024
#: 65,536 cells whatever the size, so that the index never needs training again, and 64 bytes per descriptor.
FAISS_LAYOUT = "IMI2x8,SQ4"
#: About this many descriptors place the cells. More would place them better, and take longer.
TRAINING_DESCRIPTORS = 30_000
#: A look-up ends at the first of these two limits. Higher ones miss fewer neighbours, and take longer.
MAX_CELLS_VISITED = 32
MAX_DESCRIPTORS_SCANNED = 1500
#: faiss takes floats, which are four times as large as our bytes, so only a few annotations are converted at once.
ANNOTATIONS_PER_BATCH = 32


def descriptor_ids(position: int, count: int) -> Indices:
    """Return the ids of the `count` descriptors of the annotation at that position in the index."""
    return position * ID_STRIDE + np.arange(count)


@dataclass(frozen=True)
class InvertedIndex:
    """A faiss index of descriptors. Its methods take a (keypoints, dimensions) array for each annotation."""

    faiss_index: Any

    @property
    def size(self) -> int:
        """The number of descriptors that it holds."""
        return int(self.faiss_index.ntotal)

    @classmethod
    def train(cls, descriptors: Sequence[Bytes]) -> "InvertedIndex":
        """Return an empty index whose cells are fitted to an even sample of these descriptors."""
        step = max(sum(map(len, descriptors)) // TRAINING_DESCRIPTORS, 1)
        sample = [own[position % step :: step] for position, own in enumerate(descriptors)]
        faiss_index = _faiss().index_factory(descriptors[0].shape[1], FAISS_LAYOUT)
        faiss_index.by_residual = False
        faiss_index.train(np.concatenate(sample, dtype=np.float32))
        return cls(faiss_index)

    @classmethod
    def read(cls, path: Path) -> "InvertedIndex":
        """Return the index that `write` saved in that file."""
        faiss = _faiss()
        with path.open("rb") as file:  # faiss itself cannot open every path on Windows
            reader = faiss.PyCallbackIOReader(file.read)
            return cls(faiss.read_index(faiss.BufferedIOReader(reader)))

    def write(self, file: BinaryIO) -> None:
        """Save the index in faiss's own format."""
        faiss = _faiss()
        faiss.write_index(self.faiss_index, faiss.PyCallbackIOWriter(file.write))

    def add(self, descriptors: Sequence[Bytes], first_position: int) -> None:
        """Add the descriptors of the annotations at `first_position` and the positions after it."""
        _faiss()  # limits its threads
        for start in range(0, len(descriptors), ANNOTATIONS_PER_BATCH):
            batch = descriptors[start : start + ANNOTATIONS_PER_BATCH]
            ids = [descriptor_ids(position, len(own)) for position, own in enumerate(batch, first_position + start)]
            self.faiss_index.add_with_ids(np.concatenate(batch, dtype=np.float32), np.concatenate(ids))

    def nearest(self, queries: Bytes, allowed: Mask, k: int) -> tuple[Indices, Floats]:
        """Return the ids and squared distances of each query descriptor's neighbours, both (queries, k).

        `allowed` marks the positions of the annotations to look in. The id is -1 where too few neighbours were found.
        """
        faiss = _faiss()
        allowed_ids = np.repeat(allowed * np.uint8(255), ID_STRIDE // 8)  # a bit per id
        selector = faiss.IDSelectorBitmap(allowed_ids)
        widening = 1 / allowed.mean()  # so that the look-up meets as many allowed descriptors as usual
        limits = faiss.SearchParametersIVF(
            sel=selector,
            nprobe=int(MAX_CELLS_VISITED * widening),
            max_codes=int(MAX_DESCRIPTORS_SCANNED * widening),
        )
        squared, ids = self.faiss_index.search(queries.astype(np.float32), k, params=limits)
        return ids, squared


def _faiss() -> Any:
    """Import faiss, kept to the calling thread: queries have threads already, and OpenMP can crash on macOS."""
    import faiss

    faiss.omp_set_num_threads(1)
    return faiss
