"""`resight promote`: make a version the champion, or roll back to it."""

from argparse import ArgumentParser, Namespace

from resight.cli import options
from resight.cli.options import Result

SUMMARY = "make a version the champion, or roll back to it"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("version", type=int, metavar="VERSION")
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Move the champion alias."""
    from resight.ops import registry

    registry.promote(args.name, args.version)
    return {"champion": f"{args.name}:{args.version}"}, f"{args.name}:{args.version} is now the champion."
