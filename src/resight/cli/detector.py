"""The detector's options, for the commands that read no DATA and so lack the reading options."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from resight.runtime.errors import InputError

if TYPE_CHECKING:
    from resight.vision.detection.detector import Detector


def add_detector(parser: ArgumentParser) -> None:
    """Add `--detector` and `--confidence`."""
    parser.add_argument(
        "--detector",
        metavar="NAME",
        help="a name on Hugging Face, or a folder (default: facebook/detr-resnet-50, which is downloaded once)",
    )
    parser.add_argument(
        "--confidence", type=float, metavar="C", help="ignore detections below this confidence (default: 0.2)"
    )


def add_auto_boxes(parser: ArgumentParser, help: str) -> None:
    """Add `--boxes auto`, with the options of its detector."""
    parser.add_argument("--boxes", choices=("auto",), help=help)
    add_detector(parser)


def detector_of(args: Namespace) -> "Detector | None":
    """Return the detector that the options of `add_auto_boxes` ask for, if any."""
    if not args.boxes:
        for flag in ("detector", "confidence"):
            if getattr(args, flag) is not None:
                raise InputError(f"--{flag} is used only with --boxes auto.")
        return None
    from resight.vision.detection.detector import Detector

    return Detector.open(args.detector, args.confidence)
