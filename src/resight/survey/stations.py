"""Where a survey's stations are."""

import numpy as np
import pandas as pd

from resight.data.deployments import by_station
from resight.survey.effort import Effort
from resight.survey.histories import Histories

Place = tuple[float, float]  # latitude and longitude


def station_places(effort: Effort, histories: Histories) -> dict[str, Place]:
    """Return the place of each station that has one: that of its deployments in the survey, or else of its photos.

    Where those differ a little, as facing cameras do, it is the one nearest to their median.
    """
    columns = ["station", "latitude", "longitude"]
    of_photos = pd.concat([effort.photos[columns], histories.photos[columns]]).dropna()
    places = {str(station): _middle_place(rows) for station, rows in of_photos.groupby("station")}

    middles = [occasion.middle for occasion in histories.occasions if occasion.middle]
    for station, deployments in by_station(effort.deployments).items():
        placed = [each for each in deployments if each.latitude is not None and each.longitude is not None]
        if middles and placed:  # a station may have been moved between seasons
            gaps = [min(map(each.gap_to, middles)) for each in placed]
            placed = [each for each, gap in zip(placed, gaps, strict=True) if gap == min(gaps)]
        if placed:
            places[station] = _middle_place(pd.DataFrame(placed))
    return places


def _middle_place(rows: pd.DataFrame) -> Place:
    places = rows[["latitude", "longitude"]].astype(float).to_numpy()
    latitude, longitude = places[np.linalg.norm(places - np.median(places, axis=0), axis=1).argmin()]
    return float(latitude), float(longitude)
