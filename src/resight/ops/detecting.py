"""What `resight detect` does around the detector: list the photos, and write their boxes in MegaDetector's format."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from resight.data.faults import log_notes
from resight.data.formats.detections import as_document
from resight.data.formats.folders import AS_NAMES, read_folder
from resight.data.formats.listing import Format
from resight.data.paths import Finder
from resight.data.photos import SUFFIXES
from resight.data.reading import read_data
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.runtime.outputs import protect
from resight.vision.detecting import count_reasons, open_photos
from resight.vision.detection.detector import Detector

#: Photos that cannot be read get a line each, up to this many. The file lists them all.
MAX_FAILURES_NAMED = 20


@dataclass(frozen=True)
class DetectionSummary:
    """What `detect_to_file` wrote. The fields are the keys of `resight detect --json`."""

    output: str
    detector: str
    photos: int  # that were searched
    animals: int  # including those that cannot be identified
    set_aside: dict[str, int]  # empty photos and such animals, by reason
    failed: int  # photos that could not be read


def detect_to_file(source: Path, output: Path, detector_name: str | None, confidence: float | None) -> DetectionSummary:
    """Find the animals in a folder of photos, one photo, or those that a table lists, and write their boxes.

    A photo that cannot be read is recorded as a failure, as MegaDetector does, and does not stop the others.
    """
    folder, names = _list_photos(source)
    protect(folder / name for name in names)
    photos, failures = open_photos(names, Finder(folder))
    if failures:
        lines = [f"  {name} {problem}" for name, problem in failures.items()][:MAX_FAILURES_NAMED]
        report = "\n".join([f"{len(failures):,} photo(s) cannot be read:", *lines])
        if not photos:
            raise InputError(report)
        log_notes([report])

    detector = Detector.open(detector_name, confidence)
    found = detector.find_all(list(photos.values()))
    document = as_document(
        dict(zip(photos, found, strict=True)), failures, detector.files.name, detector.min_confidence
    )
    write_whole(output, json.dumps(document, indent=1).encode() + b"\n")
    return DetectionSummary(
        output=str(output),
        detector=detector.files.name,
        photos=len(photos),
        animals=sum(map(len, found)),
        set_aside=count_reasons(found),
        failed=len(failures),
    )


def _list_photos(source: Path) -> tuple[Path, list[str]]:
    """A folder, and the path of each photo from there. Raises `InputError` if there is no photo."""
    if not os.path.exists(source):  # noqa: PTH110 - never raises
        raise InputError(f"{source} was not found.")
    if source.is_dir() or source.suffix.lower() in SUFFIXES:
        return _photos_in_folder(source)
    dataset = read_data(source, skip_bad=True).report_or_raise(needs_animals=False)
    folder = source.parent.absolute()
    paths = map(Path, dict.fromkeys([*dataset.table["path"], *dataset.set_aside["path"]]))
    return folder, [(path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix() for path in paths]


def _photos_in_folder(source: Path) -> tuple[Path, list[str]]:
    try:
        listing = read_folder(source, Format.FOLDER)
    except OSError as error:
        raise InputError(f"Cannot open {error.filename}: {error.strerror}.") from error
    log_notes(note for note in listing.notes if note != AS_NAMES)
    if listing.theirs.empty:
        raise InputError(f"{source} has no photos.")
    return listing.folder, listing.ours["path"]
