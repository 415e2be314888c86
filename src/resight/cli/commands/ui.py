"""`resight ui`: browse the training runs in the MLflow UI."""

from argparse import ArgumentParser, Namespace

from resight.cli import options
from resight.cli.options import Result

SUMMARY = "browse the training runs in the MLflow UI"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    options.add_address(parser, port=5000)


def run(args: Namespace) -> Result:
    """Run MLflow's server until it is stopped, and exit with its exit code."""
    from resight.ops.servers import run_ui

    raise SystemExit(run_ui(args.host, args.port))
