"""Making a verifier the catalogue's model."""

from resight.catalogue.store import Catalogue
from resight.verifier import Verifier


def adopt_model(catalogue: Catalogue, verifier: Verifier) -> None:
    """Make `verifier` the catalogue's model, in a transaction of its own."""
    with catalogue.act() as act:
        act.adopt(verifier)
