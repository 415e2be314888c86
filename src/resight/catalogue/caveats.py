"""From the guards' reasons to a `Caveat` for each pair, which says what its probability is no evidence of."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from resight.catalogue.records import Caveat
from resight.features.pairs import Pair
from resight.model.guards.reasons import UNFAMILIAR
from resight.model.guards.scenery import rests_on_scenery
from resight.model.linking import EVEN_ODDS
from resight.verifier import Verifier

#: A query of the model's own species has few unfamiliar candidates, and one of another species has almost only those.
MAX_UNFAMILIAR_FRACTION = 0.5


def caveats_of(pairs: Sequence[Pair], verdicts: pd.DataFrame, verifier: Verifier) -> list[Caveat]:
    """The caveat of each pair, from its row of `verdicts`.

    An unfamiliar pair's reason is silent on scenery. That is looked for here, since ranks and bursts depend on it.
    """
    caveats = [Caveat.of(reason) for reason in verdicts["reason"]]
    is_likely = verdicts["p_positive"] > EVEN_ODDS
    unchecked = np.flatnonzero(is_likely & (verdicts["reason"] == UNFAMILIAR)).tolist()
    on_scenery = rests_on_scenery([pairs[row] for row in unchecked], verifier.model.features, verifier.cache)
    for row in compress(unchecked, on_scenery):
        caveats[row] |= Caveat.SCENERY
    return caveats


def with_unfamiliar_searches(caveats: Sequence[Caveat], query_ids: Sequence[int]) -> list[Caveat]:
    """The caveats of some searches' pairs, with all of a query's pairs unfamiliar if most of them are.

    The check for other species lets a few photos through. A search gives those away, by the photos that resemble them.
    """
    is_unfamiliar = pd.Series([Caveat.UNFAMILIAR in caveat for caveat in caveats], dtype=float)
    fractions = is_unfamiliar.groupby(np.array(query_ids)).transform("mean")
    return [
        caveat | Caveat.UNFAMILIAR if fraction > MAX_UNFAMILIAR_FRACTION else caveat
        for caveat, fraction in zip(caveats, fractions, strict=True)
    ]
