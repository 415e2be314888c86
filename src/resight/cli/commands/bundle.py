"""`resight bundle`: package a model and the service as a Bento, to deploy elsewhere."""

from argparse import ArgumentParser, Namespace

from resight.cli import options
from resight.cli.detector import add_auto_boxes, detector_of
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.text import program

SUMMARY = "package a model and the service as a Bento"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_output(parser, "-o", "--output", metavar="FILE", help="also export the Bento to this file")
    add_auto_boxes(parser, "include a detector, so that the service finds the animal in a photo that has no box")
    options.add_model(parser)
    options.add_any_species(parser)
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Build the Bento, and export it if asked."""
    from resight.ops.bento import build_bento
    from resight.ops.loading import load_verifier

    verifier = options.with_species_choice(load_verifier(args.model), args)
    tag = build_bento(verifier, args.output, detector_of(args))
    output = str(args.output) if args.output else None
    return {"tag": tag, "output": output, "model_version": verifier.version}, _as_text(tag, verifier.version, output)


def _as_text(tag: str, model_version: str, output: str | None) -> str:
    built = f"Built {tag} from {model_version}"
    if output:
        built += f", and exported it to {output}"
    return f"{built}.\nNext: {program('bentoml')} serve {tag} --host 127.0.0.1"
