"""`resight histories`: write capture histories for MARK or RMark."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import timedelta
from pathlib import Path
from typing import Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, reading_options

SUMMARY = "write capture histories for MARK or RMark"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="SOURCE", help="a catalogue, or a table with identities")
    add_output(
        parser,
        "-o",
        "--output",
        metavar="FILE",
        required=True,
        help=".inp for MARK, .txt for RMark, or .csv",
        companions=_files_beside,
    )
    parser.add_argument("--occasion", metavar="PERIOD", help="day, week, month, year, or a column's name")
    parser.add_argument(
        "--occasions",
        type=Path,
        metavar="CSV",
        help="the surveys: start, end, occasion (default: those with photos or working cameras)",
    )
    parser.add_argument(
        "--group", action="append", default=[], metavar="COLUMN", help="such as sex; repeat it to combine columns"
    )
    parser.add_argument(
        "--day-starts",
        type=_time_of_day,
        default=timedelta(),
        metavar="HH:MM",
        help="when days, weeks, months and years begin, such as 12:00 for night work (default: midnight)",
    )
    parser.add_argument("--undated", choices=("skip",), help="leave out photos that fall in no occasion")
    parser.add_argument(
        "--unreviewed", choices=("skip", "new"), help="leave out photos with no individual, or count them as new"
    )
    add_output(parser, "--sightings", metavar="CSV", help="also write each sighting, with its place")
    add_output(parser, "--chips", metavar="DIR", help="also write a folder of chips per individual")
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Write the histories and the files that go with them."""
    from resight.survey.exports import export_histories
    from resight.survey.histories import HistorySettings, Treatment

    settings = HistorySettings(
        occasion=args.occasion,
        occasions_file=args.occasions,
        groups=args.group,
        undated=Treatment(args.undated) if args.undated else None,
        unreviewed=Treatment(args.unreviewed) if args.unreviewed else None,
        dates=args.dates,
        day_start=args.day_starts,
    )
    result = export_histories(Path(args.data), reading_options(args), settings, args.output, args.sightings, args.chips)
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


def _time_of_day(text: str) -> timedelta:
    """Parse `HH` or `HH:MM` as the time since midnight."""
    clock = re.fullmatch(r"(?P<hours>[01]?\d|2[0-3])(?::(?P<minutes>[0-5]\d))?", text)
    if not clock:
        raise ArgumentTypeError(f"{text!r} is not a time of day, such as 12:00")
    return timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
