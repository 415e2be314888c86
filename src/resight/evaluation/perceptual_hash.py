"""Recognising an annotation after its photo was saved again, scaled, or given other metadata.

A model stores a hash of each annotation that it was trained on, so that evaluation can tell when its test photos are
copies of those. A hash has a bit for each low frequency of the chip's cosine transform, which says whether that
coefficient is above their median.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.runtime.arrays import Arrays, Indices
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.chip import cut_chip

# Models store these hashes, so how they are computed must never change.
CHIP_SIZE = 128
THUMBNAIL_SIDE = 64
FREQUENCIES = 16  # along each axis, which gives 256 bits
WORDS = FREQUENCIES**2 // 64  # of 64 bits, in a hash

#: Saving a photo again or scaling it flips a few bits, and another photo differs in about half of them.
MAX_DIFFERING_BITS = 24

Hashes = NDArray[np.uint64]  # (n, WORDS)


def perceptual_hashes(annotations: Sequence[Annotation], cache: Cache) -> Hashes:
    """Return the hash of each annotation's box, shape (n, WORDS). Masks are ignored."""
    hashes = run_all(partial(_cached_hash, cache), annotations, "Hashing photos", batch=128)
    return np.array(hashes, np.uint64).reshape(-1, WORDS)


def find_copies(hashes: Hashes, among: Hashes) -> Indices:
    """Return, for each hash, the index of the nearest one in `among` if they show the same picture, and else -1."""
    copies = np.full(len(hashes), -1)
    for k, wanted in enumerate(hashes):
        differing_bits = np.bitwise_count(among ^ wanted).sum(axis=1)
        if (differing_bits <= MAX_DIFFERING_BITS).any():
            copies[k] = differing_bits.argmin()
    return copies


def _cached_hash(cache: Cache, annotation: Annotation) -> NDArray[np.uint64]:
    def compute() -> Arrays:
        chip = cut_chip(replace(annotation, mask=None), CHIP_SIZE)
        grey = cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
        thumbnail = cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
        coefficients = cv2.dct(thumbnail)[:FREQUENCIES, :FREQUENCIES]
        return {"hash": np.packbits(coefficients > np.median(coefficients)).view("<u8")}

    return cache.fetch("perceptual hashes", digest("perceptual hash", annotation.key), compute)["hash"]
