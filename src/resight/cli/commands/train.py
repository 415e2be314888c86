"""`resight train`: train and register the match-state and photobomb models."""

import os
import re
import shlex
import signal
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.cli import options
from resight.cli.options import Result
from resight.cli.reading import add_reading, reading_options, reading_words
from resight.cli.text import RATES, columns, program
from resight.runtime.errors import InputError, stopping

if TYPE_CHECKING:
    from resight.ops.training_result import TrainingResult

SUMMARY = "train and register the match-state and photobomb models"
#: The start of a Hydra override: `key=`, `+key=`, `++key=` or `~key`. A path in the home folder is none.
OVERRIDE = re.compile(r"~[\w.@]+(=|$)|\+*[\w.@]+=")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "words",
        nargs="*",
        metavar="DATA | KEY=VALUE",
        help="an annotation table or a catalogue to train on (default: the synthetic herd), "
        "and any settings to change, such as model.n_estimators=64",
    )
    options.add_pair_files(parser)
    parser.add_argument(
        "-m",
        "--multirun",
        action="store_true",
        help="try every value of the settings that list several, as in seed=1,2,3",
    )
    parser.add_argument("--config", type=Path, metavar="YAML", help="your own file of settings")
    parser.add_argument("--like", metavar="MODEL", help="start from the settings of a stored model")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the settings that would be used, and do not train")
    parser.add_argument("--resolve", action="store_true", help="as in Hydra; --cfg always resolves interpolations")
    parser.add_argument("--name", help="the name to register the model under (default: that of DATA's folder)")
    parser.add_argument(
        "--no-promote",
        action="store_true",
        help="register the new version, but do not make it the champion or a catalogue's model",
    )
    options.add_json(parser)
    add_reading(parser)


def run(args: Namespace) -> Result:
    """Train, and say how the model did and what to do next."""
    data, overrides = _split_words(args.words)
    if args.cfg:
        return _show_configs(overrides, args)
    if args.resolve:
        raise InputError("--resolve goes with --cfg job, which prints the settings.")
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _stop)
    from resight.ops.launching import train

    result = train(
        data,
        pairs=args.pairs,
        name=args.name,
        overrides=overrides,
        config=args.config,
        like=args.like,
        multirun=args.multirun,
        promote=not args.no_promote,
        **reading_options(args),
    )
    lines = ["", *_score_lines(result), *_next_steps(result, data, args), *_way_to_run(result)]
    return asdict(result), "\n".join(lines)


def _show_configs(overrides: list[str], args: Namespace) -> Result:
    """Give the settings that these arguments come to."""
    from resight.ops.requested import as_yaml, requested_configs

    configs = requested_configs(overrides, config=args.config, like=args.like, multirun=args.multirun)
    return {"configs": [config.model_dump() for config in configs.values()]}, as_yaml(configs).rstrip()


def _split_words(words: list[str]) -> tuple[str | None, list[str]]:
    """Return the positional argument that is DATA, if any, and those that are settings. A file's name may hold `=`."""
    overrides = [word for word in words if OVERRIDE.match(word) and not Path(word).exists()]
    paths = [word for word in words if word not in overrides]
    if len(paths) > 1:
        raise InputError(f"Expected one table and then KEY=VALUE settings, but got {' and '.join(map(repr, paths))}.")
    # make quotes DATA, and some shells leave the ~ in `make train DATA=~/photos.csv` as it is.
    data = os.path.expanduser(paths[0]) if paths else None  # noqa: PTH111 - a Path would raise on an unknown user
    return data, overrides


def _stop(*_: object) -> None:
    """Handle a signal as Ctrl+C, so that the MLflow run is marked as killed."""
    stopping.set()
    raise KeyboardInterrupt


