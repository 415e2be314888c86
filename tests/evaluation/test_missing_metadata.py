from itertools import combinations

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from resight.evaluation.missing_metadata import missing_rate_gaps

TIME = "global(time_delta)"


def gap(dated, recaptured):
    """The gap among animals that are `dated` or not, of which the `recaptured` each have a positive pair."""
    rows = [(a, b, "negative") for a, b in combinations(range(len(dated)), 2)]
    rows += [(a, a, "positive") for a in recaptured]
    pairs = pd.DataFrame(rows, columns=["animal_a", "animal_b", "label"])
    pairs[TIME] = [1.0 if dated[a] and dated[b] else np.nan for a, b, _ in rows]
    return missing_rate_gaps(pairs)[TIME].item()


def test_dating_only_the_recaptured_animals_gives_a_wide_gap():
    assert gap([True] * 10 + [False] * 10, recaptured=range(10)) == 1 - 45 / 190


def test_a_gap_among_a_few_animals_is_put_down_to_chance():
    assert gap([True] * 3 + [False] * 3, recaptured=range(3)) == 0


@given(st.lists(st.booleans(), min_size=6, max_size=60))
def test_metadata_that_whole_animals_lack_gives_a_narrow_gap(dated):
    assert gap(dated, recaptured=range(len(dated))) < 0.3
