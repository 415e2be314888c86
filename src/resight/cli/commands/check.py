"""`resight check`: show what was read from DATA and what is wrong, or verify a catalogue."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from resight.cli import options
from resight.cli.catalogue_check import check_catalogue
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, reading_options
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole

SUMMARY = "show what was read from DATA and what is wrong, or verify a catalogue"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="DATA", help=f"{options.DATA_HELP}; or a catalogue")
    parser.add_argument(
        "--repair", action="store_true", help="mend a catalogue from its copies, and its photos from their originals"
    )
    add_output(
        parser,
        "-o",
        "--output",
        metavar="CSV",
        help="write the clean table",
        companions=lambda table: [_pair_file(table)],
    )
    add_output(
        parser, "--preview", nargs="?", const=Path("preview.png"), metavar="PNG", help="draw the prepared photos"
    )
    options.add_pose(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Check a catalogue's files, or else a user's."""
    from resight.catalogue.store import is_catalogue

    if is_catalogue(args.data):
        return check_catalogue(args)
    if args.repair:
        raise InputError(f"{args.data} is no catalogue, and --repair mends only those.")
    return _check_data(args)


def _check_data(args: Namespace) -> Result:
    """Summarise DATA, and write its clean table or a preview if asked."""
    from resight.data.reading import read_data
    from resight.data.sheets import write_sheet
    from resight.data.table import annotations_of, write_annotations
    from resight.runtime.cache import Cache
    from resight.training.table_summary import summarise_table

    dataset = read_data(args.data, **reading_options(args))
    table = dataset.table if len(dataset.table) else dataset.settled().table
    counts = summarise_table(dataset, Cache.default())
    counts["written"] = []
    if dataset.faults.rows and not args.skip_bad:
        raise InputError(f"{dataset.faults.report()}\n\nWithout them:\n{_as_text(counts)}")
    dataset.faults.settle(skip_bad=True)
    if args.output:
        write_annotations(table, args.output)
        counts["written"].append(str(args.output))
    if args.output and counts["reviews"]:
        write_sheet(dataset.reviews, reviews := _pair_file(args.output))
        counts["written"].append(str(reviews))
    if args.preview:
        from resight.evaluation.preview import contact_sheet
        from resight.retrieval.poses import extractor_for

        annotations = dict(zip(table["image_id"], annotations_of(table), strict=True))
        extractor = extractor_for(list(annotations.values()), args.pose)
        write_whole(args.preview, contact_sheet(annotations, extractor, Cache.default()))
        counts |= {"pose": extractor.pose, "preview": str(args.preview)}
    return counts, _as_text(counts)


def _as_text(counts: dict[str, Any]) -> str:
    total, days, others = counts["annotations"], counts["days"], counts["other_columns"]
    read = [ours + f" ({', '.join(theirs)})" * (theirs != [ours]) for ours, theirs in counts["columns"].items()]
    facts = {
        "Format": counts["format"],
        "Columns": ", ".join(read),
        "Not used": ", ".join(others[:8]) + f" and {len(others) - 8} more" * (len(others) > 8),
        "Found": f"{total:,} annotations in {counts['photos']:,} photos, of {counts['animals']:,} animals"
        + f" in {counts['encounters']:,} encounters" * bool(counts["encounters"])
        + f"; {counts['reviews']:,} reviewed pairs" * bool(counts["reviews"]),
        "Names": ", ".join(f"{name!r} {count:,} times" for name, count in counts["commonest"].items()),
        "Species": ", ".join(f"{name} {count:,}" for name, count in list(counts["species"].items())[:8]),
        "Known": ", ".join(f"{column} {count:,}" for column, count in counts["known"].items() if count),
        "Time": "{count:,} day(s), from {first} to {last}".format(**days) if days else "unknown",
        "Place": "unknown" if counts["extent_km"] is None else f"within {counts['extent_km']:,.1f} km",
    }
    lines = [f"{title:<9}{fact}" for title, fact in facts.items() if fact]
    lines += [f"Warning: {warning}" for warning in counts["warnings"]]
    lines.append(counts["training"])
    if not counts["animals"] and not counts["trainable"]:
        lines.append("Or start with no names: `resight identify` makes a catalogue, and you train on your answers.")
    if not counts["animals"] and others:
        lines.append("If one of the unused columns names the animals, give --column identity=HEADER.")
    lines += [f"Wrote {path}." for path in counts.get("written", ())]
    lines += [f"Drew the photos in the pose {counts.get('pose')!r} in {counts.get('preview')}."] * ("preview" in counts)
    return "\n".join(lines)


def _pair_file(table: Path) -> Path:
    """Where the reviewed pairs of an export go, beside its clean table."""
    return table.parent / f"{table.stem}.pairs.csv"
