"""`resight verify`: judge one pair of photos."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

import resight
from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.runtime.files import write_whole

if TYPE_CHECKING:
    from resight.verifier import Verdict

SUMMARY = "judge one pair of photos"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("a", metavar="A", help="a photo, cropped to one animal")
    parser.add_argument("b", metavar="B", help="another")
    add_output(parser, "--plot", metavar="PNG", help="draw the evidence")
    options.add_model(parser)
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Give the verdict, and draw its evidence if asked."""
    from resight.verifier import as_annotation

    pair, verifier = (as_annotation(args.a), as_annotation(args.b)), resight.load(args.model)
    verdict = verifier.verify(*pair)
    if args.plot:
        from resight.evaluation.evidence import plot_verdict

        write_whole(args.plot, plot_verdict(pair, verdict, verifier.model.features, verifier.cache))
    return asdict(verdict), _as_text(verdict)


def _as_text(verdict: "Verdict") -> str:
    shares = [f"  {name:<15} {value:.3f}" for name, value in vars(verdict).items() if name.startswith("p_")]
    return "\n".join([f"{verdict.decision}: {verdict.reason}", *shares, f"  model_version   {verdict.model_version}"])
