"""`--boxes auto`: giving the photos of a listing the boxes of resight's own detector, which is in `detection`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import compress

from resight.data.cells import is_missing
from resight.data.faults import some
from resight.data.formats.detections import DetectedAnimal
from resight.data.formats.listing import Listing
from resight.data.formats.megadetector import set_rows_aside, unboxed_photos, with_animals
from resight.data.paths import Finder
from resight.data.photo_cache import open_file
from resight.data.photos import Photo
from resight.data.selection import select_by_cells, split_conditions
from resight.runtime.errors import InputError
from resight.runtime.progress import counted
from resight.vision.detection.detector import Detector
from resight.vision.detection.usability import EMPTY


def add_detected_boxes(
    listing: Listing,
    finder: Finder,
    *,
    detector: str | None,
    confidence: float | None,
    where: Mapping[str, str] | None = None,
) -> Listing:
    """Return a copy of the listing in which the photos that had no box have a row for each of their animals.

    No photo is lost. One in which nothing is found keeps its row, which is set aside, unless a person has named its
    animal. One that cannot be read keeps its row too, and is reported when that is parsed. Photos that `where` is sure
    to leave out are not searched.
    """
    wanted = _selected_photos(listing, where or {})
    photos, _ = open_photos([cell for cell in unboxed_photos(listing) if cell in wanted], finder)
    if not photos:
        return listing
    found = Detector.open(detector, confidence).find_all(list(photos.values()))
    animals_by_photo = dict(zip(photos, found, strict=True))
    boxed = with_animals(listing, animals_by_photo, source="--boxes auto")

    empty = {photo for photo, animals in animals_by_photo.items() if not animals}
    rows = zip(boxed.ours["path"], boxed.our_cells("identity"), strict=True)
    named = sorted({photo for photo, name in rows if photo in empty and not is_missing(name)})
    unnamed = empty.difference(named)
    set_rows_aside(boxed, [EMPTY if photo in unnamed else "" for photo in boxed.ours["path"]])

    boxed.notes.append(describe_findings([animals_by_photo[photo] for photo in photos.keys() - named]))
    boxed.note(len(named), f"No animal was found in {{}} named photo(s), which stay whole: {some(named)}.")
    return boxed


def open_photos(cells: Sequence[str], finder: Finder) -> tuple[dict[str, Photo], dict[str, str]]:
    """Return the photos that these `path` cells name, and for each cell that names none, the rest of a sentence."""

    def attempt(cell: str) -> Photo | str:
        try:
            return open_file(finder.find(cell))
        except (ValueError, InputError) as error:
            return str(error)

    threads = ThreadPoolExecutor()
    try:
        results = counted(threads.map(attempt, cells), "Reading photos", len(cells))
        by_cell = dict(zip(cells, results, strict=True))
    finally:
        threads.shutdown(cancel_futures=True)
    photos = {cell: result for cell, result in by_cell.items() if isinstance(result, Photo)}
    return photos, {cell: result for cell, result in by_cell.items() if isinstance(result, str)}


def count_reasons(found: Iterable[Sequence[DetectedAnimal]]) -> dict[str, int]:
    """Return how many photos or animals are set aside for each reason, the commonest first."""
    reasons = Counter[str]()
    for animals in found:
        if not animals:
            reasons[EMPTY] += 1
        reasons.update(animal.set_aside for animal in animals if animal.set_aside)
    return dict(sorted(reasons.items(), key=lambda item: (-item[1], item[0])))


def describe_findings(found: Sequence[Sequence[DetectedAnimal]]) -> str:
    """Return one or two sentences on the animals of these photos."""
    text = f"The detector found {sum(map(len, found)):,} animal(s) in {len(found):,} photo(s)."
    if reasons := count_reasons(found):
        text += f" Set aside: {', '.join(f'{reason} ({count:,})' for reason, count in reasons.items())}."
    return text


def _selected_photos(listing: Listing, where: Mapping[str, str]) -> set[str]:
    """The `path` cells of the rows that `--where` may select.

    A condition that cannot be applied yet, such as one on a period or on what the detector finds, leaves none out.
    """
    photos = listing.ours["path"]
    conditions = split_conditions(listing, where).on_cells
    with suppress(InputError):
        # Taking every column for one of tags can only select more.
        return set(compress(photos, select_by_cells(listing, conditions, tag_groups=listing.theirs.columns)))
    return set(photos)
