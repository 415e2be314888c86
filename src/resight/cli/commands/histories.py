"""`resight histories`: write capture histories for MARK, RMark or secr."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from resight.cli import options
from resight.cli.occasions import add_occasions, history_settings
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, reading_options
from resight.runtime.errors import InputError

SUMMARY = "write capture histories for MARK, RMark or secr"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="SOURCE", help="a catalogue, or a table with identities")
    add_output(
        parser,
        "-o",
        "--output",
        metavar="FILE",
        help=".inp for MARK, .txt for RMark, or .csv",
        companions=_files_beside,
    )
    add_occasions(parser)
    parser.add_argument(
        "--group", action="append", default=[], metavar="COLUMN", help="such as sex; repeat it to combine columns"
    )
    add_output(
        parser, "--secr", metavar="DIR", help="write captures.txt and traps.txt for secr", companions=_secr_files
    )
    add_output(parser, "--sightings", metavar="CSV", help="also write each sighting, with its place")
    add_output(parser, "--chips", metavar="DIR", help="also write a folder of chips per individual")
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Write the histories and the files that go with them."""
    from resight.survey.exports import Outputs, export_histories

    if not (args.output or args.secr):
        raise InputError("Give -o FILE for MARK or RMark, --secr DIR for secr, or both.")
    outputs = Outputs(args.output, args.sightings, args.chips, args.secr)
    result = export_histories(Path(args.data), reading_options(args), history_settings(args, args.group), outputs)
    return result, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    counts = "{individuals:,} individuals on {occasions:,} occasions; {resighted:,} were seen on more than one."
    lines = [counts.format(**result)]
    if result["remaining_errors"]:
        lines.append(result["remaining_errors"])
    lines += _effort_lines(result)
    if result["intervals"]:
        lengths = " ".join(f"{length:g}" for length in result["intervals"])
        lines.append(f"Intervals in {result['unit']}: {lengths}")
    lines += [f"Group {number}: {name}" for number, name in enumerate(result["groups"], 1)]
    lines += [f"Warning: {warning}" for warning in result["warnings"]]
    lines.append(f"Wrote {', '.join(result['written'])}.")
    if result["secr"]:
        lines.append("The stations are in {projection}. In R, in that folder: {command}".format(**result["secr"]))
    return "\n".join(lines)


def _effort_lines(result: dict[str, Any]) -> list[str]:
    """Say what counted as effort, if anything did besides the photos of animals."""
    evidence = []
    if result["station_days"]:
        evidence.append(f"{sum(filter(None, result['station_days'])):,} station-days")
    if result["set_aside"]:
        evidence.append(f"{result['set_aside']:,} frame(s) or box(es) that were set aside")
    if not evidence:
        return []
    return [f"Effort: {' and '.join(evidence)}. No individual was seen on {result['empty_occasions']:,} occasion(s)."]


def _files_beside(output: Path) -> tuple[Path, Path]:
    from resight.survey.exports import files_beside  # here, so that --help stays quick

    return files_beside(output)


def _secr_files(folder: Path) -> list[Path]:
    return [folder / "captures.txt", folder / "traps.txt"]
