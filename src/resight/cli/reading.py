"""The options that say how DATA is read, which every command that takes DATA shares."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from resight.runtime.errors import InputError

if TYPE_CHECKING:
    from resight.data.reading import Dataset, Options

#: The readers' own list is not imported, since that would slow `--help`. A test keeps the two equal.
FORMATS = (
    "folder",
    "individuals",
    "table",
    "wildlife-datasets",
    "miewid",
    "wildbook",
    "coco",
    "camtrap-dp",
    "megadetector",
)


def add_reading(parser: ArgumentParser) -> None:
    """Add the reading options, as a group of their own in the help."""
    group = parser.add_argument_group("reading DATA")
    group.add_argument(
        "--format", choices=FORMATS, metavar="FORMAT", help="one of %(choices)s (default: recognised from the content)"
    )
    group.add_argument(
        "--column",
        action="append",
        type=_key_and_value,
        default=[],
        metavar="OURS=THEIRS",
        help="read one of resight's columns from a header of your file, as in identity=Name. "
        "With nothing after the =, that column is not read. It can be repeated",
    )
    group.add_argument(
        "--images", type=Path, metavar="DIR", help="the folder of the photos, if the paths in DATA do not lead to them"
    )
    group.add_argument(
        "--boxes",
        metavar="auto|JSON",
        help="give boxes to the photos that have none: auto runs a detector, and JSON is MegaDetector's output",
    )
    group.add_argument(
        "--detector", metavar="NAME", help="the detector of --boxes auto: a name on Hugging Face, or a folder"
    )
    group.add_argument(
        "--confidence",
        type=float,
        metavar="C",
        help="ignore detections below this confidence (default: the file's own threshold, or 0.2)",
    )
    group.add_argument(
        "--sides", choices=("auto",), help="fill an empty viewpoint with left or right, as learned from the photos"
    )
    group.add_argument(
        "--stations",
        metavar="CSV|folders",
        help="the camera stations: a sheet of their deployments, or folders if each first-level folder is one",
    )
    group.add_argument(
        "--dates", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year, where that is ambiguous"
    )
    group.add_argument(
        "--date-pattern",
        metavar="PATTERN",
        help="read dates from the photos' names with a pattern such as %%Y%%m%%d_%%H%%M%%S",
    )
    group.add_argument(
        "--where",
        action="append",
        type=_key_and_value,
        default=[],
        metavar="COLUMN=VALUE",
        help="use only the rows with this value, as in site=north or year=2024. It can be repeated for other columns",
    )
    group.add_argument("--skip-bad", action="store_true", help="go on without the bad rows, and list them")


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
        "detector": args.detector,
        "confidence": args.confidence,
        "sides": args.sides,
        "stations": args.stations,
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
    for flag in ("format", "images", "boxes", "detector", "confidence", "sides", "stations", "dates", "date_pattern"):
        value = getattr(args, flag)
        if value is not None:
            words += [f"--{flag.replace('_', '-')}", str(value)]
    if args.skip_bad:
        words.append("--skip-bad")
    return words


def dataset_of(args: Namespace, *, needs_animals: bool = True) -> "Dataset":
    """Read DATA as the options say. Its notes are logged, and its faults are raised or skipped."""
    from resight.catalogue.reading import read_any

    return read_any(args.data, **reading_options(args)).report_or_raise(needs_animals=needs_animals)


def _key_and_value(text: str) -> tuple[str, str]:
    """Split an argument such as `site=north` at its first `=`."""
    column, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} has no =, as in site=north")
    return column.strip(), value
