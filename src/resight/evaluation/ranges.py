"""The ranges of the features in training, which a model keeps so that drift can be found later."""

import pandas as pd

from resight.features.metadata import GLOBAL_NAMES
from resight.model.model import Model
from resight.runtime.arrays import Arrays
from resight.training.cross_validation import CrossValidation

QUANTILES = (0.01, 0.99)
KINDS = ("unlikely matches", "likely matches")


def by_kind(features: pd.DataFrame, p_positive: "pd.Series[float]") -> dict[str, pd.DataFrame]:
    """Matches and non-matches differ in every feature, and their mix is up to the caller. So they are kept apart."""
    return {kind: features[(p_positive > 0.5) == bool(likely)] for likely, kind in enumerate(KINDS)}


def range_record(trial: CrossValidation) -> Arrays:
    real = trial.table[trial.table["made"] == ""]
    kinds = by_kind(real[_measured(trial.features.names)], trial.verdicts["p_positive"][real.index])
    return {f"range of {kind}": rows.quantile(list(QUANTILES)).to_numpy() for kind, rows in kinds.items()}


def recorded_range(model: Model, kind: str) -> pd.DataFrame | None:
    """The low and the high end of each feature that had any. Models of an early release have no such record."""
    ends = model.record.get(f"range of {kind}")
    return None if ends is None else pd.DataFrame(ends, columns=_measured(model.features.names)).dropna(axis=1)


def _measured(names: list[str]) -> list[str]:
    """Metadata is optional, and time gaps grow with every season."""
    return [name for name in names if name not in GLOBAL_NAMES]
