"""The ranges that the features had in training. A model records them, so that `resight drift` can check its traffic."""

from collections.abc import Sequence

import pandas as pd

from resight.features.columns import of_metadata
from resight.model.model import Model
from resight.runtime.arrays import Arrays
from resight.training.cross_validation import CrossValidation
from resight.training.pair_table import is_real

#: A range leaves out this much at each end, so that one odd training pair does not widen it.
QUANTILES = (0.01, 0.99)


def by_kind(features: pd.DataFrame, p_positive: "pd.Series[float]") -> dict[str, pd.DataFrame]:
    """The rows of the unlikely matches, and those of the likely ones.

    The two differ in every feature, and their mix is up to the caller, so each has ranges of its own.
    """
    likely = p_positive > 0.5
    return {"unlikely matches": features[~likely], "likely matches": features[likely]}


def range_record(cv: CrossValidation) -> Arrays:
    """The arrays for the model's record: for each kind of pair, the low and high ends, shape (2, features)."""
    real = cv.table[is_real(cv.table)]
    kinds = by_kind(real[_of_pixels(cv.features.names)], cv.verdicts["p_positive"][real.index])
    return {f"range of {kind}": rows.quantile(list(QUANTILES)).to_numpy() for kind, rows in kinds.items()}


def recorded_range(model: Model, kind: str) -> pd.DataFrame | None:
    """Two rows, the low and the high end of each feature that had any values. None if the model recorded no ranges."""
    ends = model.record.get(f"range of {kind}")
    if ends is None:
        return None
    return pd.DataFrame(ends, columns=_of_pixels(model.feature_names)).dropna(axis=1)


def _of_pixels(names: Sequence[str]) -> list[str]:
    """The names less those of metadata, which is optional, and whose time gaps grow with every season."""
    metadata = of_metadata(names)
    return [name for name in names if name not in metadata]
