"""Choosing the model that `resight serve` answers with. `ops.servers` then starts the service."""

from pathlib import Path

from resight.ops.loading import load_verifier
from resight.verifier import Verifier


def verifier_to_serve(model: str | None, catalogue_folder: Path | None) -> Verifier:
    """Return the model that was named, or else the catalogue's current model, or else the registry's only one."""
    if model or not catalogue_folder:
        return load_verifier(model)
    from resight.catalogue.store import CatalogueStore

    catalogue = CatalogueStore(catalogue_folder)
    adopted = catalogue.state().model
    catalogue.require_trust(adopted)
    return catalogue.verifier(adopted)
