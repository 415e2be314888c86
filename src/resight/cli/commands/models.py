"""`resight models`: list the registered versions."""

from argparse import ArgumentParser, Namespace
from typing import Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.text import columns

SUMMARY = "list the registered versions"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """List every version of every model."""
    from resight.ops.registry import list_versions

    versions = list_versions()
    return {"models": versions}, _as_text(versions)


def _as_text(entries: list[dict[str, Any]]) -> str:
    if not entries:
        return "No model has been trained yet. Run `resight train`."
    rows = [["model", "alias", "average precision", "features", "data", "created"]]
    rows += [
        [
            e["model"],
            ", ".join(e["aliases"]),
            f"{e['average_precision']:.4f}",
            e["features"],
            e["fingerprint"][:8],
            e["created"],
        ]
        for e in entries
    ]
    return columns(rows)
