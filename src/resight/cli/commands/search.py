"""`resight search`: rank the photos of DATA for each query."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import resight
from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, dataset_of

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
    from resight.data.reading import read_data
    from resight.data.sheets import write_sheet
    from resight.data.table import annotations_of
    from resight.retrieval import matchers, poses
    from resight.retrieval.search import search
    from resight.runtime.cache import Cache
    from resight.training.table_warnings import log_table_warnings

    queries = dataset = dataset_of(args)
    table = dataset.table
    log_table_warnings(table, dataset.annotations, Cache.default())
    if Path(args.queries).resolve() != Path(args.data).resolve():
        queries = read_data(args.queries, dates=args.dates, skip_bad=args.skip_bad).settled()
    if args.matcher == "verifier":
        matcher = matchers.verifying(resight.load(args.model), args.top, args.pose)
    else:
        matcher = matchers.untrained(poses.extractor_for(annotations_of(table), args.pose), args.top)[args.matcher]
    found = search(queries, dataset, matcher, args.top, args.same, repr((Path(args.data).resolve(), args.where)))
    write_sheet(found, args.output)
    result = {"output": str(args.output), "matcher": args.matcher, "queries": len(queries.table), "photos": len(table)}
    result["without_candidates"] = len(queries.table) - found["query"].nunique()
    return result, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    line = "Searched {photos:,} photos for {queries:,} queries with {matcher}, into {output}."
    alone = " {without_candidates:,} had no candidate that was allowed." * bool(result["without_candidates"])
    return (line + alone).format(**result)
