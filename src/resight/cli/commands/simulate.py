"""`resight simulate`: draw a synthetic camera-trap study, to try the other commands on."""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.cli.text import program

SUMMARY = "draw a synthetic camera-trap study, with the truth about each frame"
#: The fields of `CameraTraps` that have an option. One that is not given keeps that class's default.
SETTINGS = ("animals", "visits", "stations", "species", "seed")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_output(parser, "-o", "--output", metavar="DIR", required=True, help="the folder to draw it in")
    parser.add_argument("--animals", type=options.count, metavar="N", help="how many animals there are")
    parser.add_argument("--visits", type=options.count, metavar="N", help="how often each walks past a station")
    parser.add_argument(
        "--station-count", dest="stations", type=options.count, metavar="N", help="how many stations there are"
    )
    parser.add_argument("--species", choices=("spotted", "striped"), help="the animals' coat")
    parser.add_argument("--seed", type=_seed, metavar="N", help="each number gives another study")
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Write the study, and say where its parts are."""
    from resight.data.herd.camera_traps import CameraTraps, plan_frames, write_camera_traps
    from resight.runtime.cache import Cache

    given = {name: getattr(args, name) for name in SETTINGS if getattr(args, name) is not None}
    study = CameraTraps(**given)
    files = write_camera_traps(study, args.output, Cache.default())
    paths = {part: str(path) for part, path in files._asdict().items()}
    frame_count = len(plan_frames(study))
    check = shlex.join(["check", paths["photos"], "--stations", paths["stations"]])
    lines = [
        f"Drew {frame_count:,} frames of {study.animals:,} animal(s) at {study.stations:,} station(s).",
        f"The photos are in {files.photos}, their sheet is {files.stations}, and the truth is in {files.frames}.",
        f"Next: {program('resight')} {check}",
    ]
    return {"frame_count": frame_count, **paths}, "\n".join(lines)


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)
