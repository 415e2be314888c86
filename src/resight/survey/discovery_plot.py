"""The discovery curve that goes beside capture histories. It flattens once most of the population is known."""

import io
import math

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

#: More labels, or longer ones, would run into each other or crowd out the plot.
MAX_LABELS = 25
MAX_LABEL_LENGTH = 30


def plot_discovery(occasions: pd.DataFrame) -> bytes:
    """Return a PNG of the new and the resighted individuals on each occasion, from `exports.occasion_table`."""
    number = occasions["number"]
    new = occasions["new"]
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.bar(number, new, color="#0b5cad", label="New")
    axes.bar(number, occasions["individuals"] - new, bottom=new, color="#b6cde6", label="Seen before")
    axes.plot(number, new.cumsum(), "o-", color="#1f2328", markersize=4, label="Known so far")

    labelled = occasions[:: math.ceil(len(occasions) / MAX_LABELS)]
    labels = labelled["occasion"].str[:MAX_LABEL_LENGTH]
    axes.set_xticks(labelled["number"], labels, rotation=40, ha="right", parse_math=False)
    axes.set(title="New individuals over time", xlabel="Occasion", ylabel="Individuals")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)

    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return png.getvalue()