def _score_lines(result: "TrainingResult") -> list[str]:
    """Say how the candidates of a sweep ranked, what became of the new version, and how well it did."""
    metrics = result.metrics
    lines = []
    if result.candidates:
        lines += [_candidate_table(result.candidates), ""]
    lnbnn_average_precision = metrics["lnbnn_average_precision"]
    heading = "Estimates, on provisional animals" if metrics["data/provisional"] else "On animals"
    lines += [
        f"{result.name}:{result.version} is the {result.alias}: {result.why}.",
        f"{heading} that it had not seen (95% intervals):",
        f"  average precision  {_with_interval(metrics, 'average_precision')}   LNBNN {lnbnn_average_precision:.3f}",
        f"  AUC                {_with_interval(metrics, 'auc')}   LNBNN {metrics['lnbnn_auc']:.3f}",
        f"  MCC                {_with_interval(metrics, 'mcc')}   photobombs {_photobomb_mcc(metrics)}",
    ]
    for name, label in RATES.items():
        rate = metrics[f"decisions/{name}"]
        lines.append(f"  {label.title:<18} {rate:{label.spec}}")
    lines.append(f"The budget of false matches rests on {'decoys' if metrics['decisions/on_decoys'] else 'labels'}.")
    return lines + [f"Note: {note}" for note in result.notes]


def _candidate_table(candidates: list[dict[str, Any]]) -> str:
    rows = [["settings", "average precision", "against the best"]]
    for candidate in candidates:
        rows.append([candidate["settings"], f"{candidate['average_precision']:.4f}", candidate["standing"]])
    return columns(rows)


def _with_interval(metrics: dict[str, float], name: str) -> str:
    low = metrics[f"{name}_low"]
    high = metrics[f"{name}_high"]
    return f"{metrics[name]:.3f} ({low:.3f} to {high:.3f})"


def _photobomb_mcc(metrics: dict[str, float]) -> str:
    """Give the photobomb model's MCC on real examples if there were enough, and otherwise on synthetic ones."""
    if "photobomb/mcc" in metrics:
        return f"{metrics['photobomb/mcc']:.2f}"
    if "photobomb_made/mcc" in metrics:
        return f"{metrics['photobomb_made/mcc']:.2f} on synthetic examples"
    return "unknown"


def _next_steps(result: "TrainingResult", data: str | None, args: Namespace) -> list[str]:
    """Suggest the commands to run next, ready to be pasted."""
    from resight.catalogue.store import is_catalogue

    resight = program("resight")
    model = f"{result.name}:{result.version}"
    if data is not None and is_catalogue(data) and not args.no_promote:
        return [f"{model} is now the catalogue's model.", f"Next: {resight} identify --catalogue {shlex.quote(data)}"]

    lines = []
    promote = f"{resight} promote {result.name} {result.version}"
    if result.champion is None:
        lines.append(f"There is no champion. To make it one: {promote}")
    elif result.alias != "champion":
        lines += [
            "The champion is unchanged. To compare the two, and to replace it:",
            f"  {resight} evaluate {shlex.join(_data_words(data, args))} --model {result.name} --model {model}",
            f"  {promote}",
        ]
    photos = "demo/a.jpg demo/b.jpg" if data is None else "A.jpg B.jpg"
    lines.append(f"Next: {resight} verify {photos} --model {model}")
    return lines


def _way_to_run(result: "TrainingResult") -> list[str]:
    """Link to the run's page in MLflow, which for a local store needs `resight ui` to be running."""
    from resight.ops.links import LOCAL_UI

    url = result.url()
    start_ui = f"run {program('resight')} ui, and " if url.startswith(f"{LOCAL_UI}/") else ""
    return [f"To read report.html among the run's artifacts, {start_ui}open", f"  {url}"]


def _data_words(data: str | None, args: Namespace) -> list[str]:
    """Return the arguments that give another command the same data and labels as this run had."""
    words = ["demo/annotations.csv", "--pairs", "demo/pairs.csv"] if data is None else [data]
    for path in args.pairs:
        words += ["--pairs", str(path)]
    return words + reading_words(args)
