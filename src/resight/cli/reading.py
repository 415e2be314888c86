"""The options that say how DATA is read, which every command that takes DATA shares."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.runtime.errors import InputError

if TYPE_CHECKING:
    from resight.data.reading import Dataset, Options

#: The readers' own list is not imported, since that would slow `--help`.
FORMATS = (
    *("folder", "individuals", "table", "wildlife-datasets", "miewid", "wildbook"),
    *("coco", "camtrap-dp", "megadetector"),
)


def add_reading(parser: ArgumentParser) -> None:
    """Add the reading options, as a group of their own in the help."""
    add = parser.add_argument_group("reading DATA").add_argument
    repeated: dict[str, Any] = {"action": "append", "type": _condition, "default": []}
    add("--format", choices=FORMATS, metavar="FORMAT", help="%(choices)s (default: from content)")
    add("--column", metavar="OURS=THEIRS", help="take one of our columns from that header; OURS= for none", **repeated)
    add("--images", type=Path, metavar="DIR", help="where the photos are, if the paths do not lead there")
    add("--boxes", type=Path, metavar="JSON", help="MegaDetector's output, for the photos that have no box")
    add("--confidence", type=float, metavar="C", help="the least for a detection (default: the file's own, or 0.2)")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year, where that is ambiguous")
    add("--date-pattern", metavar="PATTERN", help="how the photos' names give their dates, as in %%Y%%m%%d_%%H%%M%%S")
    add("--where", metavar="COLUMN=VALUE", help="use only these rows, as in site=north or year=2024", **repeated)
    add("--skip-bad", action="store_true", help="go on without bad rows, and list them")


def reading_options(args: Namespace) -> "Options":
    """Return the reading options as the keyword arguments of `read_annotations`."""
    for flag, pairs in (("--where", args.where), ("--column", args.column)):
        if len(dict(pairs)) < len(pairs):
            raise InputError(f"{flag} takes one value per column.")
    return {
        "format": args.format,
        "columns": dict(args.column),
        "images": args.images,
        "boxes": args.boxes,
        "confidence": args.confidence,
        "dates": args.dates,
        "date_pattern": args.date_pattern,
        "where": dict(args.where),
        "skip_bad": args.skip_bad,
    }


def reading_words(args: Namespace) -> list[str]:
    """Return the reading options as they would be typed, for suggesting another command on the same data."""
    words = []
    for flag in ("where", "column"):
        for condition in getattr(args, flag):
            words += [f"--{flag}", "=".join(condition)]
    for flag in ("format", "images", "boxes", "confidence", "dates", "date_pattern"):
        if (value := getattr(args, flag)) is not None:
            words += [f"--{flag.replace('_', '-')}", str(value)]
    if args.skip_bad:
        words.append("--skip-bad")
    return words


def dataset_of(args: Namespace) -> "Dataset":
    """Read DATA as the options say. Its notes are logged, and its faults are raised or skipped."""
    from resight.data.reading import read_data

    return read_data(args.data, **reading_options(args)).settled()


def _condition(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} has no =, as in site=north")
    return column.strip(), value
