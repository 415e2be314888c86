"""Parsing MegaDetector's batch output into each photo's animals, for the two uses in `megadetector`, and writing it.

The file may also hold species, which a classifier such as SpeciesNet has added.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from resight.data.cells import is_missing
from resight.data.faults import some
from resight.data.formats.json_files import validate
from resight.runtime.errors import InputError

#: The least confidence of a detection, where neither the user nor the file gives one. A lower value finds more
#: animals, and also more rocks and branches.
DEFAULT_CONFIDENCE = 0.2
#: What SpeciesNet answers when it cannot tell the species.
UNKNOWN_SPECIES = ("animal", "no cv result")
#: The version of the format that `as_document` writes, and the category that MegaDetector gives to animals.
FORMAT_VERSION = "1.4"
ANIMAL_CATEGORY = "1"


@dataclass(frozen=True)
class DetectedAnimal:
    """One detection of an animal that is confident enough to use."""

    box: list[float]  # x, y, width and height, in fractions of the photo
    confidence: float
    species: str = ""  # empty if unknown
    set_aside: str = ""  # why it cannot be identified, or else empty. Only resight's own detector judges that


@dataclass(frozen=True)
class Detections:
    """What a file of MegaDetector's says."""

    #: Each processed photo's animals, the most confident first, by the photo's name in the file. It may have none.
    animals: dict[str, list[DetectedAnimal]]
    #: Sentences that tell the user what was left out.
    notes: list[str]

    def has_species(self) -> bool:
        """Return whether at least one animal has a species."""
        return any(animal.species for animals in self.animals.values() for animal in animals)


class _Detection(BaseModel):
    category: str | int
    conf: float
    bbox: list[float]
    classifications: list[tuple[str | int, float]] | None = None  # category and confidence


class _Image(BaseModel):
    file: str
    detections: list[_Detection] | None = None  # None if the detector failed on the file
    frame_rate: float | None = None  # only a video has one


class _Metadata(BaseModel):
    typical_detection_threshold: float | None = None
    typical_classification_threshold: float | None = None


class _Info(BaseModel):
    detector_metadata: _Metadata | None = None
    classifier_metadata: _Metadata | None = None


class _File(BaseModel):
    images: list[_Image]
    detection_categories: dict[str, str] = {ANIMAL_CATEGORY: "animal"}
    classification_categories: dict[str, str] | None = None
    info: _Info | None = None

    def suggested_detection_threshold(self) -> float | None:
        metadata = self.info.detector_metadata if self.info else None
        return metadata.typical_detection_threshold if metadata else None

    def suggested_classification_threshold(self) -> float | None:
        metadata = self.info.classifier_metadata if self.info else None
        return metadata.typical_classification_threshold if metadata else None


def parse_detections(document: object, path: Path, min_confidence: float | None) -> Detections:
    """Return the animals in `document`, which is the parsed JSON of the file at `path`.

    People, vehicles, videos and detections below `min_confidence` are left out. With None for that, the threshold is
    the one that the file suggests.
    """
    file = validate(document, _File, path, "MegaDetector's output")
    if min_confidence is None:
        min_confidence = file.suggested_detection_threshold() or DEFAULT_CONFIDENCE
    if not 0 <= min_confidence <= 1:
        raise InputError(f"The least confidence for {path} is {min_confidence}. Give --confidence from 0 to 1.")
    animal_categories = _animal_categories(file, path)
    detections_by_photo = {
        image.file: image.detections for image in file.images if image.detections is not None and not image.frame_rate
    }

    animals: dict[str, list[DetectedAnimal]] = {photo: [] for photo in detections_by_photo}
    remarks = Counter[str]()
    for photo, detections in detections_by_photo.items():
        for detection in sorted(detections, key=lambda detection: -detection.conf):
            is_confident = detection.conf >= min_confidence  # False for NaN
            if not is_confident:
                remarks[f"have a confidence below {min_confidence:g}, and were left out (see --confidence)"] += 1
            elif str(detection.category) not in animal_categories:
                remarks["are not of animals, and were left out"] += 1
            else:
                species = _species(detection, file)
                animals[photo].append(DetectedAnimal(detection.bbox, detection.conf, species))
                if file.classification_categories and not species:
                    remarks["were not classified surely enough, and so have no species"] += 1

    notes = []
    unread = [image.file for image in file.images if image.file not in animals]
    if unread:
        notes.append(f"{len(unread):,} file(s) in {path} are videos, or failed: {some(unread)}.")
    notes += [f"{count:,} detection(s) in {path} {remark}." for remark, count in remarks.items()]
    return Detections(animals, notes)


def as_document(
    animals: Mapping[str, Sequence[DetectedAnimal]], failures: Mapping[str, str], detector: str, min_confidence: float
) -> dict[str, Any]:
    """Return each photo's animals in MegaDetector's format, with the `failures` of the photos that could not be read.

    An animal that cannot be identified has the further key `set_aside`, which readers of the format pass over.
    """
    images: list[dict[str, Any]] = []
    for photo in sorted({*animals, *failures}):
        if photo in failures:
            images.append({"file": photo, "failure": failures[photo]})
        else:
            images.append({"file": photo, "detections": [_as_detection(animal) for animal in animals[photo]]})
    info = {
        "format_version": FORMAT_VERSION,
        "detector": detector,
        "detector_metadata": {"typical_detection_threshold": min_confidence},
    }
    return {"info": info, "detection_categories": {ANIMAL_CATEGORY: "animal"}, "images": images}


def _as_detection(animal: DetectedAnimal) -> dict[str, Any]:
    detection = {"category": ANIMAL_CATEGORY, "conf": animal.confidence, "bbox": animal.box}
    if animal.set_aside:
        detection["set_aside"] = animal.set_aside
    return detection


def _animal_categories(file: _File, path: Path) -> set[str]:
    """The ids of the detector's categories that are named `animal`. Raises `InputError` if there is none."""
    names = file.detection_categories
    categories = {category for category, name in names.items() if name.casefold() == "animal"}
    if not categories:
        raise InputError(f"{path} has no category 'animal', but {some(names.values())}.")
    return categories


def _species(detection: _Detection, file: _File) -> str:
    """The likeliest class, if it reaches the threshold that the file suggests. Empty if there is none."""
    if not detection.classifications:
        return ""
    category, confidence = max(detection.classifications, key=lambda classification: classification[1])
    if confidence < (file.suggested_classification_threshold() or 0):
        return ""
    names = file.classification_categories or {}
    name = names.get(str(category), str(category))
    if is_missing(name) or name.casefold() in UNKNOWN_SPECIES:
        return ""
    return name
