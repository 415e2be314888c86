"""How much better one model may score than an equally good one, by luck."""

import numpy as np
from scipy.stats import norm

from resight.evaluation.intervals import resample_ranking
from resight.evaluation.training_record import recorded_verdicts
from resight.runtime.arrays import Arrays
from resight.training.split import Split

#: How often the best of some equally good candidates may pass for better. It is one tail of a 95% interval.
SIGNIFICANCE = 0.025


def chance_gain(split: Split, record: Arrays, rival_record: Arrays, candidates: int) -> float:
    """The largest gain in average precision over the rival that chance explains, for the best of so many candidates.

    Both training records must hold out-of-fold verdicts on the split's evaluation pairs. The standard error of the
    gain comes from scoring both on the same resamples of animals, and `SIGNIFICANCE` is shared among the candidates
    (Bonferroni's correction).
    """
    population = split.population
    index_of_key = {annotation.key.encode(): k for k, annotation in enumerate(population.annotations)}
    pairs = split.pairs.merge(recorded_verdicts(record, index_of_key), on=["i", "j"])
    pairs = pairs.merge(recorded_verdicts(rival_record, index_of_key), on=["i", "j"], suffixes=("", "_rival"))
    positive = (pairs["label"] == "positive").to_numpy()
    animals = population.animal[pairs[["i", "j"]].to_numpy()]

    ours = resample_ranking(pairs["p_positive"].to_numpy(), positive, animals)["average_precision"]
    theirs = resample_ranking(pairs["p_positive_rival"].to_numpy(), positive, animals)["average_precision"]
    standard_error = np.nanstd(ours - theirs)
    return float(norm.isf(SIGNIFICANCE / candidates) * standard_error)
