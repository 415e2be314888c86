"""Fitting the thresholds of identification, which `model.linking` explains and a catalogue applies.

Each annotation is searched for among animals that the forest had not seen. The best wrong candidates of those searches
set the threshold for links, and the weakest true matches that are needed set the threshold for new animals.
"""

import numpy as np
import pandas as pd

from resight.model.linking import EVEN_ODDS, TAIL_FRACTION, Linking, to_log_odds, to_probability
from resight.runtime.arrays import Indices
from resight.runtime.union_find import UnionFind

#: With fewer couples of animals in the tail, its scale is too uncertain, and automatic linking is off.
MIN_COUPLES = 3


def fit_linking(
    pairs: pd.DataFrame,
    animal: Indices,
    sighting: Indices,
    gallery_sizes: Indices,
    false_link: float,
    missed_link: float,
) -> Linking:
    """Fit the thresholds of identification to out-of-fold predictions.

    Args:
        pairs: the annotations `i` and `j` of each pair, its `label`, and its out-of-fold probability of a match, `p`.
        animal: a code for each annotation's individual.
        sighting: a code for each annotation's encounter.
        gallery_sizes: how many photos each annotation's search compared it with.
        false_link: the share of automatic links that may be wrong.
        missed_link: the share of recaptures that may be taken for new animals.
    """
    best_wrong = _best_wrong_candidates(pairs)
    log_odds = to_log_odds(best_wrong["p"].to_numpy())
    tail_start = float(np.quantile(log_odds, 1 - TAIL_FRACTION))
    in_tail = log_odds > tail_start

    # The errors of two look-alikes come together, so it is couples of animals that count as evidence.
    couples = len({frozenset(animal[[i, j]]) for i, j in best_wrong["j"][in_tail].items()})
    scale = None
    if couples >= MIN_COUPLES:
        scale = float((log_odds[in_tail] - tail_start).mean() * (1 + couples**-0.5))

    positives = pairs[pairs["label"] == "positive"]
    new_threshold = 0.0
    if missed_link:
        weakest_kept = float(np.quantile(_joining_scores(positives, animal, sighting), missed_link, method="lower"))
        # Those scores are too few to show a rare weak one, so a score that strangers seldom reach is asked about too.
        new_threshold = min(weakest_kept, to_probability(tail_start), EVEN_ODDS)

    return Linking(
        false_link=false_link,
        searches=len(best_wrong),
        gallery=float(gallery_sizes[best_wrong.index].mean()),
        start=tail_start,
        scale=scale,
        new=new_threshold,
        recaptured=len(set(animal[positives["i"]])),
    )


def _best_wrong_candidates(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return, indexed by each annotation `i`, its highest-scoring stranger `j` and their `p`."""
    negatives = pairs[pairs["label"] == "negative"]
    both_ways = pd.concat([negatives, negatives.rename(columns={"i": "j", "j": "i"})])
    return both_ways.sort_values("p").groupby("i").last()


def _joining_scores(positives: pd.DataFrame, animal: Indices, sighting: Indices) -> list[float]:
    """Return the `p` of the strongest pairs that join each animal's encounters: a maximum spanning forest.

    An animal stays one individual as long as none of these pairs is missed.
    """
    strongest_first = positives.sort_values("p", ascending=False)
    encounters = UnionFind[tuple[int, int]]()
    scores = []
    for i, j, p in zip(strongest_first["i"], strongest_first["j"], strongest_first["p"], strict=True):
        if encounters.join((animal[i], sighting[i]), (animal[j], sighting[j])):
            scores.append(p)
    return scores
