"""`resight detect`: find the animals in whole photos, and write their boxes."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from resight.cli import options
from resight.cli.detector import add_detector
from resight.cli.options import Result
from resight.cli.paths import add_output

if TYPE_CHECKING:
    from resight.ops.detecting import DetectionSummary

SUMMARY = "find the animals in whole photos, and write their boxes"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("photos", type=Path, metavar="PHOTOS", help="a folder of photos, one photo, or a table of them")
    add_output(
        parser, "-o", "--output", metavar="JSON", required=True, help="where to write them, in MegaDetector's format"
    )
    add_detector(parser)
    parser.add_argument(
        "--workers", type=options.count, metavar="N", help="how many of this machine's cores to use (default: all)"
    )
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Write the boxes, and count them."""
    from resight.ops.detecting import detect_to_file

    summary = detect_to_file(args.photos, args.output, args.detector, args.confidence)
    return asdict(summary), _as_text(summary)


def _as_text(summary: "DetectionSummary") -> str:
    lines = [f"Found {summary.animals:,} animal(s) in {summary.photos:,} photo(s), and wrote {summary.output}."]
    if summary.set_aside:
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in summary.set_aside.items())
        lines.append(f"--boxes auto would set aside: {reasons}.")
    if summary.failed:
        lines.append(f"{summary.failed:,} more photo(s) could not be read.")
    return "\n".join(lines)
