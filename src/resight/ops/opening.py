"""Opening a catalogue with all that it needs from the registry and from training."""

from os import PathLike
from pathlib import Path

from resight.catalogue.catalogue import Catalogue
from resight.catalogue.store import CatalogueStore
from resight.ops.loading import own_verifier
from resight.ops.teaching import teach


def open_catalogue(folder: str | PathLike[str]) -> Catalogue:
    """Return the catalogue in that folder. If there is none yet, its first `add` makes it.

    Raises `InputError` if the folder holds other things.
    """
    store = CatalogueStore(Path(folder))
    store.exists()
    return Catalogue(store, teach, own_verifier)
