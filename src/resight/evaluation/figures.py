"""The figures of a report. `panels` makes a PNG, and each of the other functions draws one kind of panel in it."""

import io
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.metrics import roc_auc_score, roc_curve

from resight.evaluation.metrics import Classified, mcc
from resight.runtime.arrays import Floats, Mask

Item = TypeVar("Item")

OURS = "#0b62b0"
BASELINE = "#8c959f"
WARM = "#d1600a"
METHODS = {"boats": "BOATS-style", "roc_algebra": "ROC algebra", "exhaustive": "exhaustive search"}
SHOWN_FEATURES = 12
#: The margins of a panel, in inches. They are fixed, since Matplotlib's own layouts double the time of a figure.
RIGHT_MARGIN = 0.25
BOTTOM_MARGIN = 0.7
TOP_MARGIN = 0.35


class Scores(NamedTuple):
    """What a histogram shows."""

    result: Classified
    of_baseline: bool  # LNBNN's scores, and not the model's


def panels(draw: Callable[[Axes, Item], None], items: Sequence[Item], height: float = 3.5, left: float = 0.8) -> bytes:
    """A PNG with one panel per item, two across. Each is `height` inches high, with `left` inches for its labels."""
    across = min(len(items), 2)
    down = math.ceil(len(items) / 2)
    width = 5 if across > 1 else 6.5
    figure = Figure(figsize=(width * across, height * down))
    axes_width = (width - left - RIGHT_MARGIN) / (width * across)
    axes_height = (height - BOTTOM_MARGIN - TOP_MARGIN) / (height * down)
    for place, item in enumerate(items):
        row, column = divmod(place, 2)
        x = (column + left / width) / across
        y = (down - 1 - row + BOTTOM_MARGIN / height) / down
        axes = figure.add_axes((x, y, axes_width, axes_height))
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes, item)
        axes.title.set_fontsize(11)
        _, labels = axes.get_legend_handles_labels()
        if labels:
            axes.legend(loc="best", frameon=False, fontsize=9, ncols=1 + len(labels) // 6)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=96)
    return png.getvalue()


def confusion(axes: Axes, result: Classified) -> None:
    """The confusion matrix, shaded by the fraction of each true class."""
    counts = result.confusion()
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if fractions[row, column] > 0.5 else "black"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(counts)), result.classes)
    axes.set_yticks(range(len(counts)), result.classes)
    axes.set(title=result.title, xlabel="predicted", ylabel="labelled")


def roc(axes: Axes, result: Classified) -> None:
    """The ROC curves of the model and of the baseline, with the low false-positive rates stretched."""
    truth = result.truth == 0
    for name, score, colour in (("resight", result.score, OURS), ("LNBNN", result.lnbnn, BASELINE)):
        if score is not None:
            false_positives, found, _ = roc_curve(truth, score)
            axes.plot(false_positives, found, color=colour, label=f"{name}, AUC {roc_auc_score(truth, score):.3f}")
    axes.set_xscale("symlog", linthresh=0.001, linscale=0.3)
    axes.set_xticks([0, 0.001, 0.01, 0.1, 1], ["0", "0.1%", "1%", "10%", "100%"])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(
        title=result.title,
        xlabel="other pairs taken for it",
        ylabel=f"{result.classes[0]} pairs found",
        xlim=(0, 1),
        ylim=(0, 1.02),
    )


def histogram(axes: Axes, item: Scores) -> None:
    """The scores of the class that is sought, and of the other pairs."""
    result, baseline = item
    score = result.lnbnn if baseline and result.lnbnn is not None else result.score
    for rows, name, colour in ((result.truth != 0, "other", BASELINE), (result.truth == 0, result.classes[0], OURS)):
        axes.hist(score[rows], np.histogram_bin_edges(score, 30).tolist(), color=colour, alpha=0.65, label=name)
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
    axes.set(title=result.title, xlabel="LNBNN score" if baseline else "resight's score", ylabel="pairs")


def importances(axes: Axes, item: tuple[str, pd.Series]) -> None:
    """The most important features, from a title and each feature's importance."""
    title, values = item
    top = values.nlargest(SHOWN_FEATURES)[::-1]
    axes.barh(top.index, top, color=OURS)
    axes.tick_params(axis="y", labelsize=8)
    axes.set(title=title, xlabel="share of the gain from all splits")


def photobomb_threshold(axes: Axes, item: tuple[Classified, tuple[Floats, Floats], float | None]) -> None:
    """The curve that the veto was chosen on, and the MCC that such a choice reaches on held-out folds."""
    result, curve, veto = item
    axes.plot(*curve, color=OURS, label="on the pairs that set the veto")
    if veto is not None:
        held_out = mcc(result.confusion())
        axes.axvline(veto, color=WARM, linestyle="--", label=f"veto above {veto:.3f}")
        axes.plot(veto, held_out, "o", color=WARM, label=f"held out: MCC {held_out:.3f}")
    axes.set(title=result.title, xlabel="threshold", ylabel="MCC", xlim=(0, 1))


