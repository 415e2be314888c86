"""The reader of Wild Me's COCO files, as WBIA and Wildbook export them.

They extend COCO: an annotation has a name, an angle and a viewpoint, and may list reviews of its pairs with other
annotations. An image has a time and a place.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from resight.data.cells import as_text, is_missing
from resight.data.formats.json_files import cells_of_objects, validate
from resight.data.formats.listing import Format, Listing
from resight.data.formats.species import separate_namesakes, separate_parts, separate_species
from resight.data.pairs import COLUMNS, STATES
from resight.data.sheets import limit_rows
from resight.runtime.errors import InputError

#: The key, of an annotation or of its image, that fills each of resight's columns.
KEY_OF_COLUMN = {
    "image_id": "id",
    "path": "file_name",
    "identity": "name",
    "bbox": "bbox",
    "theta": "theta",
    "viewpoint": "viewpoint",
    "time": "date_captured",
    "latitude": "gps_lat_captured",
    "longitude": "gps_lon_captured",
    "encounter": "encounter_id",
    "species": "category",
}
#: Keys that are not carried into the table, since they are bulky or only refer to other parts of the file.
_DROPPED_KEYS = {
    *("segmentation", "segmentation_bbox", "area", "keypoints"),
    *("image_id", "category_id", "license", "individual_ids", "review_ids"),
}


class _Entry(BaseModel, extra="allow"):
    id: int | str  # compared as text, since a file may spell one id in both ways


class _Image(_Entry):
    file_name: str


class _Category(_Entry):
    name: str


class _Annotation(_Entry):
    image_id: int | str
    category_id: int | str | None = None
    individual_ids: list[int | str] | None = None
    review_ids: list[tuple[int | str, Any]] | None = None  # another annotation's id, and the pair's match state


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []
    parts: list[Any] | None = None


def read_coco(document: object, path: Path) -> Listing:
    """Return a listing with a row per annotation of `document`, which is the parsed JSON of the file at `path`."""
    file = validate(document, _File, path, "a COCO file")
    limit_rows(path, len(file.annotations))
    images = {str(image.id): image for image in file.images}
    if len(images) < len(file.images):
        raise InputError(f"{path} gives one id to several of its images.")
    category_names = {str(category.id): category.name for category in file.categories}

    cells = cells_of_objects(_flatten(annotation, images, category_names) for annotation in file.annotations)
    cells = cells.set_axis([annotation.id for annotation in file.annotations])
    listing = Listing(Format.COCO, cells, _photo_folder(path), anywhere=True, unit="annotation")
    for column, key in KEY_OF_COLUMN.items():
        listing.take(column, key)
    listing.join("photo_size", "width", "height", gap=" x ")

    separate_parts(listing)
    if _is_from_wildbook(document):  # where two animals may have one name, but never one number
        numbers = [_individual_number(annotation) for annotation in file.annotations]
        separate_namesakes(listing, numbers, "individual numbers")
    separate_species(listing)

    unannotated = images.keys() - {str(annotation.image_id) for annotation in file.annotations}
    listing.note(len(unannotated), "{} photo(s) have no annotation, and were left out.")
    listing.note(len(file.parts or ()), "{} body part(s) are listed apart from the annotations, and were not read.")
    _add_reviews(listing, file.annotations)
    return listing


def _flatten(
    annotation: _Annotation, images: Mapping[str, _Image], category_names: Mapping[str, str]
) -> dict[str, Any]:
    """One object with the keys of the annotation's image, its own keys, and the name of its category."""
    image = images.get(str(annotation.image_id))
    # A file name that cannot be found makes this row a fault, and lets the other rows be read.
    image_keys = dict(image) if image else {"file_name": f"image {annotation.image_id}, which is not listed"}
    flat = image_keys | dict(annotation)
    flat["category"] = category_names.get(str(annotation.category_id))
    box = flat.get("bbox")
    if isinstance(box, list) and box and all(isinstance(number, str) for number in box):
        flat["bbox"] = "; ".join(box)  # a converter from CSV or XML may leave its numbers in quotes
    if flat.get("name") is None:
        number = _individual_number(annotation)
        flat["name"] = f"individual {number}" if number else ""
    return {key: value for key, value in flat.items() if key not in _DROPPED_KEYS}


def _individual_number(annotation: _Annotation) -> str:
    """An id that is the same for all the annotations of one animal. Empty if there is none.

    In `individual_ids`, Wildbook gives the animal's one number, and WBIA the ids of all its annotations. Either way
    the least of them serves.
    """
    return min(map(str, annotation.individual_ids or ()), default="")


def _is_from_wildbook(document: object) -> bool:
    return isinstance(document, dict) and "individual_id_mapping" in as_text(document.get("info"))


def _photo_folder(path: Path) -> Path:
    """`images/NAME` for `annotations/instances_NAME.json`, if it exists. Otherwise the export's own folder."""
    export = path.absolute().parent
    if export.name.casefold() == "annotations":
        export = export.parent
    subset = export / "images" / path.stem.removeprefix("instances_")
    return subset if subset.is_dir() else export


def _add_reviews(listing: Listing, annotations: list[_Annotation]) -> None:
    """Fill `listing.reviews` with the reviewed pairs that have one match state, and a known one."""
    states_by_pair = _reviewed_states(annotations)
    rows = []
    for (a, b), states in states_by_pair.items():
        if len(states) == 1 and states <= set(STATES):
            (state,) = states
            rows.append((a, b, state, None))  # the file says nothing about photobombs
    if rows:
        listing.reviews = pd.DataFrame(rows, columns=COLUMNS, dtype=object)
    listing.note(
        len(states_by_pair) - len(rows),
        "{} reviewed pair(s) have conflicting or unknown decisions, and were left out.",
    )


def _reviewed_states(annotations: list[_Annotation]) -> dict[tuple[str, str], set[str]]:
    """The match states that reviews give to each pair of the file's annotations. Both may list the same review."""
    known_ids = {str(annotation.id) for annotation in annotations}
    states_by_pair = defaultdict[tuple[str, str], set[str]](set)
    for annotation in annotations:
        for other_id, decision in annotation.review_ids or ():
            a, b = sorted((str(annotation.id), str(other_id)))
            state = as_text(decision).casefold()
            is_reviewed = not is_missing(state) and state != "unreviewed"
            if is_reviewed and a != b and str(other_id) in known_ids:
                states_by_pair[a, b].add(state)
    return states_by_pair
