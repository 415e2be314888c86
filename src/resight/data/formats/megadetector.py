"""MegaDetector's batch output, alone or as the boxes of another listing."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import commonpath, dirname

from pydantic import BaseModel

from resight.data.cells import is_missing
from resight.data.faults import some
from resight.data.formats.folders import with_folders
from resight.data.formats.listing import Listing, shaped
from resight.data.paths import Finder, match_ends
from resight.data.sheets import limit_rows
from resight.runtime.errors import InputError

USUAL_CONFIDENCE = 0.2
NO_SPECIES = ("animal", "no cv result")  # what SpeciesNet answers when it cannot tell
OF_ONE_ANIMAL = ("identity", "encounter", "viewpoint", "quality", "theta", "spine", "mask")


class _Detection(BaseModel):
    category: str | int
    conf: float
    bbox: list[float]
    classifications: list[tuple[str | int, float]] | None = None  # category and confidence


class _Image(BaseModel):
    file: str
    detections: list[_Detection] | None = None
    frame_rate: float | None = None


class _Metadata(BaseModel):
    typical_detection_threshold: float | None = None
    typical_classification_threshold: float | None = None


class _Info(BaseModel):
    detector_metadata: _Metadata | None = None
    classifier_metadata: _Metadata | None = None


class _File(BaseModel):
    images: list[_Image]
    detection_categories: dict[str, str] = {"1": "animal"}
    classification_categories: dict[str, str] | None = None
    info: _Info | None = None


@dataclass(frozen=True)
class _Animal:
    bbox: list[float]  # in fractions of the photo
    conf: float
    species: str  # empty if unknown


def read_megadetector(document: object, path: Path, confidence: float | None) -> Listing:
    found, notes = _animals(document, path, confidence)
    rows = [(file, k, each) for file, detections in found.items() for k, each in enumerate(detections, 1)]
    limit_rows(path, len(rows))
    cells = with_folders([file for file, _, _ in rows]).set_axis(range(1, len(rows) + 1))
    cells = cells.assign(bbox=[str(each.bbox) for *_, each in rows], confidence=[str(each.conf) for *_, each in rows])
    listing = Listing("megadetector", cells, path.parent, anywhere=True, unit="detection", notes=notes)
    listing.take("path", "file")
    listing.take("bbox_fraction", "bbox")
    if any(animal.species for *_, animal in rows):
        listing.carry("classifications", (animal.species for *_, animal in rows))
        listing.take("species", "classifications")
    listing.put("image_id", (f"{file}#{k}" if len(found[file]) > 1 else file for file, k, _ in rows))
    listing.note(sum(not each for each in found.values()), "{} photo(s) have no confident animal, and were left out.")
    return listing


def add_boxes(listing: Listing, finder: Finder, document: object, path: Path, confidence: float | None) -> Listing:
    """Boxes for the photos that have none. It is not known which of several boxes, or rows, is which animal."""
    found, notes = _animals(document, path, confidence)
    ours, blank = listing.ours, listing.get()
    given = zip(ours["path"], ours.get("bbox", blank), ours.get("bbox_fraction", blank), strict=True)
    boxed, uses = {file for file, *boxes in given if not all(map(is_missing, boxes))}, Counter(ours["path"])
    entry = _entries(uses, finder, found)

    rows: list[tuple[int, str, int]] = []  # the place in the listing, the box, and its number if it is in doubt
    done, bare = set(), set()
    for place, file in enumerate(ours["path"]):
        boxes = [str(each.bbox) for each in found[entry[file]]] if file in entry and file not in boxed else []
        if not boxes:
            rows.append((place, ours.get("bbox_fraction", blank)[place], 0))
            bare |= {file} - boxed
        elif len(boxes) == uses[file] == 1:
            rows.append((place, boxes[0], 0))
        elif file not in done:
            rows += [(place, box, k) for k, box in enumerate(boxes, 1)]
            done.add(file)

    names: dict[str, list[str]] = {file: [] for file in done}
    for file, name in zip(ours["path"], ours.get("identity", blank), strict=True):
        names.get(file, []).extend([name] * (not is_missing(name)))
    new = {
        column: ["" if k and column in OF_ONE_ANIMAL else cells[place] for place, _, k in rows]
        for column, cells in ours.items()
    }
    if "species" in new:
        new["species"] = ["" if k and uses[ours["path"][place]] > 1 else ours["species"][place] for place, _, k in rows]
    origin = listing.origin | {"bbox_fraction": (path.name,)}
    if any(animal.species for animals in found.values() for animal in animals):
        given_species = new.get("species", [""] * len(rows))
        detected = ([] if file in boxed or file not in entry else found[entry[file]] for file in new["path"])
        new["species"] = list(map(_species_of_box, given_species, detected, (number for *_, number in rows)))
        origin["species"] = (*origin.get("species", ()), path.name)
    new["image_id"] = [f"{ours['image_id'][place]}#{k}" if k else ours["image_id"][place] for place, _, k in rows]
    new["bbox_fraction"] = [box for _, box, _ in rows]
    theirs = listing.theirs.iloc[[place for place, _, _ in rows]]
    if doubted := [file for file, each in names.items() if each]:
        theirs = theirs.assign(identity_in_photo=["; ".join(names.get(file, ())) for file in new["path"]])
        notes.append(
            f"{len(doubted):,} named photo(s) have several boxes or animals, so no box got a name: "
            f"{some(sorted(doubted))}. To name them, edit the table that `check -o` writes."
        )
    if bare:
        notes.append(f"{path} has no animal for {len(bare):,} photo(s), which stay whole: {some(sorted(bare))}.")
    return replace(listing, theirs=theirs, ours=new, origin=origin, notes=listing.notes + notes, stored_pixels=False)


def _species_of_box(given: str, animals: list[_Animal], number: int) -> str:
    """The table's species outranks the classifier's, unless the photo shows several species.

    `animals` are the photo's detections, and `number` counts from 1 among them. It is 0 for a photo's only box.
    """
    if not animals:
        return given
    detected = animals[max(number, 1) - 1].species
    is_mixed = len({animal.species for animal in animals if animal.species}) > 1
    return detected if is_missing(given) or is_mixed else given


def _entries(files: Iterable[str], finder: Finder, listed: Collection[str]) -> dict[str, str]:
    """The detector's name for each file: the one that its place here ends with, less another computer's root."""
    places = {}
    for file in files:
        with suppress(ValueError):
            places[file] = str(finder.find(file).absolute())
    names = {name.replace("\\", "/"): name for name in listed}
    if names and all(re.match("(.:)?/", name) for name in names):
        root = commonpath([dirname(name).lstrip("/") for name in names])
        names = {name.lstrip("/").removeprefix(root): listed_as for name, listed_as in names.items()}
    fits = match_ends(places.values(), names)
    return {file: names[fits[place][0]] for file, place in places.items() if len(fits.get(place, ())) == 1}


def _animals(document: object, path: Path, confidence: float | None) -> tuple[dict[str, list[_Animal]], list[str]]:
    """Each processed photo's animals, the surest first; and notes."""
    file = shaped(document, _File, path, "MegaDetector's output")
    if confidence is None:
        typical = file.info and file.info.detector_metadata and file.info.detector_metadata.typical_detection_threshold
        confidence = typical or USUAL_CONFIDENCE
    if not 0 <= confidence <= 1:
        raise InputError(f"The least confidence for {path} is {confidence}. Give --confidence from 0 to 1.")
    kept = {category for category, name in file.detection_categories.items() if name.casefold() == "animal"}
    if not kept:
        raise InputError(f"{path} has no category 'animal', but {some(file.detection_categories.values())}.")
    photos = {
        image.file: image.detections for image in file.images if image.detections is not None and not image.frame_rate
    }
    found: dict[str, list[_Animal]] = {name: [] for name in photos}
    left_out = Counter[str]()
    for name, detections in photos.items():
        for detection in sorted(detections, key=lambda each: -each.conf):
            if not detection.conf >= confidence:
                left_out[f"have a confidence below {confidence:g}, and were left out (see --confidence)"] += 1
            elif str(detection.category) not in kept:
                left_out["are not of animals, and were left out"] += 1
            else:
                species = _species(detection, file)
                found[name].append(_Animal(detection.bbox, detection.conf, species))
                if file.classification_categories and not species:
                    left_out["were not classified surely enough, and so have no species"] += 1

    notes = []
    if unread := [image.file for image in file.images if image.file not in photos]:
        notes.append(f"{len(unread):,} file(s) in {path} are videos, or failed: {some(unread)}.")
    notes += [f"{count:,} detection(s) in {path} {reason}." for reason, count in left_out.items()]
    return found, notes


def _species(detection: _Detection, file: _File) -> str:
    """The likeliest class, if it reaches the threshold that the file suggests. Empty if there is none."""
    if not detection.classifications:
        return ""
    category, confidence = max(detection.classifications, key=lambda each: each[1])
    metadata = file.info.classifier_metadata if file.info else None
    threshold = metadata.typical_classification_threshold if metadata else None
    name = (file.classification_categories or {}).get(str(category), str(category))
    if confidence < (threshold or 0) or is_missing(name) or name.casefold() in NO_SPECIES:
        return ""
    return name
