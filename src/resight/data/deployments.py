"""Deployments: where each camera station is, and when its cameras worked."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import pandas as pd


class Deployment(NamedTuple):
    """One stretch of time for which a camera worked at a station. None means unknown."""

    station: str
    latitude: float | None
    longitude: float | None
    start: datetime | None
    end: datetime | None  # its last second. None also if the camera is still out


def deployment_table(deployments: Iterable[Deployment] = ()) -> pd.DataFrame:
    """Return a row per deployment, with its fields as the columns. An unknown value stays None."""
    return pd.DataFrame(list(deployments), columns=Deployment._fields, dtype=object)
