"""The options that several commands share, and the type of a command's result."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from resight.verifier import Verifier

#: What a command returns: its result for `--json`, and the same as text for a person.
#: A key `exit_code` in the result is not printed, and becomes the exit code of the process.
Result = tuple[dict[str, Any], str]

#: The matchers' own list is not imported, since that would slow `--help`. A test keeps the two equal.
MATCHERS = ("verifier", "lnbnn", "fast", "wild-id", "i3s", "aphis-colour", "aphis", "amphident")
DATA_HELP = "a table (CSV or xlsx), another tool's export, or a folder of photos"


def add_json(parser: ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def add_model(parser: ArgumentParser) -> None:
    """Add `--model`."""
    parser.add_argument(
        "--model",
        help="the model to use: NAME, NAME@ALIAS, NAME:VERSION or an exported file. "
        "It can be left out if you have trained only one model, not counting the demo",
    )


def add_any_species(parser: ArgumentParser) -> None:
    """Add `--any-species`, which `guarded` applies."""
    parser.add_argument(
        "--any-species",
        action="store_true",
        help="also decide on photos that are unlike the model's training photos. The error budget does not hold there",
    )


def with_species_choice(verifier: "Verifier", args: Namespace) -> "Verifier":
    """Return the verifier, without its check for other species if `--any-species` was given."""
    return verifier.for_any_species() if args.any_species else verifier


def add_workers(parser: ArgumentParser) -> None:
    """Add `--workers` and `--scheduler`."""
    parser.add_argument(
        "--workers", type=count, metavar="N", help="how many of this machine's cores to use (default: all)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster, such as tcp://host:8786")


def add_address(parser: ArgumentParser, port: int) -> None:
    """Add a server's `--port` and `--host`."""
    parser.add_argument("--port", type=int, default=port, help="the port to listen on (default: %(default)s)")
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on (default: %(default)s, this computer only)"
    )


def add_pair_files(parser: ArgumentParser) -> None:
    """Add `--pairs`, which may be repeated."""
    parser.add_argument(
        "--pairs",
        action="append",
        default=[],
        type=Path,
        metavar="CSV",
        help="a file of labelled pairs, with the columns a, b, label and photobomb, or the folder of "
        "`serve --feedback`. It can be repeated: where two disagree, the later one wins",
    )


def add_pose(parser: ArgumentParser) -> None:
    """Add `--pose`."""
    parser.add_argument(
        "--pose",
        choices=("auto", "box", "body", "straight"),
        default="auto",
        help="how to prepare each photo: box uses the box as it is, body cuts the animal out, and straight also "
        "straightens it. The default, auto, uses the model's pose or, with no model, one that suits the photos",
    )


def count(text: str) -> int:
    """Parse an argument that must be a whole number above 0."""
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
