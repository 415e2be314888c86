"""`resight identify`: add photos to a catalogue."""

import shlex
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, dataset_of
from resight.cli.text import next_step

if TYPE_CHECKING:
    from resight.catalogue.state import State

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
        "--model", help="becomes the catalogue's model (default: its own; else the only name; else the demo)"
    )
    parser.add_argument("--same", action="append", default=[], metavar="COLUMN", help="keep to the photo's site, say")
    options.add_workers(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Add the photos, decide what the model can, and say what is left to review."""
    from resight.catalogue import adding, identifying, listing
    from resight.catalogue.store import Catalogue
    from resight.data.sheets import write_sheet
    from resight.ops.loading import load_verifier
    from resight.training.table_warnings import table_warnings

    catalogue = Catalogue(args.catalogue)
    source, rows, notes = Path(args.data or "").resolve().name, [], []
    if args.data:
        dataset = dataset_of(args)
        table = dataset.table
        rows, notes = (
            adding.rows_of(table, args.same, source),
            table_warnings(table, dataset.annotations, catalogue.cache),
        )
    verifier = load_verifier(args.model) if args.model else None
    if not rows:
        catalogue.state()
    elif not catalogue.exists() and not verifier:
        from resight.ops.training import usual_verifier

        verifier = usual_verifier()
    notes += identifying.identify(catalogue, rows, verifier, source)

    state = catalogue.state()
    listed = listing.listing(state, rows, catalogue.cache)
    if args.output:
        write_sheet(listed, args.output)
    outcomes = listing.count_outcomes(state, rows)
    result = {
        "annotations": len(listed),
        "statuses": dict.fromkeys(USUAL_STATUSES, 0) | Counter(listed["status"]),
        "named": outcomes.pop(listing.NAMED, 0),
        "output": args.output and str(args.output),
        **catalogue_summary(state),
        "notes": notes,
    }
    return result, _as_text(result, outcomes, shlex.quote(str(args.catalogue)))


def _as_text(result: dict[str, Any], unnamed: Counter[str], catalogue: str) -> str:
    """`unnamed` has the statuses of the rows that no table named."""
    counts = [f"{count:,} {status}" for status, count in (dict.fromkeys(USUAL_STATUSES, 0) | unnamed).items()]
    if result["named"]:
        counts.insert(0, f"{result['named']:,} named by the table")
    lines = [f"{result['annotations']:,} annotations, with {result['model_version']}: {', '.join(counts)}."]
    lines += [f"Note: {note}" for note in result["notes"]]
    if not result["budget_holds"]:
        lines.append(
            f"Note: {result['model_version']} has no error budget that holds for your animals, so every photo without "
            "a name goes to review. Once you have answered enough, `review` tells you to train your own model."
        )
    elif result["link_above"] is None and result["questions"]:
        lines.append("Note: No match is sure enough to link within budget.false_link, so all go to review.")
    return "\n".join([*lines, *[f"Wrote {result['output']}."] * bool(result["output"]), next_step(result, catalogue)])


def catalogue_summary(state: "State") -> dict[str, Any]:
    """What `identify` and `review` report about the catalogue as a whole."""
    from resight.catalogue.reviewing import progress

    shown = ("individuals", "questions", "model_version", "budget_holds", "retrain")
    linking = {"link_above": state.levels.link if state.levels.link <= 1 else None, "new_below": state.levels.new}
    return {name: value for name, value in progress(state).items() if name in shown} | linking
