"""`resight serve`: run the HTTP service, under BentoML."""

import os
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from resight.cli import options
from resight.cli.detector import add_auto_boxes, detector_of
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.runtime.errors import InputError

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
    parser.add_argument(
        "--feedback", type=Path, metavar="DIR", help="keep the pairs for review, and a random sample, with their photos"
    )
    parser.add_argument("--follow", action="store_true", help="change models when the registry's champion changes")
    parser.add_argument(
        "--catalogue",
        type=Path,
        default=os.environ.get("RESIGHT_CATALOGUE") or None,
        metavar="DIR",
        help="also answer /identify, from this catalogue",
    )
    add_auto_boxes(parser, "find the animal in each photo that has no box, and also answer /detect")
    options.add_model(parser)
    options.add_any_species(parser)
    options.add_address(parser, port=3000)


def run(args: Namespace) -> Result:
    """Run the service until it is stopped, and exit with its exit code."""
    from resight.ops.following import Followed, alias_to_follow
    from resight.ops.serving import run_service, verifier_to_serve

    followed = None
    if args.follow:
        if args.catalogue and not args.model:
            raise InputError("--follow needs --model NAME here, since a catalogue's model is not in the registry.")
        followed = Followed(alias_to_follow(args.model), partial(options.with_species_choice, args=args))
    verifier = options.with_species_choice(
        verifier_to_serve(followed.reference if followed else args.model, args.catalogue), args
    )
    settings = {"workers": args.workers, "log": args.log, "catalogue": args.catalogue, "feedback": args.feedback}
    settings["follow"] = args.follow
    if detector := detector_of(args):
        detector.load()  # one that does not work is refused here, since the workers could only fail to start
        settings |= {"detector": detector.files.folder, "confidence": args.confidence}
    exit_code = run_service(verifier, args.host, args.port, followed, **settings)
    raise SystemExit(exit_code)
