"""`resight evaluate`: compare stored models on labelled animals that they never trained on."""

from argparse import ArgumentParser, Namespace
from typing import Any

import resight
from resight.cli import options
from resight.cli.options import Result
from resight.cli.reading import add_reading, reading_options
from resight.cli.text import RATES, columns

SUMMARY = "compare stored models on labelled animals that they never trained on"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="DATA", help="an annotation table with identities")
    parser.add_argument("--model", action="append", help="repeat it to compare with the first (default: the only name)")
    options.add_pair_files(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Score each model on the same pairs, and compare the others with the first."""
    from resight.catalogue.tables import read_labelled
    from resight.evaluation.comparison import compare_models
    from resight.training.labels import read_population
    from resight.training.table_warnings import log_table_warnings

    verifiers = [resight.load(model) for model in args.model or [None]]
    gap = verifiers[0].card["config"]["data"]["encounter_gap"]
    dataset = read_labelled(args.data, **reading_options(args)).settled()
    log_table_warnings(dataset.table, dataset.annotations, verifiers[0].cache)
    comparison = compare_models(read_population(dataset, args.pairs, gap), verifiers)
    return comparison, _as_text(comparison)


def _as_text(result: dict[str, Any]) -> str:
    def cell(figure: dict[str, float], form: str) -> str:
        return f"{figure['value']:{form}} ({figure['low']:{form}} to {figure['high']:{form}})"

    models, differences = result["models"], result["differences"]
    rows = [["", *(each["model"] for each in models), *(f"{each['model']} - {each['minus']}" for each in differences)]]
    for name, (title, form) in (
        {"average_precision": ("average precision", ".3f"), "auc": ("AUC", ".3f")} | RATES
    ).items():
        rows.append(
            [
                title,
                *(cell(each["scores"][name], form) for each in models),
                *(cell(each["scores"][name], f"+{form}") for each in differences),
            ]
        )
    rows.append(["error budget", *(each["budget_standing"] for each in models), *[""] * len(differences)])
    lines = [
        f"{result['pairs']:,} pairs ({result['positives']:,} matches) of {result['animals']:,} animals:",
        columns(rows),
    ]
    lines.append("In brackets: 95% intervals, from resampling animals.")
    lines += [
        f"{each['model']} trained on these animals, so its out-of-fold predictions were used."
        for each in models
        if each["out_of_fold"]
    ]
    for each in differences:
        gain = each["scores"]["average_precision"]
        finding = (
            "is better than" if gain["low"] > 0 else "is worse than" if gain["high"] < 0 else "cannot be told from"
        )
        lines.append(f"By average precision, {each['model']} {finding} {each['minus']}.")
    lines += [f"Note: {note}" for note in result["notes"]]
    return "\n".join(lines)
