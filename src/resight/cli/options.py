"""The options that several commands share, and the type of a command's result."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

#: What a command returns: its result for `--json`, and the same as text for a person.
Result = tuple[dict[str, Any], str]

MATCHERS = ("verifier", "lnbnn", "fast", "wild-id", "i3s", "aphis-colour", "aphis", "amphident")
DATA_HELP = "a table (CSV or xlsx), another tool's export, or a folder of photos"


def add_json(parser: ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_model(parser: ArgumentParser) -> None:
    """Add `--model`."""
    parser.add_argument("--model", help="NAME, NAME@ALIAS, NAME:VERSION or a file (default: the only name, demo aside)")


def add_workers(parser: ArgumentParser) -> None:
    """Add `--workers` and `--scheduler`."""
    parser.add_argument("--workers", type=count, metavar="N", help="this machine's cores to use (default: all)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster, such as tcp://host:8786")


def add_address(parser: ArgumentParser, port: int) -> None:
    """Add a server's `--port` and `--host`."""
    parser.add_argument("--port", type=int, default=port, help="default: %(default)s")
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s, this computer only")


def add_pair_files(parser: ArgumentParser) -> None:
    """Add `--pairs`, which may be repeated."""
    parser.add_argument(
        "--pairs",
        action="append",
        default=[],
        type=Path,
        metavar="CSV",
        help="explicit labels: a, b, label, photobomb; a later file outranks an earlier",
    )


def add_pose(parser: ArgumentParser) -> None:
    """Add `--pose`."""
    parser.add_argument(
        "--pose",
        choices=("auto", "box", "body", "straight"),
        default="auto",
        help="leave the box as it is, cut the animal out, or straighten it too; auto leaves a model its own",
    )


def count(text: str) -> int:
    """Parse an argument that must be a whole number above 0."""
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
