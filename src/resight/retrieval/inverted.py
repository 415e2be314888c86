"""Approximate nearest neighbours among millions of descriptors, in faiss's inverted multi-index."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.products import Bytes

AVAILABLE = find_spec("faiss") is not None
STRIDE = 1024  # a descriptor's id is its photo's place times this, plus its own place in the photo
#: 65,536 cells, whatever the size, so that the table never needs training again; and 64 bytes per descriptor.
LAYOUT = "IMI2x8,SQ4"
TRAINING = 30_000  # descriptors
CELLS, SCANNED = 32, 1500  # a look-up ends after so many cells or descriptors


def _faiss() -> Any:
    import faiss

    faiss.omp_set_num_threads(1)  # for this thread. Queries are spread over threads, and OpenMP can crash on macOS
    return faiss


@dataclass(frozen=True)
class Table:
    index: Any

    @property
    def size(self) -> int:
        return int(self.index.ntotal)

    @classmethod
    def train(cls, photos: Sequence[Bytes]) -> "Table":
        index, step = _faiss().index_factory(photos[0].shape[1], LAYOUT), sum(map(len, photos)) // TRAINING or 1
        index.by_residual = False
        index.train(np.concatenate([photo[k % step :: step] for k, photo in enumerate(photos)], dtype=np.float32))
        return cls(index)

    @classmethod
    def read(cls, path: Path) -> "Table":
        with path.open("rb") as file:  # faiss itself cannot open every path on Windows
            reader = _faiss().PyCallbackIOReader(file.read)
            return cls(_faiss().read_index(_faiss().BufferedIOReader(reader)))

    def write(self, file: BinaryIO) -> None:
        _faiss().write_index(self.index, _faiss().PyCallbackIOWriter(file.write))

    def add(self, photos: Sequence[Bytes], first: int) -> None:
        """The descriptors of the photos from place `first` on."""
        _faiss()
        for start in range(0, len(photos), 32):
            some = photos[start : start + 32]
            ids = [place * STRIDE + np.arange(len(photo)) for place, photo in enumerate(some, first + start)]
            self.index.add_with_ids(np.concatenate(some, dtype=np.float32), np.concatenate(ids))

    def nearest(self, queries: Bytes, allowed: Mask, k: int) -> tuple[Indices, Floats]:
        """The ids and squared distances, each (queries, k), among the allowed photos. Id -1 means none."""
        faiss, bits, wider = _faiss(), np.repeat(allowed * np.uint8(255), STRIDE // 8), 1 / allowed.mean()
        selector = faiss.IDSelectorBitmap(bits)
        limits = faiss.SearchParametersIVF(sel=selector, nprobe=int(CELLS * wider), max_codes=int(SCANNED * wider))
        squared, ids = self.index.search(queries.astype(np.float32), k, params=limits)
        return ids, squared
