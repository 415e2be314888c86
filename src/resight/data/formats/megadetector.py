"""The two uses of MegaDetector's output: as a listing of its own, and as the boxes of another listing (`--boxes`).

resight's own detector gives a listing its boxes in the same way, through `with_animals`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import commonpath, dirname

from resight.data.cells import is_missing
from resight.data.faults import some
from resight.data.formats.detections import DetectedAnimal, parse_detections
from resight.data.formats.folders import cells_of_files
from resight.data.formats.listing import Format, Listing
from resight.data.paths import Finder, match_ends
from resight.data.set_aside import SET_ASIDE
from resight.data.sheets import limit_rows

#: The columns that describe one animal and not its whole photo. They cannot go to a box that may be another animal's.
PER_ANIMAL_COLUMNS = ("identity", "encounter", "viewpoint", "quality", "theta", "spine", "mask")


def read_megadetector(document: object, path: Path, confidence: float | None) -> Listing:
    """Return a listing with a row per detected animal. `document` is the parsed JSON of the file at `path`.

    The image id is the photo's name, followed by `#1`, `#2` and so on if the photo shows several animals.
    """
    detections = parse_detections(document, path, confidence)
    photos = []
    image_ids = []
    animals = []
    for photo, in_photo in detections.animals.items():
        for number, animal in enumerate(in_photo, 1):
            photos.append(photo)
            image_ids.append(f"{photo}#{number}" if len(in_photo) > 1 else photo)
            animals.append(animal)
    limit_rows(path, len(animals))

    cells = cells_of_files(photos)
    listing = Listing(Format.MEGADETECTOR, cells, path.parent, anywhere=True, unit="detection", notes=detections.notes)
    listing.carry("bbox", (str(animal.box) for animal in animals))
    listing.carry("confidence", (str(animal.confidence) for animal in animals))
    listing.take("path", "file")
    listing.take("bbox_fraction", "bbox")
    if detections.has_species():
        listing.carry("classifications", (animal.species for animal in animals))
        listing.take("species", "classifications")
    listing.put("image_id", image_ids)
    empty_photos = sum(not in_photo for in_photo in detections.animals.values())
    listing.note(empty_photos, "{} photo(s) have no confident animal, and were left out.")
    return listing


@dataclass(frozen=True)
class _BoxedRow:
    """A row of the listing that `with_animals` returns."""

    source: int  # the position of the row of the original listing that it is a copy of
    animal: DetectedAnimal | None = None  # None if the row stays as it was
    number: int | None = None  # counts the photo's boxes from 1, if it is not known which box the source row means

    @property
    def is_ambiguous(self) -> bool:
        return self.number is not None


def add_boxes(listing: Listing, finder: Finder, document: object, path: Path, confidence: float | None) -> Listing:
    """Return a copy of the listing in which the photos that had no box have those of the file at `path`."""
    detections = parse_detections(document, path, confidence)
    names = _detector_names(dict.fromkeys(listing.ours["path"]), finder, detections.animals)
    animals_by_photo = {
        photo: detections.animals[names[photo]] if photo in names else [] for photo in unboxed_photos(listing)
    }
    noted = replace(listing, notes=listing.notes + detections.notes)
    boxed = with_animals(noted, animals_by_photo, path.name, has_species=detections.has_species())
    empty = sorted(photo for photo, animals in animals_by_photo.items() if not animals)
    if empty:
        boxed.notes.append(f"{path} has no animal for {len(empty):,} photo(s), which stay whole: {some(empty)}.")
    return boxed


def unboxed_photos(listing: Listing) -> list[str]:
    """Return the `path` cell of each photo that has no box in any of its rows."""
    photos = listing.ours["path"]
    rows = zip(photos, listing.our_cells("bbox"), listing.our_cells("bbox_fraction"), strict=True)
    boxed = {photo for photo, box, fractions in rows if not (is_missing(box) and is_missing(fractions))}
    return [photo for photo in dict.fromkeys(photos) if photo not in boxed]


def with_animals(
    listing: Listing, animals_by_photo: Mapping[str, list[DetectedAnimal]], source: str, *, has_species: bool = False
) -> Listing:
    """Return a copy of the listing in which these photos have their animals' boxes. `source` names the detector.

    A photo with one row and one animal to identify keeps all its cells. With several of either, it is not known which
    row means which animal. The photo then gets a row per box, without the `PER_ANIMAL_COLUMNS`, and its names move
    to the header `identity_in_photo`. An animal that cannot be identified has the reason under `set_aside`.
    """
    rows = _boxed_rows(listing.ours["path"], animals_by_photo)
    given_boxes = listing.our_cells("bbox_fraction")
    boxed = replace(
        listing,
        theirs=listing.theirs.iloc[[row.source for row in rows]],
        ours=_copy_cells(listing, rows),
        origin=listing.origin | {"bbox_fraction": (source,)},
        notes=list(listing.notes),
    )
    if has_species:
        boxed.ours["species"] = _species_of_rows(boxed, rows, animals_by_photo)
        boxed.origin["species"] = (*listing.origin.get("species", ()), source)
    boxed.ours["bbox_fraction"] = [str(row.animal.box) if row.animal else given_boxes[row.source] for row in rows]
    set_rows_aside(boxed, [row.animal.set_aside if row.animal else "" for row in rows])

    photos = listing.ours["path"]
    ambiguous_photos = {photos[row.source] for row in rows if row.is_ambiguous}
    ambiguous_photos -= {photos[row.source] for row in rows if not row.is_ambiguous}
    _carry_names_of_photos(boxed, _names_by_photo(listing, ambiguous_photos))
    return boxed


def set_rows_aside(listing: Listing, reasons: Sequence[str]) -> None:
    """Put each row's reason, which is empty for most, under `set_aside`. What a person wrote there stays."""
    if any(reasons):
        cells = zip(listing.get(SET_ASIDE), reasons, strict=True)
        header = listing.header(SET_ASIDE) or SET_ASIDE
        listing.carry(header, (reason if is_missing(given) else given for given, reason in cells))


