"""`resight compare`: find which matcher suits your labelled photos."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, dataset_of
from resight.cli.text import columns, program

SUMMARY = "find which matcher suits your labelled photos"

#: The heading and the number format of each column of the printed table, by its key in the result.
TABLE_COLUMNS = {
    "matcher": ("matcher", ""),
    "top1": ("rank 1", ".0%"),
    "top10": ("top 10", ".0%"),
    "top1_of_three": ("rank 1 of 3 matches", ".0%"),
    "ranks_to_review": ("ranks to review", ","),
    "review_hours": ("hours", ".1f"),
    "seconds": ("run time (s)", ".0f"),
}


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("data", metavar="DATA", help="an annotation table; photos with no identity are distractors")
    add_output(parser, "-o", "--output", metavar="DIR", required=True, companions=_files_in)
    parser.add_argument(
        "--matcher", choices=options.MATCHERS, action="append", help="repeat it to choose some (default: all)"
    )
    parser.add_argument(
        "--queries", type=options.count, default=100, metavar="N", help="at most so many (default: %(default)s)"
    )
    options.add_pose(parser)
    options.add_model(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Rank with each matcher, write the curves, and recommend one."""
    from resight.ops.comparing import run_comparison

    result = run_comparison(
        dataset_of(args),
        Path(args.data),
        args.output,
        names=args.matcher or (),
        max_queries=args.queries,
        pose=args.pose,
        model=args.model,
    )
    return result, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    headings = [heading for heading, _ in TABLE_COLUMNS.values()]
    best = result["recommended"]
    lines = [
        f"{result['queries']:,} queries among {result['photos']:,} photos, in the pose {result['pose']!r}:",
        columns([headings, *(_table_row(matcher) for matcher in result["matchers"])]),
        f"Use {best['matcher']}, and review the top {best['ranks_to_review']:,} to miss at most 5% of matches: "
        f"about {best['review_hours']:.1f} hours for these photos, at 3 seconds a look.",
        *(f"Note: {note}" for note in result["notes"]),
        f"Plots and tables are in {result['output']}, and in `{program('resight')} ui`.",
    ]
    return "\n".join(lines)


def _table_row(matcher: dict[str, Any]) -> list[str]:
    cells = []
    for key, (_, number_format) in TABLE_COLUMNS.items():
        cells.append("" if matcher[key] is None else format(matcher[key], number_format))
    return cells


def _files_in(folder: Path) -> list[Path]:
    return [folder / name for name in ("matchers.csv", "rank_curves.csv", "rank_cdf.png", "database_size.png")]
