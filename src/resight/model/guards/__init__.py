"""The guards: checks that take back a decision where the error budget does not hold. They change no probability."""

from collections.abc import Sequence

import pandas as pd

from resight.features.pairs import Pair
from resight.model.guards.sides import guard_sides
from resight.model.model import Model
from resight.runtime.cache import Cache


def apply_guards(verdicts: pd.DataFrame, pairs: Sequence[Pair], model: Model, cache: Cache) -> pd.DataFrame:
    """Return the verdicts on `pairs`, with the `decision` and `reason` changed where a guard objects."""
    return guard_sides(verdicts, pairs, model.sides, cache)
