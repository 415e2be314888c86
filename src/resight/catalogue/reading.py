"""Reading DATA of any kind: a user's files, a catalogue, or a catalogue file.

The rest of this package is imported only for a catalogue, so that other data is read without it.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from resight.data.reading import Data, Dataset, Options, path_of
from resight.runtime.outputs import holds_a_catalogue
from resight.vision.reading import read_dataset

if TYPE_CHECKING:
    from resight.catalogue.store import CatalogueStore
    from resight.vision.sides import SideModel


def read_annotations(data: Data, **options: Unpack[Options]) -> pd.DataFrame:
    """Read a table, a data frame, an export, a catalogue, a folder of photos or one photo, and check every row.

    Returns the annotation table. It has all of resight's columns, with None where a value is unknown, and then the
    file's other columns. Paths are absolute, boxes are in upright pixels, and time and place fall back on EXIF.
    Raises `InputError`, with every faulty row, unless `skip_bad` is given.
    """
    return read_any(data, **options).report_or_raise().table


def read_any(data: Data, side_model: "SideModel | None" = None, /, **options: Unpack[Options]) -> Dataset:
    """The dataset of `read_dataset` or, of a catalogue, its active annotations with their individuals as identities."""
    catalogue = catalogue_at(data)
    if catalogue is None:
        return read_dataset(data, side_model, **options)
    from resight.catalogue.tables import as_dataset, individuals_of

    state = catalogue.state()
    return as_dataset(state, individuals_of(state), needs_pixels=True, **options)


def catalogue_at(data: Data) -> "CatalogueStore | None":
    """The catalogue that the data is, or None. That of a catalogue file is a temporary copy, for reading."""
    path: Path = path_of(data)
    if not holds_a_catalogue(path):
        return None
    from resight.catalogue.exchange import readable_folder
    from resight.catalogue.store import CatalogueStore

    return CatalogueStore(readable_folder(path))
