"""Making a verifier the catalogue's model, which `identify --model` and `train CATALOGUE` do.

Another model's scores mean something else, so adopting one starts every search again. That is slow, so it matters to
recognise the model that the catalogue already has.
"""

from collections.abc import Sequence

from resight.catalogue.records import Entry
from resight.catalogue.store import CatalogueStore, LostModel, model_key
from resight.catalogue.transaction import Transaction
from resight.retrieval.poses import with_pose
from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.vision.preparation import suited_pose


def adopt_model(catalogue: CatalogueStore, verifier: Verifier) -> None:
    """Make `verifier` the catalogue's model, in a transaction of its own."""
    with catalogue.transaction() as transaction:
        adopt_within(transaction, catalogue, verifier)


def adopt_within(transaction: Transaction, catalogue: CatalogueStore, verifier: Verifier) -> None:
    """Make `verifier` the catalogue's model. If it is that already, the scores stay and a lost file is restored."""
    adopted = transaction.state.model
    key = model_key(verifier)
    try:
        # The stored key may come from an earlier file format, so the copy is hashed again as it loads today.
        if model_key(catalogue.load_model(adopted)) == key:
            return
    except LostModel:
        pass
    model = catalogue.keep_model(verifier)
    if model.key != adopted.key:
        transaction.set_model(model)


def posed_for(verifier: Verifier, rows: Sequence[Entry], cache: Cache) -> Verifier:
    """The verifier with the pose that suits these photos, if it only ranks. A budget holds for one pose alone."""
    if not rows or verifier.model.card.linking:
        return verifier
    return with_pose(verifier, suited_pose([row.annotation for row in rows], cache))
