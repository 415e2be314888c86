"""`resight promote`: make a version the champion, or roll back to it."""

from argparse import ArgumentParser, Namespace

from resight.cli import options
from resight.cli.options import Result

SUMMARY = "make a version the champion, or roll back to it"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("name", metavar="NAME", help="the model's name")
    parser.add_argument(
        "version", type=int, metavar="VERSION", help="the version's number, as `resight models` lists it"
    )
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Move the champion alias."""
    from resight.ops import registry

    registry.promote(args.name, args.version)
    champion = f"{args.name}:{args.version}"
    return {"champion": champion}, f"{champion} is now the champion."
