"""`resight compare`: find which matcher suits your labelled photos."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.reading import add_reading, dataset_of
from resight.cli.text import columns, program
from resight.runtime.errors import InputError

SUMMARY = "find which matcher suits your labelled photos"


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
    from resight.data.table import annotations_of
    from resight.evaluation.matcher_comparison import PLOTTED_RANKS, compare_matchers
    from resight.evaluation.training_record import trained_on
    from resight.ops.comparing import log_comparison
    from resight.ops.loading import load_verifier
    from resight.retrieval import matchers, poses
    from resight.runtime.cache import Cache
    from resight.training.table_warnings import log_table_warnings

    dataset = dataset_of(args)
    table, notes = dataset.table, []
    log_table_warnings(table, dataset.annotations, Cache.default())
    annotations = annotations_of(table)
    extractor = poses.extractor_for(annotations, args.pose)
    available, params = matchers.untrained_matchers(extractor, PLOTTED_RANKS), {"pose": extractor.pose}
    try:
        if "verifier" in (args.matcher or ["verifier"]):
            verifier = load_verifier(args.model)
            available = {"verifier": matchers.verifier_matcher(verifier, 1, args.pose), **available}
            params["model"] = verifier.version
            if seen := trained_on(verifier, annotations):
                notes.append(f"{verifier.version} trained on {seen:,} of these photos, which flatters the verifier.")
    except InputError as error:
        if args.model or args.matcher:
            raise
        notes.append(f"The verifier was left out. {error}")
    study = compare_matchers(table, {name: available[name] for name in args.matcher or available}, args.queries)
    study.write(args.output)
    run_id = log_comparison(study, str(Path(args.data).absolute()), params | {"queries": study.queries})
    result = study.facts() | params | {"output": str(args.output), "run_id": run_id, "notes": notes}
    return result, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    forms = {"matcher": "", "top1": ".0%", "top10": ".0%", "top1_of_three": ".0%", "ranks_to_review": ","}
    forms |= {"review_hours": ".1f", "seconds": ".0f"}
    rows = [["matcher", "rank 1", "top 10", "rank 1 of 3 matches", "ranks to review", "hours", "run time (s)"]]
    rows += [
        ["" if each[name] is None else format(each[name], form) for name, form in forms.items()]
        for each in result["matchers"]
    ]
    advice = (
        "Use {matcher}, and review the top {ranks_to_review:,} to miss at most 5% of matches: "
        "about {review_hours:.1f} hours for these photos, at 3 seconds a look."
    )
    lines = ["{queries:,} queries among {photos:,} photos, in the pose {pose!r}:".format(**result), columns(rows)]
    lines += [advice.format(**result["recommended"]), *(f"Note: {note}" for note in result["notes"])]
    return "\n".join([*lines, f"Plots and tables are in {result['output']}, and in `{program('resight')} ui`."])


def _files_in(folder: Path) -> list[Path]:
    return [folder / name for name in ("matchers.csv", "rank_curves.csv", "rank_cdf.png", "database_size.png")]
