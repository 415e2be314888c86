"""`resight identify`: add photos to a catalogue."""

import shlex
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, reading_options
from resight.cli.text import next_step

if TYPE_CHECKING:
    from resight.catalogue.identifying import IdentifyResult

SUMMARY = "add photos to a catalogue"
USUAL_STATUSES = ("matched", "new", "review")  # reported even when no row has them


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "data", nargs="?", metavar="DATA", help=f"{options.DATA_HELP} (default: only decide the open questions again)"
    )
    parser.add_argument(
        "--catalogue", type=Path, metavar="DIR", required=True, help="its folder, which is made on first use"
    )
    add_output(
        parser, "-o", "--output", metavar="CSV", help="write each row's individual and status, to edit and give back"
    )
    parser.add_argument(
        "--model",
        help="the model that the catalogue uses from now on. By default it keeps its own, and a new catalogue takes "
        "the registry's only model or, if there is none, learns from its own photos",
    )
    parser.add_argument(
        "--same",
        action="append",
        default=[],
        metavar="COLUMN",
        help="match only photos that agree in this column, such as site",
    )
    options.add_any_species(parser)
    options.add_workers(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Add the photos, decide what the model can, and say what is left to review."""
    from resight.data.sheets import write_sheet
    from resight.ops.loading import load_verifier
    from resight.ops.opening import open_catalogue

    catalogue = open_catalogue(args.catalogue)
    model = load_verifier(args.model) if args.model else None
    identified = catalogue.identify(args.data or None, model, args.same, reading_options(args), args.any_species)
    if args.output:
        write_sheet(identified.listing, args.output)
    result = {
        "annotations": len(identified.listing),
        "statuses": dict.fromkeys(USUAL_STATUSES, 0) | Counter(identified.listing["status"]),
        "named": identified.named,
        "output": str(args.output) if args.output else None,
        **asdict(identified.summary),
        "notes": identified.notes,
    }
    lines = [_counts_line(identified)]
    if identified.summary.bursts:
        lines.append(f"The catalogue has {identified.summary.bursts:,} bursts, each of which it takes for one animal.")
    lines += [f"Note: {note}" for note in identified.notes + _budget_notes(identified)]
    if args.output:
        lines.append(f"Wrote {args.output}.")
    lines.append(next_step(result, shlex.quote(str(args.catalogue))))
    return result, "\n".join(lines)


def _counts_line(identified: "IdentifyResult") -> str:
    """The first line of the report: how many annotations were listed, and how they stand."""
    counts = []
    if identified.named:
        counts.append(f"{identified.named:,} named by the table")
    for status, count in (dict.fromkeys(USUAL_STATUSES, 0) | identified.unnamed).items():
        counts.append(f"{count:,} {status.replace('_', ' ')}")
    return f"{len(identified.listing):,} annotations, with {identified.summary.model_version}: {', '.join(counts)}."


def _budget_notes(identified: "IdentifyResult") -> list[str]:
    """What the links' error budget rests on, or why the model linked nothing."""
    summary = identified.summary
    if not summary.budget_holds and summary.self_taught:
        return [
            "There are too few matches to learn an error budget from, so every photo without a name goes to review. "
            "The catalogue learns again by itself as you add photos and answer."
        ]
    if not summary.budget_holds:
        return [
            f"{summary.model_version} has no error budget that holds for your animals, so every photo without a name "
            "goes to review. Once you have answered enough, `review` tells you to train your own model."
        ]
    if summary.link_above is None and summary.questions:
        return ["No match is sure enough to link within budget.false_link, so all go to review."]
    if summary.budget_rests_on == "decoys":
        return ["The error budget of the links is an estimate from decoys, and not proven on labels. Look at some."]
    return []
