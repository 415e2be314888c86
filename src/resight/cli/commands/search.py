"""`resight search`: rank the photos of DATA for each query."""

from argparse import ArgumentParser, Namespace
from typing import Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, reading_options

SUMMARY = "rank the photos of DATA for each query"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("queries", metavar="QUERIES", help=f"a photo, {options.DATA_HELP}")
    parser.add_argument("--in", dest="data", metavar="DATA", required=True, help=options.DATA_HELP)
    add_output(parser, "-o", "--output", metavar="CSV", required=True)
    parser.add_argument(
        "--top", type=options.count, default=10, metavar="K", help="candidates per query (default: %(default)s)"
    )
    parser.add_argument("--matcher", choices=options.MATCHERS, default="verifier", help="default: %(default)s")
    parser.add_argument("--same", action="append", default=[], metavar="COLUMN", help="keep to the query's site, say")
    options.add_pose(parser)
    options.add_model(parser)
    options.add_workers(parser)
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Write each query's best candidates."""
    from resight.data.sheets import write_sheet
    from resight.ops.searching import search_data

    found, queries, database = search_data(
        args.queries, args.data, reading_options(args), args.matcher, args.model, args.top, args.same, args.pose
    )
    write_sheet(found, args.output)
    result = {
        "output": str(args.output),
        "matcher": args.matcher,
        "queries": len(queries.table),
        "photos": len(database.table),
        "without_candidates": len(queries.table) - found["query"].nunique(),
    }
    return result, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    text = "Searched {photos:,} photos for {queries:,} queries with {matcher}, into {output}.".format(**result)
    if result["without_candidates"]:
        text += f" {result['without_candidates']:,} had no candidate that was allowed."
    return text
