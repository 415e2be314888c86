"""`resight drift`: check a log of the service against the training data."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import resight
from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output

SUMMARY = "check a log of the service against the training data"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("log", type=Path, metavar="LOG", help="from `serve --log`")
    parser.add_argument("--model", help="NAME:VERSION or a file (default: the model of the log's last line)")
    add_output(parser, "-o", "--output", metavar="HTML", help="write every check")
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Check the log. The exit code is 3 if the photos have drifted."""
    from resight.ops.drift import check_drift, read_log

    log = read_log(args.log)
    result = check_drift(log, resight.load(args.model or log.latest_model), args.output)
    return result | {"exit_code": 3 * result["drifted"]}, _as_text(result)


def _as_text(result: dict[str, Any]) -> str:
    decisions = ", ".join(f"{count:,} {name}" for name, count in result["decisions"].items())
    lines = ["{pairs:,} pairs that {model_version} judged in full: ".format(**result) + f"{decisions}."]
    for each in result["kinds"]:
        failed = [check["column"] for check in each["failed"]]
        finding = f"{len(failed)} of {each['features']} features are out of their training range"
        finding += f", such as {', '.join(failed[:3])}" * bool(failed)
        lines.append(f"  {each['pairs']:,} {each['kind']}: {finding if each['features'] else 'too few to check'}.")
    if result["other_lines"] or result["unreadable_lines"]:
        left = "Left out: {other_lines:,} lines of other models or with no features, {unreadable_lines:,} unreadable."
        lines.append(left.format(**result))
    advice = "Drift: these photos differ from the training photos, so the error budget may not hold. Label some, and "
    return "\n".join([*lines, advice + "run `resight evaluate`." if result["drifted"] else "No drift."])
