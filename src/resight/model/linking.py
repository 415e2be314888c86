"""The thresholds of identification, from searches among animals that the forest had not seen.

A search meets many strangers, so its best wrong candidate scores far higher than a random pair does, and the more
so as the catalogue grows. docs/catalogue.md has the method.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from resight.runtime.arrays import Floats, Indices
from resight.runtime.union_find import UnionFind

TAIL = 0.1  # the share of searches whose best wrong candidates are fitted
FEWEST_COUPLES = 3  # of animals, among those


@dataclass(frozen=True)
class Linking:
    false_link: float
    searches: int
    gallery: float  # the photos that each of them met, on average
    start: float  # the log-odds that the best wrong candidate passes in `TAIL` of them
    scale: float | None  # of the exponential tail beyond that, plus its standard error. None with too few animals
    new: float  # a photo with no candidate above this `p_positive` is a new animal
    recaptured: int  # animals

    @property
    def doubt(self) -> float:
        """Above this `p_positive`, a person is asked whether two individuals are one."""
        return min(_probability(self.start), 0.5)

    def link(self, best: Floats, met: Indices) -> float:
        """The lowest `p_positive` at which links keep the budget, or infinity.

        `best` has the top score of each search in a catalogue, and `met` how many photos each search met.
        Those above a threshold are its links, and the tail says how many of them strangers alone would have given.
        """
        # Halving a fold leaves most of its animals, and so more than half of its errors.
        exposure = np.maximum(met / self.gallery, np.sqrt(met / self.gallery)).sum()
        if self.scale is None or not self.false_link or not exposure:
            return np.inf
        allowed = self.false_link * np.arange(1, len(best) + 1)  # wrong links, with the best so many linked
        needed = self.start + self.scale * np.log(exposure * TAIL / allowed).clip(0)
        # Sure links would otherwise pay for doubtful ones, which are few and so cheap to ask about.
        needed = needed.clip(np.log(1 / self.false_link - 1))
        reached = needed[_log_odds(np.sort(best)[::-1]) >= needed]
        return _probability(reached[-1]) if len(reached) else np.inf


def fit_linking(
    pairs: pd.DataFrame, animal: Indices, sighting: Indices, met: Indices, false_link: float, missed_link: float
) -> Linking:
    """`pairs` has annotations `i` and `j`, their `label` and their out-of-fold `p`. The arrays are per annotation."""
    wrong = pairs[pairs["label"] == "negative"]
    searched = pd.concat([wrong, wrong.rename(columns={"i": "j", "j": "i"})]).sort_values("p").groupby("i").last()
    odds = _log_odds(searched["p"].to_numpy())
    start = float(np.quantile(odds, 1 - TAIL))
    # The errors of two look-alikes come together, so it is couples of animals that count as evidence.
    couples = len({frozenset(animal[[i, j]]) for i, j in searched["j"][odds > start].items()})

    # An animal stays whole if the strongest links that join its sightings are all seen. They are too few to show
    # a rare weak one, so a score that strangers seldom reach is always asked about.
    right, sets = pairs[pairs["label"] == "positive"].sort_values("p", ascending=False), UnionFind[tuple[int, int]]()
    ends = ([(animal[k], sighting[k]) for k in right[side]] for side in "ij")
    needed = [p for p, a, b in zip(right["p"], *ends, strict=True) if sets.join(a, b)]
    return Linking(
        false_link,
        len(searched),
        float(met[searched.index].mean()),
        start,
        float((odds[odds > start] - start).mean() * (1 + couples**-0.5)) if couples >= FEWEST_COUPLES else None,
        min(float(np.quantile(needed, missed_link, method="lower")), _probability(start), 0.5) if missed_link else 0.0,
        len(set(animal[right["i"]])),
    )


def _log_odds(p: Floats) -> Floats:
    p = np.clip(p, 1e-12, 1 - 1e-12)
    return np.log(p / (1 - p))


def _probability(odds: float) -> float:
    return float(1 / (1 + np.exp(-odds)))
