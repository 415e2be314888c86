"""`resight serve`: run the HTTP service, under BentoML."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from resight.cli import options
from resight.cli.detector import add_auto_boxes, detector_of
from resight.cli.options import Result
from resight.cli.paths import add_output

SUMMARY = "run the HTTP service"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "--workers", type=options.count, metavar="N", help="how many processes compare photos (default: one per core)"
    )
    add_output(
        parser,
        "--log",
        default=os.environ.get("RESIGHT_LOG") or None,  # read here too, so that the output guard sees it
        metavar="FILE",
        help="append each pair's features and verdict to this file, for `resight drift`",
    )
    parser.add_argument("--catalogue", type=Path, metavar="DIR", help="also answer /identify, from this catalogue")
    add_auto_boxes(parser, "find the animal in each photo that has no box, and also answer /detect")
    options.add_model(parser)
    options.add_any_species(parser)
    options.add_address(parser, port=3000)


def run(args: Namespace) -> Result:
    """Run the service until it is stopped, and exit with its exit code."""
    from resight.ops.servers import run_service
    from resight.ops.serving import verifier_to_serve

    verifier = options.guarded(verifier_to_serve(args.model, args.catalogue), args)
    settings = {"workers": args.workers, "log": args.log, "catalogue": args.catalogue}
    if detector := detector_of(args):
        detector.load()  # one that does not work is refused here, since the workers could only fail to start
        settings |= {"detector": detector.files.folder, "confidence": args.confidence}
    exit_code = run_service(verifier, args.host, args.port, **settings)
    raise SystemExit(exit_code)
