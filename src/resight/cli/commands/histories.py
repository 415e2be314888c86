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
from resight.runtime.errors import InputError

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
        "--occasions", type=Path, metavar="CSV", help="the surveys: start, end, occasion (default: those with photos)"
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
    from resight.survey import exports
    from resight.survey.histories import capture_histories
    from resight.survey.sources import read_source

    written = [args.output, *exports.beside(args.output), *filter(None, [args.sightings])]
    if args.chips and args.chips.exists() and (args.chips.is_file() or any(args.chips.iterdir())):
        raise InputError(f"{args.chips} is not empty. Give --chips a new folder, so that no old chip stays among them.")
    made = capture_histories(
        read_source(Path(args.data), **reading_options(args)),
        args.occasion,
        args.occasions,
        args.group,
        undated=args.undated,
        unreviewed=args.unreviewed,
        dates=args.dates,
        day_start=args.day_starts,
    )
    exports.write_histories(made, args.output)
    if args.sightings:
        exports.write_sightings(made, args.sightings)
    if args.chips:
        exports.write_chips(made, args.chips)
    result = {
        "individuals": len(made.seen),
        "resighted": int((made.seen.sum(axis=1) > 1).sum()),
        "occasions": len(made.occasions),
        "intervals": made.intervals,
        "unit": made.unit,
        "groups": sorted(set(exports.group_names(made)) - {""}),
        "warnings": made.warnings,
        "written": [str(path) for path in [*written, args.chips] if path],
    }
    return result, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    lines = [
        "{individuals:,} individuals on {occasions:,} occasions; {resighted:,} were seen on more than one.".format(
            **result
        )
    ]
    if result["intervals"]:
        lines.append(f"Intervals in {result['unit']}: {' '.join(f'{gap:g}' for gap in result['intervals'])}")
    lines += [f"Group {k}: {name}" for k, name in enumerate(result["groups"], 1)]
    lines += [f"Warning: {warning}" for warning in result["warnings"]]
    return "\n".join([*lines, f"Wrote {', '.join(result['written'])}."])


def _files_beside(output: Path) -> tuple[Path, Path]:
    from resight.survey.exports import beside

    return beside(output)


def _time_of_day(text: str) -> timedelta:
    if not (clock := re.fullmatch(r"([01]?\d|2[0-3])(?::([0-5]\d))?", text)):
        raise ArgumentTypeError(f"{text!r} is not a time of day, such as 12:00")
    return timedelta(hours=int(clock[1]), minutes=int(clock[2] or 0))
