"""The few numbers by which the size and the record of the whole catalogue bear on each decision.

They are rounded, so that they seldom change. Everything else about an animal depends only on its neighbours, and so
need not be worked out again until one of those changes.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from resight.catalogue.events import SPOT_CHECK, EventKind
from resight.catalogue.forecasts import correction
from resight.catalogue.state import State, once_per_state
from resight.model.likeness import NO_SUPPORT, USUAL_WEIGHTS, Weights, log_odds_of, probability_of
from resight.model.linking import EVEN_ODDS, Linking
from resight.runtime.arrays import Floats, Indices

#: The merge threshold of a model with no error budget. Its probabilities are not calibrated for these animals, so only
#: its strongest matches are worth a question on two individuals.
UNCALIBRATED_MERGE_THRESHOLD = 0.9
#: The link threshold is rounded up to a multiple of this, and the crowding to the nearest one. Both are log-odds.
LINK_STEP = 0.1
CROWDING_STEP = 0.25
#: Before any spot check, it is as if so many had been wrong, among as many as the budget allows one wrong link in.
PRIOR_WRONG_LINKS = 0.5


@dataclass(frozen=True)
class LinkThresholds:
    """The probabilities at which a catalogue does something, and how it weighs two animals' photos."""

    link: float = math.inf  # from here up, the model links. Infinite if no link would keep the error budget
    new: float = 0  # an animal with no candidate from here up is marked new
    merge: float = UNCALIBRATED_MERGE_THRESHOLD  # from here up, a person must say whether two individuals are one
    faint: float = UNCALIBRATED_MERGE_THRESHOLD  # a pair that scores lower is no evidence about an individual
    weights: Weights | None = None  # of likeness. None if the model's probabilities are not calibrated
    crowding: float = 0  # how far likeness is lowered, since there are more animals to choose from than in training
    correction: float = 0  # how far it is raised, since people found more matches than it forecast
    of_best_pair: bool = True  # whether `link` and `new` are for the best pair's probability, and not for likeness

    @property
    def shift(self) -> float:
        """What this catalogue adds to the likeness that training would give."""
        return self.correction - self.crowding


class SpotChecks(NamedTuple):
    """What people have said of the links that were drawn at random."""

    checked: int
    wrong: int

    def wrong_share(self, false_link: float) -> float:
        """The estimated share of all links that are wrong, given the model's budget."""
        return (PRIOR_WRONG_LINKS + self.wrong) / (1 / false_link + self.checked) if false_link else 0


class _Grounds(NamedTuple):
    """The thresholds, and what they were worked out from."""

    best_scores: Floats
    gallery_sizes: Indices
    spot_checks: SpotChecks
    thresholds: LinkThresholds


@once_per_state
def thresholds_of(state: State) -> LinkThresholds:
    """The thresholds for this catalogue. That for links depends on its size, its matches and its spot checks."""
    linking = state.model.linking
    if linking is None:
        return LinkThresholds()

    def update(before: _Grounds, _: Collection[int]) -> _Grounds:
        best_scores = state.column(_best_linkable_score, float)
        gallery_sizes = state.column(_gallery_size, int)
        checks = spot_checks(state)
        same_searches = np.array_equal(best_scores, before.best_scores) and np.array_equal(
            gallery_sizes, before.gallery_sizes
        )
        if same_searches and checks == before.spot_checks:
            return before
        return _Grounds(best_scores, gallery_sizes, checks, _thresholds(linking, best_scores, gallery_sizes, checks))

    nothing = np.zeros(0, int)
    grounds = state.kept_up(thresholds_of, update, _Grounds(np.zeros(0), nothing, SpotChecks(0, 0), LinkThresholds()))
    return replace(grounds.thresholds, correction=correction(state))


def spot_checks(state: State) -> SpotChecks:
    """The spot checks in force. One that a second look has overruled is not among them."""
    about = state.ids_where(_has_spot_check)
    answers = {event for each in about for event in state.history.about(each) if event.value == SPOT_CHECK and event.b}
    return SpotChecks(len(answers), sum(answer.kind != EventKind.POSITIVE for answer in answers))


def _thresholds(linking: Linking, best_scores: Floats, gallery_sizes: Indices, checks: SpotChecks) -> LinkThresholds:
    wrong_share = checks.wrong_share(linking.false_link)
    if wrong_share > linking.false_link:  # the estimate was too hopeful by that factor, so the aim is that much lower
        linking = replace(linking, false_link=linking.false_link**2 / wrong_share)
    link = linking.link_threshold(best_scores[best_scores > 0], gallery_sizes)
    if link <= 1:
        link = probability_of(LINK_STEP * math.ceil(log_odds_of(link) / LINK_STEP))
    crowding = CROWDING_STEP * round(linking.crowding(gallery_sizes) / CROWDING_STEP)
    return LinkThresholds(
        link=link,
        new=linking.new,
        merge=EVEN_ODDS,
        faint=min(probability_of(NO_SUPPORT + crowding), UNCALIBRATED_MERGE_THRESHOLD),
        weights=linking.weights or USUAL_WEIGHTS,
        crowding=crowding,
        of_best_pair=linking.weights is None,
    )


def _best_linkable_score(state: State, annotation_id: int) -> float:
    key = state.entries[annotation_id].search_key
    return max([score.p for score in state.scores.involving(key) if score.linkable and score.query == key], default=0)


def _gallery_size(state: State, annotation_id: int) -> int:
    search = state.searches.get(state.entries[annotation_id].search_key)
    return search.gallery_size if search else 0


def _has_spot_check(state: State, annotation_id: int) -> bool:
    return any(event.value == SPOT_CHECK for event in state.history.ever_about(annotation_id))
