"""How far the count of individuals may still be off, and so whether more questions are worth asking.

A duplicate is an animal that counts as two individuals, and a false merge is two animals that count as one. Some of
each are among the `doubts`, which give their chances. Other duplicates are matches too faint ever to be asked about,
and training has measured how many resightings go that way. Other false merges are wrong links, and spot checks measure
those.
"""

from dataclasses import dataclass

import numpy as np

from resight.catalogue.doubts import MILLIONTHS, doubts
from resight.catalogue.state import State
from resight.catalogue.thresholds import PRIOR_WRONG_LINKS, spot_checks

#: Besides what training found, it is as if one resighting had been missed in so many.
PRIOR_RESIGHTINGS = 100
#: The probability that the truth lies below a range, and also that it lies above.
OUTSIDE_RANGE = 0.1


@dataclass(frozen=True)
class Range:
    """A number of errors: how many to expect, and the least and the most that are plausible."""

    expected: float
    low: int
    high: int

    def __str__(self) -> str:
        return f"{self.low:,}" if self.low == self.high else f"{self.low:,} to {self.high:,}"


@dataclass(frozen=True)
class Estimate:
    """The errors that may remain among the individuals. Each range should hold the truth four times in five."""

    duplicates: Range  # by which the count is too high
    false_merges: Range  # by which it is too low
    links: int  # how many the model has made
    wrong_link_share: float
    spot_checks: int
    wrong_spot_checks: int

    def __str__(self) -> str:
        """The two ranges, in a sentence for an ecologist."""
        return (
            f"Probably {self.duplicates} animal(s) are counted twice, and {self.false_merges} are hidden in another's "
            "photos."
        )


def estimate(state: State) -> Estimate | None:
    """The errors that may remain. None if the model has no error budget for these animals, and so cannot tell."""
    linking = state.model.linking
    if linking is None:
        return None
    totals = doubts(state).totals
    missed = 1 + linking.missed
    found = PRIOR_RESIGHTINGS + linking.resightings - linking.missed
    never_asked = totals["resightings"] * missed / found
    checks = spot_checks(state)
    wrong_share = checks.wrong_share(linking.false_link)
    wrong_links = wrong_share * max(totals["links"] - checks.checked + checks.wrong, 0)
    return Estimate(
        duplicates=count_range(totals["duplicates"] / MILLIONTHS, never_asked, missed),
        false_merges=count_range(totals["false_merges"] / MILLIONTHS, wrong_links, PRIOR_WRONG_LINKS + checks.wrong),
        links=totals["links"],
        wrong_link_share=wrong_share,
        spot_checks=checks.checked,
        wrong_spot_checks=checks.wrong,
    )


def count_range(known: float, extrapolated: float, observed: float) -> Range:
    """The range of a count of rare errors.

    Args:
        known: how many to expect of the errors whose chances are known one by one.
        extrapolated: how many more to expect, from a rate.
        observed: how many errors that rate was measured on. The fewer, the less sure it is.
    """
    expected = known + extrapolated
    if not expected:
        return Range(0.0, 0, 0)
    # A negative binomial: a Poisson count, with the further variance of the rate.
    variance = expected * 1.001 + extrapolated**2 / observed
    size = expected**2 / (variance - expected)
    counts = np.arange(int(expected + 10 * variance**0.5) + 10)
    log_ratios = np.log((counts + size) / (counts + 1) * (1 - expected / variance))
    log_probabilities = size * np.log(expected / variance) + np.concatenate([[0], np.cumsum(log_ratios)])
    low, high = np.searchsorted(np.cumsum(np.exp(log_probabilities)), [OUTSIDE_RANGE, 1 - OUTSIDE_RANGE])
    return Range(round(expected, 2), int(low), int(high))
