"""`resight evaluate`: compare stored models on labelled animals that they never trained on."""

from argparse import ArgumentParser, Namespace
from typing import Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.reading import add_reading, reading_options
from resight.cli.text import RATES, MetricLabel, columns

SUMMARY = "compare stored models on labelled animals that they never trained on"
METRICS = {"average_precision": MetricLabel("average precision", ".3f"), "auc": MetricLabel("AUC", ".3f"), **RATES}


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="DATA", help="an annotation table with identities")
    parser.add_argument(
        "--model",
        action="append",
        help="a model to score. Repeat it to compare other models with the first (default: your only model)",
    )
    options.add_pair_files(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Score each model on the same pairs, and compare the others with the first."""
    from resight.ops.evaluating import evaluate_models

    comparison = evaluate_models(args.data, reading_options(args), args.pairs, args.model or [])
    return comparison, _as_text(comparison)


def _as_text(comparison: dict[str, Any]) -> str:
    lines = [
        f"{comparison['pairs']:,} pairs ({comparison['positives']:,} matches) of {comparison['animals']:,} animals:",
        _table(comparison["models"], comparison["differences"]),
        "In brackets: 95% intervals, from resampling animals.",
    ]
    for model in comparison["models"]:
        if model["out_of_fold"]:
            lines.append(f"{model['model']} trained on these animals, so its out-of-fold predictions were used.")
    for difference in comparison["differences"]:
        finding = _finding(difference["scores"]["average_precision"])
        lines.append(f"By average precision, {difference['model']} {finding} {difference['minus']}.")
    lines += [f"Note: {note}" for note in comparison["notes"]]
    return "\n".join(lines)


def _table(models: list[dict[str, Any]], differences: list[dict[str, Any]]) -> str:
    """Lay out a row per metric, with a column for each model and then for each difference from the first model."""
    model_titles = [model["model"] for model in models]
    difference_titles = [f"{difference['model']} - {difference['minus']}" for difference in differences]
    rows = [["", *model_titles, *difference_titles]]
    for name, label in METRICS.items():
        values = [_with_interval(model["scores"][name], label.spec) for model in models]
        gains = [_with_interval(difference["scores"][name], f"+{label.spec}") for difference in differences]
        rows.append([label.title, *values, *gains])
    standings = [model["budget_standing"] for model in models]
    blanks = ["" for _ in differences]
    rows.append(["error budget", *standings, *blanks])
    return columns(rows)


def _with_interval(estimate: dict[str, float], spec: str) -> str:
    return f"{estimate['value']:{spec}} ({estimate['low']:{spec}} to {estimate['high']:{spec}})"


def _finding(gain: dict[str, float]) -> str:
    """Word a difference between two models by whether its interval excludes zero."""
    if gain["low"] > 0:
        return "is better than"
    if gain["high"] < 0:
        return "is worse than"
    return "cannot be told from"
