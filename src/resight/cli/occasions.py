"""The options that divide a survey into occasions, which `histories` and `survey` share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from resight.survey.histories import HistorySettings


def add_occasions(parser: ArgumentParser, default: str = "") -> None:
    """Add the options. `default` says what `--occasion` is if it is left out, where it may be."""
    described = "day, week, month, year, or a column's name"
    parser.add_argument(
        "--occasion", metavar="PERIOD", help=f"{described} (default: {default})" if default else described
    )
    parser.add_argument(
        "--occasions",
        type=Path,
        metavar="CSV",
        help="the surveys: start, end, occasion (default: those with photos or working cameras)",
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


def history_settings(args: Namespace, groups: Sequence[str] = ()) -> "HistorySettings":
    """Return what those options choose."""
    from resight.survey.histories import HistorySettings, Treatment

    return HistorySettings(
        occasion=args.occasion,
        occasions_file=args.occasions,
        groups=groups,
        undated=Treatment(args.undated) if args.undated else None,
        unreviewed=Treatment(args.unreviewed) if args.unreviewed else None,
        dates=args.dates,
        day_start=args.day_starts,
    )


def _time_of_day(text: str) -> timedelta:
    """Parse `HH` or `HH:MM` as the time since midnight."""
    clock = re.fullmatch(r"(?P<hours>[01]?\d|2[0-3])(?::(?P<minutes>[0-5]\d))?", text)
    if not clock:
        raise ArgumentTypeError(f"{text!r} is not a time of day, such as 12:00")
    return timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
