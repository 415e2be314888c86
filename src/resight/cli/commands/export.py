"""`resight export`: write a model as one verifier file, or as a folder for MLflow."""

from argparse import ArgumentParser, Namespace

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output

SUMMARY = "write a model as one file, to use elsewhere"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_output(
        parser,
        "-o",
        "--output",
        metavar="FILE",
        required=True,
        is_model=True,
        help="the file to write, such as zebras.resight",
    )
    parser.add_argument("--pyfunc", action="store_true", help="write a folder for mlflow.pyfunc.load_model instead")
    options.add_model(parser)
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Write the model as a verifier file, or as an MLflow model."""
    from resight.ops.loading import load_verifier, read_verifier

    verifier = load_verifier(args.model) if args.pyfunc else read_verifier(args.model)  # only a pyfunc is code
    if args.pyfunc:
        from resight.ops.exporting import save_pyfunc

        save_pyfunc(verifier, args.output)
    else:
        verifier.save(args.output)
    result = {"output": str(args.output), "model_version": verifier.version}
    return result, f"Wrote {verifier.version} to {args.output}."
