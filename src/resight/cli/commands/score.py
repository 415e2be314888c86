"""`resight score`: write a verdict for each of many pairs."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, reading_options

if TYPE_CHECKING:
    from resight.ops.verifying import ScoreSummary

SUMMARY = "write a verdict for each of many pairs"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="DATA", help=options.DATA_HELP)
    parser.add_argument(
        "pairs",
        nargs="?",
        type=Path,
        metavar="PAIRS",
        help="a CSV of the pairs to score, with image ids in the columns a and b (default: all pairs)",
    )
    add_output(parser, "-o", "--output", metavar="CSV", required=True, help="where to write the verdicts")
    parser.add_argument("--cascade", action="store_true", help="stop early on pairs that are clearly no match")
    options.add_model(parser)
    options.add_any_species(parser)
    options.add_workers(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Write a verdict for each pair, and count the decisions."""
    from resight.ops.verifying import score_to_file

    reading = reading_options(args)
    summary = score_to_file(
        args.data, reading, args.pairs, args.model, args.output, cascade=args.cascade, any_species=args.any_species
    )
    return asdict(summary), _as_text(summary, cascade=args.cascade)


def _as_text(summary: "ScoreSummary", *, cascade: bool) -> str:
    decisions = _listed(summary.decisions)
    text = f"Scored {summary.pairs:,} pairs with {summary.model_version} into {summary.output}: {decisions}."
    if cascade:
        text += f"\nStages: {_listed(summary.stages, prefix='ended at ')}."
    if summary.unfamiliar:
        text += (
            f"\n{summary.unfamiliar:,} went to review because they are unlike the model's training photos. "
            "If they show another species, train a model on it."
        )
    return text


def _listed(counts: dict[str, int], prefix: str = "") -> str:
    return ", ".join(f"{count:,} {prefix}{name}" for name, count in counts.items()) or "none"
