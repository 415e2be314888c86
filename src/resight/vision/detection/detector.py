"""The `Detector`: photos in, and each one's animals out."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from resight.data.annotation import Annotation
from resight.data.formats.detections import DEFAULT_CONFIDENCE, DetectedAnimal
from resight.data.photos import Photo
from resight.data.rows import read_row
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.runtime.errors import InputError
from resight.runtime.progress import counted
from resight.runtime.workers import worker_count
from resight.vision.detection import looking
from resight.vision.detection.boxes import Candidates, one_per_animal
from resight.vision.detection.source import DetectorFiles, locate_detector
from resight.vision.detection.usability import reason_to_set_aside

if TYPE_CHECKING:
    from resight.vision.detection.network import Network

CACHE_KIND = "detections"
#: As in MegaDetector's files. A box is then exact to a pixel of a photo that is 10,000 wide.
BOX_DECIMALS = 4
CONFIDENCE_DECIMALS = 3


@dataclass(frozen=True)
class Detector:
    """Finds the animals in photos. What it finds in one photo does not depend on the others."""

    files: DetectorFiles
    min_confidence: float
    cache: Cache

    @classmethod
    def open(
        cls, source: str | os.PathLike[str] | None, min_confidence: float | None = None, cache: Cache | None = None
    ) -> "Detector":
        """Return the detector with a name on Hugging Face or in a folder. None stands for each default."""
        if min_confidence is None:
            min_confidence = DEFAULT_CONFIDENCE
        if not 0 <= min_confidence <= 1:
            raise InputError(f"The least confidence is {min_confidence}. Give --confidence from 0 to 1.")
        return cls(locate_detector(source), min_confidence, cache or Cache.default())

    def load(self) -> "Network":
        """Return the network, which takes seconds the first time. Raises `InputError` if it does not work."""
        from resight.vision.detection.network import one_torch_thread, open_network

        with one_torch_thread():
            return open_network(self.files)

    def find(self, photo: Photo) -> list[DetectedAnimal]:
        """Return a photo's animals: first those that can be identified, and among those the large and sure ones."""
        (animals,) = self.find_all([photo])
        return animals

    def find_all(self, photos: Sequence[Photo]) -> list[list[DetectedAnimal]]:
        """Return what `find` does for each photo, from all cores and with a progress bar."""
        with closing(self._find_each(photos)) as found:
            return list(counted(found, "Finding animals", len(photos)))

    def _find_each(self, photos: Sequence[Photo]) -> Generator[list[DetectedAnimal], None, None]:
        """Yield each photo's animals. The cores are used by threads, so that they share one copy of the network."""
        is_all_cached = all(self.cache.get(CACHE_KIND, self._key(photo)) is not None for photo in photos)
        with ExitStack() as stack:
            if not is_all_cached:
                from resight.vision.detection.network import one_torch_thread

                stack.enter_context(one_torch_thread())
                self.load()
            threads = ThreadPoolExecutor(worker_count())
            stack.callback(threads.shutdown, cancel_futures=True)
            yield from threads.map(self._animals_in, photos)

    def _animals_in(self, photo: Photo) -> list[DetectedAnimal]:
        stored = self.cache.fetch(CACHE_KIND, self._key(photo), lambda: self._look_at(photo))
        looks = [Candidates(rows[:, :4], rows[:, 4]) for rows in stored.values()]
        animals = []
        for corners, confidence in zip(*one_per_animal(looks, self.min_confidence), strict=True):
            box = _as_box(corners)
            reason = reason_to_set_aside(with_box(Annotation(photo), box), self.cache)
            rounded = max(round(float(confidence), CONFIDENCE_DECIMALS), self.min_confidence)
            animals.append(DetectedAnimal(box, rounded, set_aside=reason))
        return sorted(animals, key=_prominence, reverse=True)

    def _look_at(self, photo: Photo) -> Arrays:
        """For each look, a row per candidate with its box and its confidence."""
        from resight.vision.detection.network import open_network

        looks = looking.look_at(photo, open_network(self.files))
        return {f"look {number}": np.column_stack(look) for number, look in enumerate(looks, 1)}

    def _key(self, photo: Photo) -> str:
        return digest(looking.VERSION, self.files.fingerprint, photo.sha256)


def with_box(annotation: Annotation, box: list[float]) -> Annotation:
    """Return the annotation with a detected box, which is in fractions, in the pixels that a table would give it."""
    return replace(annotation, bbox=read_row({"bbox_fraction": box}, annotation.photo).bbox)


def _prominence(animal: DetectedAnimal) -> tuple[bool, float]:
    """Highest for the animal that a photo was most likely taken of."""
    _, _, width, height = animal.box
    return not animal.set_aside, width * height * animal.confidence


def _as_box(corners: Floats) -> list[float]:
    """The x, y, width and height of a box that is given by its edges. Rounding leaves it some area."""
    left, top, right, bottom = (round(float(edge), BOX_DECIMALS) for edge in corners)
    least = 10**-BOX_DECIMALS
    width = max(round(right - left, BOX_DECIMALS), least)
    height = max(round(bottom - top, BOX_DECIMALS), least)
    return [min(left, 1 - least), min(top, 1 - least), width, height]
