"""`resight drift`: check whether the photos in a log of the service still resemble the training data."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output

SUMMARY = "check a log of the service against the training data"
EXIT_DRIFTED = 3  # 1 and 2 mean that the check itself failed
MAX_EXAMPLES = 3  # of the features that are out of range. The HTML report has them all


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("log", type=Path, metavar="LOG", help="a file that `resight serve --log` wrote")
    parser.add_argument(
        "--model",
        help="the model whose verdicts to check: NAME:VERSION or a file (default: the model of the log's last line)",
    )
    parser.add_argument(
        "--feedback", type=Path, metavar="DIR", help="also measure the error rates, on this folder's random sample"
    )
    add_output(parser, "-o", "--output", metavar="HTML", help="write a report with the result of every check")
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Check the log. The exit code is 3 if the photos have drifted."""
    from resight.ops.drift import check_drift, read_log
    from resight.ops.loading import read_verifier

    log = read_log(args.log)
    result = check_drift(log, read_verifier(args.model or log.latest_model), args.output, args.feedback)
    exit_code = EXIT_DRIFTED if result["drifted"] else 0
    return result | {"exit_code": exit_code}, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    decisions = ", ".join(f"{count:,} {decision}" for decision, count in result["decisions"].items())
    lines = [f"{result['pairs']:,} pairs that {result['model_version']} scored in full: {decisions}."]
    lines += [f"  {kind['pairs']:,} {kind['kind']}: {_finding(kind)}." for kind in result["kinds"]]
    if result["unfamiliar"]:
        meaning = "They may show another species" if result["other_species"] else "That is no more than is usual"
        lines.append(f"  {result['unfamiliar']:.0%} of the pairs are unlike the training photos. {meaning}.")
    if result["other_lines"] or result["unreadable_lines"]:
        lines.append(
            f"Left out: {result['other_lines']:,} lines of other models or with no features, "
            f"{result['unreadable_lines']:,} unreadable."
        )
    lines += map(_rate_line, result["error_rates"])
    if result["sample_unlabelled"]:
        lines.append(
            f"{result['sample_unlabelled']:,} sampled pair(s) have no label. Until they do, the rates may be biased."
        )
    if any(rate["over_budget"] for rate in result["error_rates"]):
        lines.append("Drift: the model makes more errors than its budget allows. Train it again, with the feedback.")
    elif result["drifted"]:
        lines.append(
            "Drift: these photos differ from the training photos, so the error budget may not hold. "
            "Label some, and run `resight evaluate`."
        )
    else:
        lines.append("No drift.")
    return "\n".join(lines)


def _rate_line(rate: dict[str, Any]) -> str:
    name, pairs = {"false_match": ("False", "non-matches"), "missed_match": ("Missed", "matches")}[rate["kind"]]
    found = "{errors:,} of {pairs:,}".format(**rate) + f" sampled {pairs}"
    if rate["pairs"]:
        found += f" ({rate['rate']:.2%})"
    return f"{name} matches: {found}, against a budget of {rate['budget']:.2%}."


def _finding(kind: dict[str, Any]) -> str:
    """Say how one kind of pair fared: the likely matches, or the others."""
    if not kind["features"]:
        return "too few to check"
    failed = [check["column"] for check in kind["failed"]]
    finding = f"{len(failed)} of {kind['features']} features are out of their training range"
    if failed:
        finding += f", such as {', '.join(failed[:MAX_EXAMPLES])}"
    return finding
