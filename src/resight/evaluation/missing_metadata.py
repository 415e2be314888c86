"""Whether the mere absence of metadata gives away a pair's label, as when only recaptured animals were dated."""

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from resight.features.columns import of_metadata

SIGNIFICANCE = 0.01  # strict, since nine or more features are tested and a failure stops the run


def missing_rate_gaps(pairs: pd.DataFrame) -> pd.DataFrame:
    """One row: for each metadata feature, how far its missing rate differs between positive and negative pairs.

    `pairs` are rows of the pair table. A gap is 0 where chance explains it, as it may among a few animals.
    """
    classes = [pairs[pairs["label"] == state] for state in ("positive", "negative")]
    # Pairs that share an animal share its metadata, so each class counts as many observations as it has animals.
    animals = np.array([len(np.unique(rows[["animal_a", "animal_b"]])) for rows in classes])
    gaps = dict.fromkeys(of_metadata(pairs.columns), 0.0)
    if animals.all():
        for name in gaps:
            rates = np.array([rows[name].isna().mean() for rows in classes])
            missing = np.rint(rates * animals).astype(int)
            if fisher_exact([missing, animals - missing]).pvalue < SIGNIFICANCE:
                gaps[name] = float(np.ptp(rates))
    return pd.DataFrame([gaps])