def _detector_names(photos: Iterable[str], finder: Finder, names: Collection[str]) -> dict[str, str]:
    """For each of the listing's photos, the one of the detector's `names` that its full path ends with, if any.

    Absolute names may come from another computer, so the folder that they all start with is ignored.
    """
    full_paths = {}
    for photo in photos:
        with suppress(ValueError):  # a missing photo is reported when its row is parsed
            full_paths[photo] = str(finder.find(photo).absolute())

    name_by_ending = {name.replace("\\", "/"): name for name in names}
    if name_by_ending and all(re.match("(.:)?/", ending) for ending in name_by_ending):
        root = commonpath([dirname(ending).lstrip("/") for ending in name_by_ending])
        name_by_ending = {ending.lstrip("/").removeprefix(root): name for ending, name in name_by_ending.items()}

    endings_by_path = match_ends(full_paths.values(), name_by_ending)
    name_by_photo = {}
    for photo, full_path in full_paths.items():
        endings = endings_by_path.get(full_path, ())
        if len(endings) == 1:
            name_by_photo[photo] = name_by_ending[endings[0]]
    return name_by_photo


def _boxed_rows(photos: list[str], animals_by_photo: Mapping[str, list[DetectedAnimal]]) -> list[_BoxedRow]:
    """The new rows for a listing whose rows name `photos`. An ambiguous photo's boxes all copy its first row."""
    rows_per_photo = Counter(photos)
    rows = []
    expanded = set()
    for source, photo in enumerate(photos):
        animals = animals_by_photo.get(photo)
        if not animals:
            rows.append(_BoxedRow(source))
        elif rows_per_photo[photo] == 1 and _has_one_subject(animals):
            subject, *others = animals
            rows.append(_BoxedRow(source, subject))
            rows += [_BoxedRow(source, animal, number) for number, animal in enumerate(others, 2)]
        elif photo not in expanded:
            rows += [_BoxedRow(source, animal, number) for number, animal in enumerate(animals, 1)]
            expanded.add(photo)
    return rows


def _has_one_subject(animals: list[DetectedAnimal]) -> bool:
    """Whether the first of a photo's animals is its only one, or the only one that can be identified."""
    first, *others = animals
    return not others or (not first.set_aside and all(animal.set_aside for animal in others))


def _copy_cells(listing: Listing, rows: list[_BoxedRow]) -> dict[str, list[str]]:
    """The cells of resight's columns for the new rows. An ambiguous row keeps only what holds for its whole photo."""
    photos = listing.ours["path"]
    rows_per_photo = Counter(photos)

    def cell_of(row: _BoxedRow, column: str) -> str:
        cell = listing.ours[column][row.source]
        if not row.is_ambiguous:
            return cell
        if column == "image_id":
            return f"{cell}#{row.number}"
        may_be_other_species = column == "species" and rows_per_photo[photos[row.source]] > 1
        if column in PER_ANIMAL_COLUMNS or may_be_other_species:
            return ""
        return cell

    cells = {}
    for column in listing.ours:
        cells[column] = [cell_of(row, column) for row in rows]
    return cells


def _species_of_rows(
    boxed: Listing, rows: list[_BoxedRow], animals_by_photo: Mapping[str, list[DetectedAnimal]]
) -> list[str]:
    """Each new row's species. The listing's own outranks the classifier's, unless the photo shows several species."""
    species = boxed.our_cells("species")
    for position, (row, photo) in enumerate(zip(rows, boxed.ours["path"], strict=True)):
        if row.animal is None:
            continue
        species_in_photo = {animal.species for animal in animals_by_photo[photo] if animal.species}
        if is_missing(species[position]) or len(species_in_photo) > 1:
            species[position] = row.animal.species
    return species


def _names_by_photo(listing: Listing, photos: Collection[str]) -> dict[str, list[str]]:
    """The identities that the listing gives in each of these photos. A photo with none is left out."""
    names = defaultdict[str, list[str]](list)
    for photo, name in zip(listing.ours["path"], listing.our_cells("identity"), strict=True):
        if photo in photos and not is_missing(name):
            names[photo].append(name)
    return dict(names)


def _carry_names_of_photos(boxed: Listing, names_by_photo: Mapping[str, list[str]]) -> None:
    """Keep the names that no box could be given, so that the user can assign them."""
    if not names_by_photo:
        return
    boxed.carry("identity_in_photo", ("; ".join(names_by_photo.get(photo, ())) for photo in boxed.ours["path"]))
    boxed.note(
        len(names_by_photo),
        "{} named photo(s) have several boxes or animals, so no box got a name: "
        f"{some(sorted(names_by_photo))}. To name them, edit the table that `check -o` writes.",
    )
