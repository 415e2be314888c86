"""`resight survey`: write a report on the animals of a period."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import date
from pathlib import Path
from typing import Any

from resight.cli import options
from resight.cli.occasions import add_occasions, history_settings
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, reading_options

SUMMARY = "write a report on how many animals there are, and which"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="CATALOGUE", help="a catalogue, or a table with identities")
    add_output(parser, "-o", "--output", metavar="HTML", required=True)
    parser.add_argument("--from", dest="first", type=_day, metavar="DATE", help="the period's first day, as 2024-05-01")
    parser.add_argument("--to", dest="last", type=_day, metavar="DATE", help="its last day (default: all the photos)")
    parser.add_argument(
        "--places",
        choices=("exact", "coarse", "none"),
        default="exact",
        help="show the places as they are, to about 11 km, or not at all (default: %(default)s)",
    )
    add_occasions(parser, default="by the survey's length")
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Write the report, and say its main figures."""
    from resight.survey.findings import Dates
    from resight.survey.report import Places, write_survey

    period = Dates(args.first, args.last)
    result = write_survey(
        Path(args.data), reading_options(args), period, history_settings(args), Places(args.places), args.output
    )
    return result, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    lines = [
        "{individuals:,} individuals were seen: {new:,} new and {resighted:,} known. {missing:,} are missing.".format(
            **result
        )
    ]
    if result["remaining_errors"]:
        lines.append(result["remaining_errors"])
    if abundance := result["abundance"]:
        lines.append(
            "{method}'s estimate is {estimate:,.0f} in all, with a 95% interval of {low:,} to {high:,}.".format(
                **abundance
            )
        )
    else:
        lines.append(f"There is no estimate of the population. {result['why_no_abundance']}")
    lines += [f"Warning: {warning}" for warning in result["warnings"]]
    return "\n".join([*lines, f"Wrote {result['output']}."])


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date, such as 2024-05-01") from None
