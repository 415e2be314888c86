"""`resight bundle`: build a Bento."""

from argparse import ArgumentParser, Namespace

import resight
from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.text import program

SUMMARY = "build a Bento"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_output(parser, "-o", "--output", metavar="FILE", help="also export it")
    options.add_model(parser)
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Build the Bento, and export it if asked."""
    from resight.ops.servers import build_bento

    verifier = resight.load(args.model)
    tag = build_bento(verifier, args.output)
    result = {"tag": tag, "output": args.output and str(args.output), "model_version": verifier.version}
    exported = f", and exported it to {args.output}" if args.output else ""
    return (
        result,
        f"Built {tag} from {verifier.version}{exported}.\nNext: {program('bentoml')} serve {tag} --host 127.0.0.1",
    )
