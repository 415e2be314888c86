"""`resight serve`: run the BentoML service."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

import resight
from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output

SUMMARY = "run the BentoML service"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "--workers", type=options.count, metavar="N", help="processes that compare photos (default: one a core)"
    )
    add_output(
        parser,
        "--log",
        default=os.environ.get("RESIGHT_LOG") or None,
        metavar="FILE",
        help="append each pair's features and verdict, for `drift`",
    )
    parser.add_argument("--catalogue", type=Path, metavar="DIR", help="also answer /identify, from this catalogue")
    options.add_model(parser)
    options.add_address(parser, port=3000)


def run(args: Namespace) -> Result:
    """Run the service until it is stopped."""
    from resight.ops.servers import run_service

    if args.catalogue and not args.model:
        from resight.catalogue.store import Catalogue

        verifier = (catalogue := Catalogue(args.catalogue)).verifier(catalogue.state().model)
    else:
        verifier = resight.load(args.model)
    chosen = {name: vars(args)[name] for name in ("workers", "log", "catalogue")}
    raise SystemExit(run_service(verifier, args.host, args.port, **chosen))
