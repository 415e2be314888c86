"""`resight score`: judge many pairs."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import resight
from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, dataset_of

if TYPE_CHECKING:
    import pandas as pd

SUMMARY = "judge many pairs"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="DATA", help=options.DATA_HELP)
    parser.add_argument(
        "pairs", nargs="?", type=Path, metavar="PAIRS", help="a CSV of image ids a and b (default: all pairs)"
    )
    add_output(parser, "-o", "--output", metavar="CSV", required=True)
    parser.add_argument("--cascade", action="store_true", help="stop early on pairs that are clearly no match")
    options.add_model(parser)
    options.add_workers(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Write a verdict for each pair, and count the decisions."""
    from resight.data.sheets import write_sheet

    verifier, dataset = resight.load(args.model), dataset_of(args)
    table, pairs = dataset.table, args.pairs and dataset.pairs(args.pairs)
    decisions, stages = Counter[str](), Counter[str]()

    def counted(part: "pd.DataFrame") -> "pd.DataFrame":
        decisions.update(part["decision"])
        stages.update(part["stage"])
        return part

    write_sheet(map(counted, verifier.score_in_parts(table, pairs, args.cascade)), args.output)
    result = {"output": str(args.output), "pairs": decisions.total(), "model_version": verifier.version}
    result |= {"decisions": dict(decisions.most_common()), "stages": dict(stages.most_common())}
    return result, _as_text(result, args.cascade)


def _as_text(result: dict[str, Any], cascade: bool) -> str:
    def listed(counts: dict[str, int], word: str) -> str:
        return ", ".join(f"{count:,} {word}{name}" for name, count in counts.items()) or "none"

    head = f"Scored {result['pairs']:,} pairs with {result['model_version']} into {result['output']}"
    return (
        f"{head}: {listed(result['decisions'], '')}." + cascade * f"\nStages: {listed(result['stages'], 'ended at ')}."
    )
