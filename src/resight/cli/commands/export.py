"""`resight export`: write the verifier as one file."""

from argparse import ArgumentParser, Namespace

import resight
from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output

SUMMARY = "write the verifier as one file"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_output(parser, "-o", "--output", metavar="FILE", required=True, is_model=True)
    parser.add_argument("--pyfunc", action="store_true", help="write a folder for mlflow.pyfunc.load_model instead")
    options.add_model(parser)
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Write the model as a verifier file, or as an MLflow model."""
    verifier = resight.load(args.model)
    if args.pyfunc:
        from resight.ops.exporting import save_pyfunc

        save_pyfunc(verifier, args.output)
    else:
        verifier.save(args.output)
    return {
        "output": str(args.output),
        "model_version": verifier.version,
    }, f"Wrote {verifier.version} to {args.output}."
