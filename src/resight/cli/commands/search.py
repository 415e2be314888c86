"""`resight search`: rank the photos of DATA for each query."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, reading_options
from resight.cli.text import columns

if TYPE_CHECKING:
    import pandas as pd

SUMMARY = "rank the photos of DATA for each query, or list the animals that two catalogues share"
MAX_LISTED = 20  # of the shared individuals. The output has them all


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
    if "individual" not in found:
        return result, _as_text(result)
    result["shared"] = found["individual"].nunique() if "decision" in found else None
    return result, _shared_as_text(found, args.output)


def _shared_as_text(found: "pd.DataFrame", output: Path) -> str:
    """The text for a search between two catalogues. Only the verifier can say which individuals they share."""
    if "decision" not in found:
        return f"Ranked the candidates of {found['individual'].nunique():,} individuals, into {output}."
    rows = [
        [theirs, mine, f"{score:.0%}", "sure" if decision == "positive" else "look at the photos"]
        for theirs, mine, score, decision in found[["individual", "identity", "score", "decision"]]
        .head(MAX_LISTED)
        .to_numpy()
    ]
    listed = [columns([["Theirs", "Yours", "Match", ""], *rows])] if rows else []
    return "\n".join(
        [f"{found['individual'].nunique():,} of their individuals are probably yours too.", *listed, f"Wrote {output}."]
    )


def _as_text(result: dict[str, Any]) -> str:
    text = "Searched {photos:,} photos for {queries:,} queries with {matcher}, into {output}.".format(**result)
    if result["without_candidates"]:
        text += f" {result['without_candidates']:,} had no candidate that was allowed."
    return text
