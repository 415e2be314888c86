"""The `resight` command: its arguments, and how results and errors reach the terminal."""

import argparse
import atexit
import gc
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import resight
from resight.cli import cataloguing, commands
from resight.cli.arguments import Output, spare_inputs
from resight.runtime.errors import ResightError
from resight.runtime.workers import computing

MATCHERS = ("verifier", "lnbnn", "fast", "wild-id", "i3s", "aphis-colour", "aphis", "amphident")
FORMATS = (
    *("folder", "individuals", "table", "wildlife-datasets", "miewid", "wildbook"),
    *("coco", "camtrap-dp", "megadetector"),
)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser, subcommands = build_parser()
    if not arguments or arguments[0] not in subcommands:
        parser.parse_args(arguments or ["--help"])
    args = subcommands[arguments[0]].parse_intermixed_args(arguments[1:])

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads: its idle threads would spin
    atexit.register(gc.freeze)  # collecting the frameworks' objects at exit takes a second or more
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows console cannot show every name
    log = logging.getLogger("resight")
    log.addHandler(progress := logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        spare_inputs(args)
        with computing(args.workers, args.scheduler):
            result, text = args.run(args)
    except ResightError as error:
        print(f"resight: {error}", file=sys.stderr)
        if args.json:
            print(json.dumps({"error": str(error)}))
        return error.exit_code
    except KeyboardInterrupt:
        print("Stopped. The same command resumes from the cache.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(progress)
    exit_code = result.pop("exit_code", 0)
    print(json.dumps(result) if args.json else text)
    return exit_code


def build_parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser("resight", description="Decide whether two photos show the same animal.")
    parser.add_argument("--version", action="version", version=f"resight {resight.__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        run: Callable[[argparse.Namespace], Output],
        summary: str,
        *,
        data: bool = False,
        model: bool = False,
        spread: bool = False,
        port: int = 0,
    ) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(run.__name__, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        sub.set_defaults(run=run, json=False, workers=None, scheduler=None)
        if data:
            _add_reading(sub)
        if model:
            sub.add_argument(
                "--model", help="NAME, NAME@ALIAS, NAME:VERSION or a file (default: the only name, demo aside)"
            )
        if spread:
            sub.add_argument("--workers", type=_count, metavar="N", help="this machine's cores to use (default: all)")
            sub.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster, such as tcp://host:8786")
        if port:
            sub.add_argument("--port", type=int, default=port, help="default: %(default)s")
            sub.add_argument("--host", default="127.0.0.1", help="default: %(default)s, this computer only")
        else:
            sub.add_argument("--json", action="store_true", help="print one JSON object")
        return sub

    pair_files: dict[str, Any] = {"action": "append", "default": [], "type": Path, "metavar": "CSV"}
    pair_files["help"] = "explicit labels: a, b, label, photobomb; a later file outranks an earlier"
    pose: dict[str, Any] = {"choices": ("auto", "box", "body", "straight"), "default": "auto"}
    pose["help"] = "leave the box as it is, cut the animal out, or straighten it too; auto leaves a model its own"
    table_help = "a table (CSV or xlsx), another tool's export, or a folder of photos"
    sub = command(commands.train, "train and register the match-state and photobomb models", data=True)
    sub.add_argument(
        "words",
        nargs="*",
        metavar="DATA | KEY=VALUE",
        help="an annotation table or a catalogue (default: the synthetic herd), then settings",
    )
    sub.add_argument("--pairs", **pair_files)
    sub.add_argument("-m", "--multirun", action="store_true", help="sweep settings that list values: seed=1,2,3")
    sub.add_argument("--config", type=Path, metavar="YAML", help="your own file of settings")
    sub.add_argument("--like", metavar="MODEL", help="start from the settings of a stored model")
    sub.add_argument("--name", help="the model's name (default: DATA's folder)")
    sub.add_argument(
        "--no-promote", action="store_true", help="leave the champion, and a catalogue's model, as they are"
    )

    sub = command(commands.check, "show what was read from DATA, and what is wrong", data=True)
    sub.add_argument("data", metavar="DATA", help=table_help)
    sub.add_argument("-o", "--output", type=Path, metavar="CSV", help="write the clean table")
    sub.add_argument(
        "--preview", nargs="?", const=Path("preview.png"), type=Path, metavar="PNG", help="draw the prepared photos"
    )
    sub.add_argument("--pose", **pose)

    sub = command(commands.verify, "judge one pair of photos", model=True)
    sub.add_argument("a", metavar="A", help="a photo, cropped to one animal")
    sub.add_argument("b", metavar="B", help="another")
    sub.add_argument("--plot", type=Path, metavar="PNG", help="draw the evidence")

    sub = command(commands.score, "judge many pairs", data=True, model=True, spread=True)
    sub.add_argument("data", metavar="DATA", help=table_help)
    sub.add_argument(
        "pairs", nargs="?", type=Path, metavar="PAIRS", help="a CSV of image ids a and b (default: all pairs)"
    )
    sub.add_argument("-o", "--output", type=Path, metavar="CSV", required=True)
    sub.add_argument("--cascade", action="store_true", help="stop early on pairs that are clearly no match")

    sub = command(commands.search, "rank the photos of DATA for each query", data=True, model=True, spread=True)
    sub.add_argument("queries", metavar="QUERIES", help=f"a photo, {table_help}")
    sub.add_argument("--in", dest="data", metavar="DATA", required=True, help=table_help)
    sub.add_argument("-o", "--output", type=Path, metavar="CSV", required=True)
    sub.add_argument("--top", type=_count, default=10, metavar="K", help="candidates per query (default: %(default)s)")
    sub.add_argument("--matcher", choices=MATCHERS, default="verifier", help="default: %(default)s")
    sub.add_argument("--same", action="append", default=[], metavar="COLUMN", help="keep to the query's site, say")
    sub.add_argument("--pose", **pose)

    sub = command(commands.compare, "find which matcher suits your labelled photos", data=True, model=True)
    sub.add_argument("data", metavar="DATA", help="an annotation table; photos with no identity are distractors")
    sub.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
    sub.add_argument("--matcher", choices=MATCHERS, action="append", help="repeat it to choose some (default: all)")
    sub.add_argument("--queries", type=_count, default=100, metavar="N", help="at most so many (default: %(default)s)")
    sub.add_argument("--pose", **pose)

    sub = command(commands.evaluate, "compare stored models on labelled animals that they never trained on", data=True)
    sub.add_argument("data", metavar="DATA", help="an annotation table with identities")
    sub.add_argument("--model", action="append", help="repeat it to compare with the first (default: the only name)")
    sub.add_argument("--pairs", **pair_files)

    _add_cataloguing(command, table_help)

    command(commands.models, "list the registered versions")

    sub = command(commands.promote, "make a version the champion, or roll back to it")
    sub.add_argument("name", metavar="NAME")
    sub.add_argument("version", type=int, metavar="VERSION")

    sub = command(commands.export, "write the verifier as one file", model=True)
    sub.add_argument("-o", "--output", type=Path, metavar="FILE", required=True)
    sub.add_argument("--pyfunc", action="store_true", help="write a folder for mlflow.pyfunc.load_model instead")

    command(commands.ui, "open the MLflow UI on the runs", port=5000)

    sub = command(commands.serve, "run the BentoML service", model=True, port=3000)
    sub.add_argument("--workers", type=_count, metavar="N", help="processes that compare photos (default: one a core)")
    sub.add_argument("--log", type=Path, metavar="FILE", help="append each pair's features and verdict, for `drift`")
    sub.add_argument("--catalogue", type=Path, metavar="DIR", help="also answer /identify, from this catalogue")

    sub = command(commands.drift, "check a log of the service against the training data")
    sub.add_argument("log", type=Path, metavar="LOG", help="from `serve --log`")
    sub.add_argument("--model", help="NAME:VERSION or a file (default: the model of the log's last line)")
    sub.add_argument("-o", "--output", type=Path, metavar="HTML", help="write every check")

    command(commands.bundle, "build a Bento", model=True).add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="also export it"
    )
    return parser, dict(subparsers.choices)


def _add_cataloguing(command: Callable[..., argparse.ArgumentParser], table_help: str) -> None:
    add = command(cataloguing.identify, "add photos to a catalogue", data=True, spread=True).add_argument
    add("data", nargs="?", metavar="DATA", help=f"{table_help} (default: only decide the open questions again)")
    add("--catalogue", type=Path, metavar="DIR", required=True, help="its folder, which is made on first use")
    add("-o", "--output", type=Path, metavar="CSV", help="write each row's individual and status")
    add("--model", help="becomes the catalogue's model (default: its own; else the only name; else the demo)")
    add("--same", action="append", default=[], metavar="COLUMN", help="keep to the photo's site, say")

    add = command(cataloguing.review, "answer a catalogue's questions in a browser", port=8000).add_argument
    add("--catalogue", type=Path, metavar="DIR", required=True)
    add("--by", metavar="NAME", help="who is answering (default: your user name)")

    add = command(cataloguing.histories, "write capture histories for MARK or RMark", data=True).add_argument
    add("data", metavar="SOURCE", help="a catalogue, or a table with identities")
    add("-o", "--output", type=Path, metavar="FILE", required=True, help=".inp for MARK, .txt for RMark, or .csv")
    add("--occasion", metavar="PERIOD", help="day, week, month, year, or a column's name")
    add("--occasions", type=Path, metavar="CSV", help="the surveys: start, end, occasion (default: those with photos)")
    add("--group", action="append", default=[], metavar="COLUMN", help="such as sex; repeat it to combine columns")
    add("--undated", choices=("skip",), help="leave out photos that fall in no occasion")
    add("--unreviewed", choices=("skip", "new"), help="leave out photos with no individual, or count them as new")
    add("--sightings", type=Path, metavar="CSV", help="also write each sighting, with its place")
    add("--chips", type=Path, metavar="DIR", help="also write a folder of chips per individual")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading DATA").add_argument
    repeated: dict[str, Any] = {"action": "append", "type": _condition, "default": []}
    add("--format", choices=FORMATS, metavar="FORMAT", help="%(choices)s (default: from content)")
    add("--column", metavar="OURS=THEIRS", help="take one of our columns from that header; OURS= for none", **repeated)
    add("--images", type=Path, metavar="DIR", help="where the photos are, if the paths do not lead there")
    add("--boxes", type=Path, metavar="JSON", help="MegaDetector's output, for the photos that have no box")
    add("--confidence", type=float, metavar="C", help="the least for a detection (default: the file's own, or 0.2)")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year, where that is ambiguous")
    add("--where", metavar="COLUMN=VALUE", help="use only these rows", **repeated)
    add("--skip-bad", action="store_true", help="go on without bad rows, and list them")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _condition(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no =, as in site=north")
    return column.strip(), value