def reliability(axes: Axes, item: tuple[Classified, Floats]) -> None:
    """How often pairs were matches against their probability, with calibration and from the given uncalibrated ones."""
    result, uncalibrated = item
    axes.plot([0, 1], [0, 1], color="#d0d7de")
    for name, score, colour in (("forest", uncalibrated, BASELINE), ("calibrated", result.score, OURS)):
        pairs = pd.DataFrame({"said": score, "was": result.truth == 0})
        tenths = pairs.groupby(np.minimum(score * 10, 9).astype(int)).mean()
        brier = np.mean((pairs["said"] - pairs["was"]) ** 2)
        axes.plot(tenths["said"], tenths["was"], "o-", color=colour, label=f"{name}, Brier score {brier:.4f}")
    axes.set(title=result.title, xlabel="probability of a match", ylabel="share that were matches")


def budget(axes: Axes, curve: pd.DataFrame) -> None:
    """How much is decided under each budget of `analyses.budget_curve`."""
    axes.plot(curve["factor"], curve["positives_accepted"], "o-", color=OURS, label="true matches accepted")
    axes.plot(curve["factor"], curve["automatic"], "o-", color=WARM, label="all pairs decided")
    axes.axvline(1, color=BASELINE, linestyle="--", label="this model's budget")
    axes.set(xscale="log", xlabel="budget: false matches, missed matches", ylim=(0, 1.02))
    budgets = curve[["false_match_budget", "missed_match_budget"]].to_numpy() * 100
    axes.set_xticks(curve["factor"], [f"{false:.3g}%\n{missed:.3g}%" for false, missed in budgets])
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def cmc(axes: Axes, curve: pd.DataFrame) -> None:
    """The curves of `analyses.reranking`."""
    for column, name, colour in (("reranked", "re-ranked by resight", OURS), ("lnbnn", "LNBNN", BASELINE)):
        axes.plot(
            curve["rank"],
            curve[column],
            "o-",
            markersize=3,
            color=colour,
            label=f"{name}: {curve[column][0]:.0%} at rank 1",
        )
    axes.set(xlabel="rank", ylabel=f"share of {curve['queries'][0]} queries matched", xticks=curve["rank"])
    axes.set_ylim(max(curve[["lnbnn", "reranked"]].min(axis=None) - 0.1, 0), 1.01)
    axes.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))  # whole percents, as the labels are
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def pruning(axes: Axes, curve: pd.DataFrame) -> None:
    """The curve of `analyses.pruning_curve`."""
    axes.plot(curve["dimensions"], curve["mcc"], "o-", color=OURS)
    axes.set(title="Match state, ranked sample", xscale="log", xlabel="features kept", ylabel="MCC")
    axes.set_xticks([1, 2, 5, 10, 25, 50, 100], ["1", "2", "5", "10", "25", "50", "100"])


def boundary(axes: Axes, item: tuple[Floats, Mask, dict[str, Floats]]) -> None:
    """The pairs and the boundaries of `boolean_forms.boundaries`. Each boundary is a staircase."""
    scores, truth, fitted = item
    low = scores.min(axis=0) / 2 + 1e-9  # a logit axis can show neither 0 nor 1
    high = (1 + scores.max(axis=0)) / 2 - 1e-9
    for rows, name, colour in ((~truth, "other", BASELINE), (truth, "match", OURS)):
        axes.scatter(scores[rows, 0], scores[rows, 1], s=5, color=colour, alpha=0.5, linewidths=0, label=name)
    for (name, thresholds), style in zip(fitted.items(), ("r-", "g--", "k:"), strict=True):
        x, y = np.clip(thresholds[np.argsort(thresholds[:, 0])], low, high).T
        floor = np.minimum.accumulate(y)
        axes.step([*x[:1], *x, high[0]], [high[1], *floor, *floor[-1:]], style, where="post", label=METHODS[name])
    axes.set(xscale="logit", yscale="logit", xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set(title="Accepted: above and right of a line", xlabel="p_positive, signature", ylabel="p_positive, coarse")
    axes.minorticks_off()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")


def rank_cdf(axes: Axes, item: tuple[int, pd.DataFrame]) -> None:
    """The matches that each matcher finds by each rank, in the largest database with so many matching photos."""
    matches, curves = item
    size = curves["size"].max()
    for name, curve in curves[curves["size"] == size].groupby("matcher", sort=False):
        axes.plot(curve["rank"], curve["cdf"], label=name)
    axes.set(title=f"{matches} matching among {size:,} photos", xscale="log", ylim=(0, 1.02))
    axes.set(xlabel="ranks reviewed", ylabel="matches found")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def rejections_by_size(axes: Axes, item: tuple[int, pd.DataFrame]) -> None:
    """How often each matcher's first candidate is wrong, as a database with so many matching photos grows."""
    matches, curves = item
    for name, curve in curves[curves["rank"] == 1].groupby("matcher", sort=False):
        axes.plot(curve["size"], curve["false_rejection_rate"], label=name)
    axes.set(title=f"{matches} matching in the database", ylim=(0, 1.02))
    axes.set(xlabel="photos in the database", ylabel="false rejections at rank 1")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
