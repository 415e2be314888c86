"""Wild Me's COCO files, as WBIA and Wildbook export them."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from resight.data.cells import as_text, is_missing
from resight.data.formats.listing import Listing, shaped, texts
from resight.data.formats.species import separate_namesakes, separate_parts, separate_species
from resight.data.pairs import COLUMNS, STATES
from resight.data.sheets import limit_rows
from resight.runtime.errors import InputError

FIELDS = {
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
_BULK = {"segmentation", "segmentation_bbox", "area", "keypoints", "image_id", "category_id", "license"}


class _Entry(BaseModel, extra="allow"):
    id: int | str


class _Image(_Entry):
    file_name: str


class _Category(_Entry):
    name: str


class _Annotation(_Entry):
    image_id: int | str
    category_id: int | str | None = None
    individual_ids: list[int | str] | None = None
    review_ids: list[tuple[int | str, Any]] | None = None


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []
    parts: list[Any] | None = None


def read_coco(document: object, path: Path) -> Listing:
    file = shaped(document, _File, path, "a COCO file")
    limit_rows(path, len(file.annotations))
    images, species = {str(each.id): each for each in file.images}, {str(c.id): c.name for c in file.categories}
    if len(images) < len(file.images):
        raise InputError(f"{path} gives one id to several of its images.")
    records, animals = [], []
    for each in file.annotations:
        image = dict(images.get(str(each.image_id)) or {"file_name": f"image {each.image_id}, which is not listed"})
        record = image | dict(each) | {"category": species.get(str(each.category_id))}
        # WBIA lists the animal's annotations, and Wildbook its one number: either way the least names it.
        animals.append(min(map(str, each.individual_ids or [""])))
        if record.get("name") is None:
            record["name"] = animals[-1] and f"individual {animals[-1]}"
        records.append({key: record[key] for key in record if key not in {*_BULK, "individual_ids", "review_ids"}})

    root = path.absolute().parent
    root = root.parent if root.name.casefold() == "annotations" else root
    split = root / "images" / path.stem.removeprefix("instances_")
    cells = texts(records).set_axis([each.id for each in file.annotations])
    listing = Listing("coco", cells, split if split.is_dir() else root, anywhere=True, unit="annotation")
    for column, key in FIELDS.items():
        listing.take(column, key)
    listing.join("photo_size", "width", "height", gap=" x ")
    separate_parts(listing)
    if isinstance(document, dict) and "individual_id_mapping" in as_text(document.get("info")):
        separate_namesakes(listing, animals, "individual numbers")  # Wildbook's names need not be unique
    separate_species(listing)
    unannotated = images.keys() - {str(each.image_id) for each in file.annotations}
    listing.note(len(unannotated), "{} photo(s) have no annotation, and were left out.")
    listing.note(len(file.parts or ()), "{} body part(s) are listed apart from the annotations, and were not read.")
    _add_reviews(listing, file.annotations)
    return listing


def _add_reviews(listing: Listing, annotations: list[_Annotation]) -> None:
    said, ids = defaultdict[tuple[str, ...], set[str]](set), {str(each.id) for each in annotations}
    for each in annotations:
        for other, decision in each.review_ids or ():
            word = as_text(decision).casefold()
            if str(other) in ids and str(other) != str(each.id) and not is_missing(word) and word != "unreviewed":
                said[tuple(sorted((str(each.id), str(other))))].add(word)
    clear = [(*pair, *words, None) for pair, words in said.items() if len(words) == 1 and words <= set(STATES)]
    listing.reviews = pd.DataFrame(clear, columns=COLUMNS, dtype=object) if clear else None
    listing.note(
        len(said) - len(clear), "{} reviewed pair(s) have conflicting or unknown decisions, and were left out."
    )
