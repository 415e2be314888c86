"""`resight models`: list the registered versions."""

from argparse import ArgumentParser, Namespace
from typing import Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.text import columns

SUMMARY = "list the registered models and their versions"
FINGERPRINT_DIGITS = 8  # enough to see which versions were trained on the same data


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """List every version of every model."""
    from resight.ops.registry import list_versions

    versions = list_versions()
    return {"models": versions}, _as_text(versions)


def _as_text(versions: list[dict[str, Any]]) -> str:
    if not versions:
        return "No model has been trained yet. Run `resight train`."
    header = ["model", "alias", "average precision", "features", "data", "created"]
    table = columns([header, *map(_as_row, versions)])
    if any(version["feature_files"] for version in versions):
        return f"{table}\nA model with a .py file runs that code, if you trust it. See `resight trust --model MODEL`."
    return table


def _as_row(version: dict[str, Any]) -> list[str]:
    return [
        version["model"],
        ", ".join(version["aliases"]),
        f"{version['average_precision']:.4f}",
        " + ".join([version["features"], *(file["name"] for file in version["feature_files"])]),
        version["fingerprint"][:FINGERPRINT_DIGITS],
        version["created"],
    ]
