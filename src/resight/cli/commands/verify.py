"""`resight verify`: decide whether two photos show the same animal."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from resight.cli import options
from resight.cli.detector import add_auto_boxes, detector_of
from resight.cli.options import Result
from resight.cli.paths import add_output

if TYPE_CHECKING:
    from resight.verifier import Verdict

SUMMARY = "decide whether two photos show the same animal"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("a", metavar="A", help="a photo, cropped to one animal unless you give --boxes auto")
    parser.add_argument("b", metavar="B", help="the photo to compare it with")
    add_output(parser, "--plot", metavar="PNG", help="draw the markings that correspond in the two photos")
    parser.add_argument(
        "--explain", action="store_true", help="also give the thresholds, and the feature groups that moved the verdict"
    )
    add_auto_boxes(parser, "find the animal in each photo with a detector")
    options.add_model(parser)
    options.add_any_species(parser)
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Give the verdict, and explain it or draw its evidence if asked."""
    from resight.ops.verifying import verify_photos

    verdict = verify_photos(args.a, args.b, args.model, args.plot, detector_of(args), any_species=args.any_species)
    if not args.explain:
        return asdict(verdict), _as_text(verdict)
    explanation = verdict.explain()
    return asdict(verdict) | {"explanation": explanation.to_dict()}, f"{_as_text(verdict)}\n\n{explanation.details()}"


def _as_text(verdict: "Verdict") -> str:
    probabilities = {name: value for name, value in asdict(verdict).items() if name.startswith("p_")}
    lines = [f"{verdict.decision}: {verdict.reason}"]
    lines += [f"  {name:<15} {probability:.3f}" for name, probability in probabilities.items()]
    lines.append(f"  model_version   {verdict.model_version}")
    return "\n".join(lines)
