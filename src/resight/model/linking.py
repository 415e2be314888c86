"""The thresholds of identification: when a catalogue may link two annotations, or call one a new animal.

A search meets many strangers, so its best wrong candidate scores far higher than a random pair does, and the more so
as the catalogue grows. A threshold for pairs would therefore break the budget. Training runs searches among animals
that the forest had not seen, and fits an exponential tail to the log-odds of their best wrong candidates. A catalogue
then reads from that tail how many wrong links to expect above any threshold, at its own size.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from resight.runtime.arrays import Floats, Indices
from resight.runtime.union_find import UnionFind

#: The share of searches that form the tail. A larger one gives more evidence, but is less like the rare extremes.
TAIL_FRACTION = 0.1
#: With fewer couples of animals in the tail, its scale is too uncertain, and automatic linking is off.
MIN_COUPLES = 3
#: A candidate that is likelier a match than not is always asked about.
EVEN_ODDS = 0.5
#: Keeps the log-odds of 0 and 1 finite.
MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Linking:
    """What training learned about searches. Models and catalogues store it under these field names."""

    false_link: float  # the budget: the share of automatic links that may be wrong
    searches: int  # how many it was learned from
    gallery: float  # the photos that each of them met, on average
    start: float  # of the tail: the log-odds that the best wrong candidate exceeds in `TAIL_FRACTION` of them
    scale: float | None  # of the tail, in log-odds, plus its standard error. None with too few animals
    new: float  # a photo with no candidate above this `p_positive` is a new animal
    recaptured: int  # how many animals had a true match

    @property
    def doubt(self) -> float:
        """The `p_positive` above which a person is asked whether two individuals are one."""
        return min(_probability(self.start), EVEN_ODDS)

    def link(self, best: Floats, met: Indices) -> float:
        """Return the lowest `p_positive` at which a catalogue's links keep the budget, or infinity if there is none.

        `best` has the top `p_positive` of each search in the catalogue, and `met` how many photos each search met.
        The searches above a threshold are its links, and the tail says how many strangers alone would have given.
        """
        # How many of training's searches these are worth. Halving a fold leaves most of its animals, and so more than
        # half of its errors: hence the root, for galleries that are smaller than training's.
        relative_size = met / self.gallery
        exposure = np.maximum(relative_size, np.sqrt(relative_size)).sum()
        if self.scale is None or not self.false_link or not exposure:
            return np.inf

        # For each k, the log-odds above which no more wrong links are expected than k links may include.
        allowed_wrong = self.false_link * np.arange(1, len(best) + 1)
        needed = self.start + self.scale * np.log(exposure * TAIL_FRACTION / allowed_wrong).clip(0)
        # Each link must also keep the budget alone. Sure links would otherwise pay for uncertain ones, which are few
        # and so cheap to ask about.
        needed = needed.clip(np.log(1 / self.false_link - 1))
        kth_best = _log_odds(np.sort(best)[::-1])
        feasible = needed[kth_best >= needed]
        return _probability(feasible[-1]) if len(feasible) else np.inf


def fit_linking(
    pairs: pd.DataFrame, animal: Indices, sighting: Indices, met: Indices, false_link: float, missed_link: float
) -> Linking:
    """Fit the thresholds of identification to out-of-fold predictions.

    Args:
        pairs: the annotations `i` and `j` of each pair, its `label`, and its out-of-fold probability of a match, `p`.
        animal: a code for each annotation's individual.
        sighting: a code for each annotation's encounter.
        met: how many photos each annotation's search met.
        false_link: the share of automatic links that may be wrong.
        missed_link: the share of recaptures that may be taken for new animals.
    """
    best_wrong = _best_wrong_candidates(pairs)
    log_odds = _log_odds(best_wrong["p"].to_numpy())
    start = float(np.quantile(log_odds, 1 - TAIL_FRACTION))
    in_tail = log_odds > start

    # The errors of two look-alikes come together, so it is couples of animals that count as evidence.
    couples = len({frozenset(animal[[i, j]]) for i, j in best_wrong["j"][in_tail].items()})
    scale = None
    if couples >= MIN_COUPLES:
        scale = float((log_odds[in_tail] - start).mean() * (1 + couples**-0.5))

    positives = pairs[pairs["label"] == "positive"]
    new = 0.0
    if missed_link:
        weakest_kept = float(np.quantile(_joining_scores(positives, animal, sighting), missed_link, method="lower"))
        # Those scores are too few to show a rare weak one, so a score that strangers seldom reach is asked about too.
        new = min(weakest_kept, _probability(start), EVEN_ODDS)

    return Linking(
        false_link=false_link,
        searches=len(best_wrong),
        gallery=float(met[best_wrong.index].mean()),
        start=start,
        scale=scale,
        new=new,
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


def _log_odds(p: Floats) -> Floats:
    p = np.clip(p, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return np.log(p / (1 - p))


def _probability(log_odds: float) -> float:
    return float(1 / (1 + np.exp(-log_odds)))
