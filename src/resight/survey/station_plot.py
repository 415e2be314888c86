"""The plot of a survey's stations and sightings: a map if they have places, and else a bar for each station."""

import io
import math
from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from resight.survey.stations import Place

#: A coarse map shows only the cells of a grid of so many degrees, which is about 11 km.
COARSE_DEGREES = 0.1
#: More names would hide the points.
MAX_LABELS = 40
MAX_LABEL_LENGTH = 24
BLUE = "#0b5cad"


def plot_stations(photos: pd.DataFrame, stations: Mapping[str, Place | None], is_coarse: bool) -> bytes | None:
    """Return a PNG of where the individuals of these photos were seen, or None if nothing says where.

    `stations` has every station that worked, with its place if it has one. A coarse plot names none of them.
    """
    placed = {station: place for station, place in stations.items() if place}
    at_station = pd.DataFrame(placed, ["latitude", "longitude"]).T.reindex(photos["station"]).set_axis(photos.index)
    places = at_station.astype(float).fillna(photos[["latitude", "longitude"]].astype(float))
    sightings = places.assign(identity=photos["identity"]).dropna()

    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    if len(sightings):
        _draw_map(axes, sightings, placed, is_coarse)
    elif stations and not is_coarse:
        counts = photos.groupby("station")["identity"].nunique().reindex(list(stations), fill_value=0)
        _draw_bars(axes, counts)
    else:
        return None
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return png.getvalue()


def _draw_map(axes: Axes, sightings: pd.DataFrame, stations: Mapping[str, Place], is_coarse: bool) -> None:
    columns = ["latitude", "longitude"]
    worked = pd.DataFrame(list(stations.values()), list(stations), columns, dtype=float)
    if is_coarse:
        sightings = sightings.assign(**{column: _cell_centre(sightings[column]) for column in columns})
        worked = worked.apply(_cell_centre).drop_duplicates()
    counts = sightings.groupby(columns)["identity"].nunique().reset_index()

    points = axes.scatter(
        counts["longitude"],
        counts["latitude"],
        60 * counts["identity"] * min(1, 15 / counts["identity"].max()),
        BLUE,
        alpha=0.45,
        linewidths=0,
    )
    points.set_label(
        f"Individuals seen: 1 to {counts['identity'].max()}" if counts["identity"].max() > 1 else "An individual"
    )
    if len(worked):
        axes.scatter(
            worked["longitude"],
            worked["latitude"],
            s=18,
            c="#1f2328",
            marker="+",
            label="Stations" if is_coarse else "Station",
        )
    if not is_coarse and len(worked) <= MAX_LABELS:
        for name, (latitude, longitude) in worked.iterrows():
            label = str(name)[:MAX_LABEL_LENGTH]
            axes.annotate(label, (longitude, latitude), (6, 6), textcoords="offset points", size=8, parse_math=False)

    axes.set(xlabel="Longitude", ylabel="Latitude")
    axes.margins(0.12)
    axes.set_aspect(1 / max(math.cos(math.radians(counts["latitude"].mean())), 0.1), adjustable="datalim")
    axes.ticklabel_format(useOffset=False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, markerscale=0.8)


def _draw_bars(axes: Axes, counts: "pd.Series[int]") -> None:
    axes.bar(range(len(counts)), counts, color=BLUE)
    step = math.ceil(len(counts) / MAX_LABELS)
    labels = [str(name)[:MAX_LABEL_LENGTH] for name in counts.index[::step]]
    axes.set_xticks(range(0, len(counts), step), labels, rotation=45, ha="right", parse_math=False)
    axes.set(xlabel="Station", ylabel="Individuals seen")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def _cell_centre(degrees: "pd.Series[float]") -> "pd.Series[float]":
    return (degrees // COARSE_DEGREES + 0.5) * COARSE_DEGREES
