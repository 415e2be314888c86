"""`resight train`: train and register the match-state and photobomb models."""

import re
import shlex
import signal
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import resight
from resight.cli import options
from resight.cli.options import Result
from resight.cli.reading import add_reading, reading_options, reading_words
from resight.cli.text import RATES, columns, program
from resight.runtime.errors import InputError, stopping

if TYPE_CHECKING:
    from resight.ops.training import TrainingResult

SUMMARY = "train and register the match-state and photobomb models"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "words",
        nargs="*",
        metavar="DATA | KEY=VALUE",
        help="an annotation table or a catalogue (default: the synthetic herd), then settings",
    )
    options.add_pair_files(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep settings that list values: seed=1,2,3")
    parser.add_argument("--config", type=Path, metavar="YAML", help="your own file of settings")
    parser.add_argument("--like", metavar="MODEL", help="start from the settings of a stored model")
    parser.add_argument("--name", help="the model's name (default: DATA's folder)")
    parser.add_argument(
        "--no-promote", action="store_true", help="leave the champion, and a catalogue's model, as they are"
    )
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Train, and say how the model did and what to do next."""
    from resight.catalogue.store import is_catalogue

    overrides = [word for word in args.words if re.match(r"~|\+*[\w.@]+=", word) and not Path(word).exists()]
    data = [word for word in args.words if word not in overrides]
    if len(data) > 1:
        raise InputError(f"Expected one table and then KEY=VALUE settings, but got {' and '.join(map(repr, data))}.")
    chosen = {"pairs": args.pairs, "name": args.name, "promote": not args.no_promote}
    chosen |= {"multirun": args.multirun, "config": args.config, "like": args.like}
    for number in (signal.SIGINT, signal.SIGTERM):  # so that the run is marked as killed
        signal.signal(number, _stop)
    result = resight.train(*data, overrides=overrides, **chosen, **reading_options(args))
    source = data or ["demo/annotations.csv", "--pairs", "demo/pairs.csv"]
    source += [word for path in args.pairs for word in ("--pairs", str(path))]
    source += reading_words(args)
    adopted = bool(data) and is_catalogue(data[0]) and not args.no_promote
    return asdict(result), _as_text(result, source, demo=not data, adopted=adopted)


def _as_text(result: "TrainingResult", source: list[str], *, demo: bool, adopted: bool) -> str:
    """`source` holds the arguments that name the training data, which may be a catalogue that `adopted` the model."""
    m, model, resight, lines = result.metrics, f"{result.name}:{result.version}", program("resight"), [""]
    if result.candidates:
        rows = [[each["settings"], f"{each['average_precision']:.4f}", each["standing"]] for each in result.candidates]
        lines += [columns([["settings", "average precision", "against the best"], *rows]), ""]
    photobombs = (("photobomb/mcc", ""), ("photobomb_made/mcc", " on made examples"))
    photobomb = next((f"{m[key]:.2f}{on}" for key, on in photobombs if key in m), "unknown")

    def ranged(name: str) -> str:
        return f"{m[name]:.3f} ({m[f'{name}_low']:.3f} to {m[f'{name}_high']:.3f})"

    lines += [
        f"{model} is the {result.alias}: {result.why}.",
        "On animals that it had not seen (95% intervals):",
        f"  average precision  {ranged('average_precision')}   LNBNN {m['lnbnn_average_precision']:.3f}",
        f"  AUC                {ranged('auc')}   LNBNN {m['lnbnn_auc']:.3f}",
        f"  MCC                {ranged('mcc')}   photobombs {photobomb}",
        *(f"  {title:<18} {m[f'decisions/{name}']:{form}}" for name, (title, form) in RATES.items()),
        *(f"Note: {note}" for note in result.notes),
    ]
    if adopted:
        lines.append(f"{model} is now the catalogue's model.")
        return "\n".join([*lines, f"Next: {resight} identify --catalogue {shlex.quote(source[0])}"])
    if result.champion is None:
        lines.append(f"There is no champion. To make it one: {resight} promote {result.name} {result.version}")
    elif result.alias != "champion":
        lines += [
            "The champion is unchanged. To compare the two, and to replace it:",
            f"  {resight} evaluate {shlex.join(source)} --model {result.name} --model {model}",
            f"  {resight} promote {result.name} {result.version}",
        ]
    photos = "demo/a.jpg demo/b.jpg" if demo else "A.jpg B.jpg"
    lines.append(f"Next: {resight} verify {photos} --model {model}")
    return "\n".join([*lines, f"  or: {resight} ui, and read report.html among the run's artifacts"])


def _stop(*_: object) -> None:
    stopping.set()
    raise KeyboardInterrupt
