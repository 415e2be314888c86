"""One function per command. Each imports what it needs, and returns its result as JSON and as text."""

import re
import signal
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import resight
from resight.cli import text
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole

if TYPE_CHECKING:
    import pandas as pd

Output = tuple[dict[str, Any], str]


def train(args: Namespace) -> Output:
    overrides = [word for word in args.words if re.match(r"~|\+*[\w.@]+=", word) and not Path(word).exists()]
    data = [word for word in args.words if word not in overrides]
    if len(data) > 1:
        raise InputError(f"Expected one table and then KEY=VALUE settings, but got {' and '.join(map(repr, data))}.")
    options = {"pairs": args.pairs, "name": args.name, "promote": not args.no_promote, "skip_bad": args.skip_bad}
    options |= {"multirun": args.multirun, "config": args.config, "like": args.like}
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the run is marked as killed
    result = resight.train(*data, overrides=overrides, where=_where(args), **options)
    source = data or ["demo/annotations.csv", "--pairs", "demo/pairs.csv"]
    source += [word for path in args.pairs for word in ("--pairs", str(path))]
    source += [word for condition in args.where for word in ("--where", "=".join(condition))]
    return asdict(result), text.training(result, source + ["--skip-bad"] * args.skip_bad, demo=not data)


def check(args: Namespace) -> Output:
    from resight.data.table import write_annotations
    from resight.learning.census import census

    table = _table(args)
    if args.output:
        write_annotations(table, args.output)
    counts = census(table)
    return counts, text.census(counts)


def verify(args: Namespace) -> Output:
    from resight.verifier import as_annotation

    pair, verifier = (as_annotation(args.a), as_annotation(args.b)), resight.load(args.model)
    verdict = verifier.verify(*pair)
    if args.plot:
        from resight.evaluation.evidence import plot_verdict

        write_whole(args.plot, plot_verdict(pair, verdict, verifier.model.features, verifier.cache))
    return asdict(verdict), text.verdict(verdict)


def score(args: Namespace) -> Output:
    from resight.data.pairs import read_pairs
    from resight.data.sheets import write_sheet
    from resight.data.table import listed_ids

    verifier, table = resight.load(args.model), _table(args)
    pairs = args.pairs and read_pairs(args.pairs, listed_ids(args.data), skip_bad=args.skip_bad)
    scores = verifier.score(table, None if pairs is None else pairs[pairs.isin(set(table["image_id"])).all(axis=1)])
    write_sheet(scores, args.output)
    decisions = scores["decision"].value_counts().to_dict()
    result = {
        "output": str(args.output),
        "pairs": len(scores),
        "decisions": decisions,
        "model_version": verifier.version,
    }
    counts = ", ".join(f"{count:,} {decision}" for decision, count in decisions.items())
    return result, f"Scored {len(scores):,} pairs with {verifier.version} into {args.output}: {counts or 'none'}."


def evaluate(args: Namespace) -> Output:
    from resight.evaluation.comparison import compare_models
    from resight.learning.labels import read_population

    verifiers = [resight.load(model) for model in args.model or [None]]
    gap = verifiers[0].card["config"]["data"]["encounter_gap"]
    comparison = compare_models(read_population(args.data, args.pairs, gap, _where(args), args.skip_bad), verifiers)
    return comparison, text.comparison(comparison)


def models(args: Namespace) -> Output:
    from resight.ops.registry import list_versions

    versions = list_versions()
    return {"models": versions}, text.versions(versions)


def promote(args: Namespace) -> Output:
    from resight.ops import registry

    registry.promote(args.name, args.version)
    return {"champion": f"{args.name}:{args.version}"}, f"{args.name}:{args.version} is now the champion."


def export(args: Namespace) -> Output:
    verifier = resight.load(args.model)
    verifier.save(args.output)
    return {
        "output": str(args.output),
        "model_version": verifier.version,
    }, f"Wrote {verifier.version} to {args.output}."


def ui(args: Namespace) -> Output:
    from resight.ops.servers import run_ui

    raise SystemExit(run_ui(args.host, args.port))


def serve(args: Namespace) -> Output:
    from resight.ops.servers import run_service

    raise SystemExit(run_service(resight.load(args.model), args.host, args.port))


def bundle(args: Namespace) -> Output:
    from resight.ops.servers import build_bento

    verifier = resight.load(args.model)
    tag = build_bento(verifier, args.output)
    result = {"tag": tag, "output": args.output and str(args.output), "model_version": verifier.version}
    exported = f", and exported it to {args.output}" if args.output else ""
    return (
        result,
        f"Built {tag} from {verifier.version}{exported}.\nNext: {text.program('bentoml')} serve {tag} --host 127.0.0.1",
    )


def _table(args: Namespace) -> "pd.DataFrame":
    return resight.read_annotations(args.data, where=_where(args), skip_bad=args.skip_bad)


def _where(args: Namespace) -> dict[str, str]:
    if len(dict(args.where)) < len(args.where):
        raise InputError("--where takes one value per column.")
    return dict(args.where)
