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
from resight.runtime.outputs import holds_a_catalogue

SUMMARY = "show what was read from DATA and what is wrong, or verify a catalogue"
MAX_LISTED = 8  # of the unused columns, the species and the stations, so that each list fits a line or two


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="DATA", help=f"{options.DATA_HELP}; or a catalogue")
    parser.add_argument(
        "--repair",
        action="store_true",
        help="restore a damaged catalogue from its backups, and its lost photos from their originals",
    )
    add_output(
        parser,
        "-o",
        "--output",
        metavar="CSV",
        help="write what was read as a clean annotation table",
        companions=_files_beside,
    )
    add_output(
        parser,
        "--preview",
        nargs="?",
        const=Path("preview.png"),
        metavar="PNG",
        help="draw some photos as the matcher will see them (default name: %(const)s)",
    )
    options.add_pose(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Check DATA as a catalogue if it is one, and otherwise as a table, an export or a folder of photos."""
    if holds_a_catalogue(Path(args.data)):
        return check_catalogue(args)
    if args.repair:
        raise InputError(f"{args.data} is no catalogue, and --repair mends only those.")
    return _check_data(args)


def _check_data(args: Namespace) -> Result:
    from resight.evaluation.table_check import BadRows, check_table

    try:
        summary = check_table(args.data, reading_options(args), args.output, args.preview, args.pose)
    except BadRows as error:
        raise InputError(f"{error}\n\nWithout them:\n{_as_text(error.summary)}") from None
    return summary, _as_text(summary)


def _files_beside(table: Path) -> list[Path]:
    from resight.evaluation.table_check import pair_file_beside

    return [pair_file_beside(table)]


def _as_text(summary: dict[str, Any]) -> str:
    lines = [f"{title:<9}{fact}" for title, fact in _facts(summary).items() if fact]
    lines += [f"Warning: {warning}" for warning in summary["warnings"]]
    lines.append(summary["training"])
    if not summary["animals"] and not summary["trainable"]:
        lines.append("Or start with no names: `resight identify` makes a catalogue, and you train on your answers.")
    if not summary["animals"] and summary["other_columns"]:
        lines.append("If one of the unused columns names the animals, give --column identity=HEADER.")
    lines += [f"Wrote {path}." for path in summary["written"]]
    if "preview" in summary:
        lines.append(f"Drew the photos in the pose {summary['pose']!r} in {summary['preview']}.")
    return "\n".join(lines)


def _facts(summary: dict[str, Any]) -> dict[str, str]:
    """Return the opening lines of the report, by their titles. A line with nothing to say is empty."""
    days = summary["days"]
    extent_km = summary["extent_km"]
    species = list(summary["species"].items())[:MAX_LISTED]
    return {
        "Format": summary["format"],
        "Columns": ", ".join(_column_and_origin(column, headers) for column, headers in summary["columns"].items()),
        "Not used": _first_few(summary["other_columns"]),
        "Found": _counts(summary),
        "Names": ", ".join(f"{name!r} {count:,} times" for name, count in summary["commonest"].items()),
        "Species": ", ".join(f"{name} {count:,}" for name, count in species),
        "Known": ", ".join(f"{column} {count:,}" for column, count in summary["known"].items() if count),
        "Time": f"{days['count']:,} day(s), from {days['first']} to {days['last']}" if days else "unknown",
        "Place": "unknown" if extent_km is None else f"within {extent_km:,.1f} km",
        "Stations": _stations(summary["stations"]),
        "Effort": _effort(summary["effort"]),
        "Aside": ", ".join(f"{count:,} {reason!r}" for reason, count in summary["set_aside"].items()),
    }


def _stations(stations: dict[str, dict[str, Any]]) -> str:
    """Say how many stations there are, and how many photos each took."""
    if not stations:
        return ""
    text = f"{len(stations):,}"
    with_photos = [f"{name!r} {station['photos']:,}" for name, station in stations.items() if station["photos"]]
    if with_photos:
        text += f". Photos: {_first_few(with_photos)}"
    if without_photos := [repr(name) for name, station in stations.items() if not station["photos"]]:
        text += f". No photos: {_first_few(without_photos)}"
    return text


def _effort(effort: dict[str, Any] | None) -> str:
    return "{station_days:,} station-days, from {first} to {last}".format(**effort) if effort else ""


def _column_and_origin(column: str, headers: list[str]) -> str:
    """Name one of our columns, with the file's own headers for it in brackets if they differ."""
    if headers == [column]:
        return column
    return f"{column} ({', '.join(headers)})"


def _first_few(names: list[str]) -> str:
    text = ", ".join(names[:MAX_LISTED])
    if len(names) > MAX_LISTED:
        text += f" and {len(names) - MAX_LISTED} more"
    return text


def _counts(summary: dict[str, Any]) -> str:
    text = f"{summary['annotations']:,} annotations in {summary['photos']:,} photos, of {summary['animals']:,} animals"
    if summary["encounters"]:
        text += f" in {summary['encounters']:,} encounters"
    if summary["reviews"]:
        text += f"; {summary['reviews']:,} reviewed pairs"
    return text
