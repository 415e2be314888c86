"""When a catalogue learns from its own photos, and how it changes to what it has learned.

A catalogue that was given no model is self-taught. It learns again whenever it has many more photos, or many more
confirmed animals, than it last learned from. A model that someone gave it is never replaced. The learning itself is a
`Teacher`'s, since nothing here may load a training library.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from immutables import Map

from resight.catalogue.agenda import agenda
from resight.catalogue.labels import GROWTH_TO_RETRAIN, worth_retraining
from resight.catalogue.linking import link_automatically
from resight.catalogue.records import SELF_TAUGHT, AdoptedModel, Scores, SearchResults
from resight.catalogue.searcher import Searcher
from resight.catalogue.searching import due_for_search, search_and_verify
from resight.catalogue.state import State
from resight.catalogue.store import CatalogueStore, LostModel
from resight.model.model import Model
from resight.model.ranking import ranking_model
from resight.verifier import Verifier
from resight.vision.description import Extractor

log = logging.getLogger("resight")

#: Returns the best model that a catalogue's photos and answers allow, which may be one that only ranks.
Teacher = Callable[[CatalogueStore], Model]

#: With fewer annotations than this, there is nothing to learn, and a person can compare them all anyway.
MIN_ANNOTATIONS = 20


class Experience(NamedTuple):
    """How much a catalogue had to learn from. A self-taught model keeps it among its card's metrics."""

    annotations: int
    resighted: int  # the animals that people have confirmed in two encounters

    @classmethod
    def of(cls, model: Model) -> "Experience":
        """What a self-taught model learned from."""
        return cls(*(int(model.card.metrics[f"catalogue/{name}"]) for name in cls._fields))

    @classmethod
    def available_in(cls, state: State) -> "Experience":
        """What there is to learn from now."""
        totals = agenda(state).totals
        return cls(totals["annotations"], totals["resighted"])

    def metrics(self) -> dict[str, float]:
        """The entries for the card."""
        return {f"catalogue/{name}": value for name, value in self._asdict().items()}


def untaught_verifier() -> Verifier:
    """The model of a new catalogue that was given none. It ranks by keypoints, until the catalogue has learned."""
    return _self_taught(ranking_model(Extractor(background=True)), Experience(0, 0))


def as_given(verifier: Verifier) -> Verifier:
    """The verifier, renamed if another catalogue taught it, so that this one never replaces it."""
    if not verifier.version.startswith(SELF_TAUGHT):
        return verifier
    return Verifier(verifier.model.with_card(model_version=f"a copy of {verifier.version}"), verifier.cache)


def is_due_to_learn(catalogue: CatalogueStore, state: State) -> bool:
    """Whether the catalogue is self-taught, and enough has changed since it last learned."""
    if not state.model.is_self_taught:
        return False
    now = Experience.available_in(state)
    if now.annotations < MIN_ANNOTATIONS:
        return False
    try:
        before = Experience.of(catalogue.verifier(state.model).model)
    except LostModel:
        return True
    has_grown = now.annotations >= GROWTH_TO_RETRAIN * before.annotations
    return has_grown or worth_retraining(state, now.resighted, len(agenda(state).queue), before.resighted)


def learn(catalogue: CatalogueStore, teacher: Teacher) -> Verifier:
    """Return the catalogue's next self-taught model, which `change_model` then puts in place."""
    state = catalogue.state()
    log.info("Learning from the catalogue's %s annotations. That takes a few minutes", f"{len(state.active):,}")
    return _self_taught(teacher(catalogue), Experience.available_in(state))


def change_model(
    catalogue: CatalogueStore, former: AdoptedModel, verifier: Verifier, search_first: bool = False
) -> None:
    """Replace the catalogue's model, if that is still the `former`. The caller holds the lock on adding and searching.

    A new model starts every search again. With `search_first`, those are done before it takes over, so that a review
    does not run out of questions meanwhile.
    """
    if catalogue.state().model != former:
        return
    model = catalogue.keep_model(verifier)
    results = SearchResults()
    if search_first:
        unsearched = replace(catalogue.state(), model=model, searches=Map(), scores=Scores())
        results = search_and_verify(Searcher(catalogue, unsearched), unsearched, due_for_search(catalogue, unsearched))
    with catalogue.transaction() as transaction:
        if transaction.state.model == former:  # a training needs no lock to give the catalogue its model
            transaction.set_model(model)
            transaction.add_results(results)
            link_automatically(transaction)


def _self_taught(model: Model, experience: Experience) -> Verifier:
    version = f"{SELF_TAUGHT}({experience.annotations} photos, {experience.resighted} confirmed animals)"
    return Verifier(model.with_card(model_version=version, metrics=model.card.metrics | experience.metrics()))
