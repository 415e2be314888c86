"""One function per command. Each imports what it needs, and returns its result as JSON and as text."""

import re
import signal
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import resight
from resight.cli import text
from resight.cli.arguments import Output, dataset_of, reading_options
from resight.runtime.errors import InputError, stopping
from resight.runtime.files import write_whole

if TYPE_CHECKING:
    import pandas as pd


def train(args: Namespace) -> Output:
    from resight.catalogue.store import is_catalogue

    overrides = [word for word in args.words if re.match(r"~|\+*[\w.@]+=", word) and not Path(word).exists()]
    data = [word for word in args.words if word not in overrides]
    if len(data) > 1:
        raise InputError(f"Expected one table and then KEY=VALUE settings, but got {' and '.join(map(repr, data))}.")
    options = {"pairs": args.pairs, "name": args.name, "promote": not args.no_promote}
    options |= {"multirun": args.multirun, "config": args.config, "like": args.like}
    for number in (signal.SIGINT, signal.SIGTERM):  # so that the run is marked as killed
        signal.signal(number, _stop)
    result = resight.train(*data, overrides=overrides, **options, **reading_options(args))
    source = data or ["demo/annotations.csv", "--pairs", "demo/pairs.csv"]
    source += [word for path in args.pairs for word in ("--pairs", str(path))]
    source += [
        word for flag in ("where", "column") for each in vars(args)[flag] for word in (f"--{flag}", "=".join(each))
    ]
    given = {flag: vars(args)[flag] for flag in ("format", "images", "boxes", "confidence", "dates")}
    source += [word for flag, value in given.items() if value is not None for word in (f"--{flag}", str(value))]
    adopted = bool(data) and is_catalogue(data[0]) and not args.no_promote
    return asdict(result), text.training(
        result, source + ["--skip-bad"] * args.skip_bad, demo=not data, adopted=adopted
    )


def check(args: Namespace) -> Output:
    from resight.data.reading import read_data
    from resight.data.sheets import write_sheet
    from resight.data.table import annotations_of, write_annotations
    from resight.learning.census import census
    from resight.runtime.cache import Cache

    dataset = read_data(args.data, **reading_options(args))
    table = dataset.table if len(dataset.table) else dataset.settled().table
    counts = census(dataset, Cache.default())
    counts["written"] = []
    if dataset.faults.rows and not args.skip_bad:
        raise InputError(f"{dataset.faults.report()}\n\nWithout them:\n{text.census(counts)}")
    dataset.faults.settle(skip_bad=True)
    if args.output:
        write_annotations(table, args.output)
        counts["written"].append(str(args.output))
    if args.output and counts["reviews"]:
        write_sheet(dataset.reviews, reviews := args.output.with_suffix(".pairs.csv"))
        counts["written"].append(str(reviews))
    if args.preview:
        from resight.catalogue.matchers import extractor_for
        from resight.evaluation.preview import contact_sheet

        annotations = dict(zip(table["image_id"], annotations_of(table), strict=True))
        extractor = extractor_for(list(annotations.values()), args.pose)
        write_whole(args.preview, contact_sheet(annotations, extractor, Cache.default()))
        counts |= {"pose": extractor.pose, "preview": str(args.preview)}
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
    from resight.data.sheets import write_sheet

    verifier, dataset = resight.load(args.model), dataset_of(args)
    table, pairs = dataset.table, args.pairs and dataset.pairs(args.pairs)
    decisions, stages = Counter[str](), Counter[str]()

    def counted(part: "pd.DataFrame") -> "pd.DataFrame":
        decisions.update(part["decision"])
        stages.update(part["stage"])
        return part

    write_sheet(map(counted, verifier.score_in_parts(table, pairs, args.cascade)), args.output)
    result = {"output": str(args.output), "pairs": decisions.total(), "model_version": verifier.version}
    result |= {"decisions": dict(decisions.most_common()), "stages": dict(stages.most_common())}
    return result, text.scores(result, args.cascade)


def search(args: Namespace) -> Output:
    from resight.catalogue import matchers
    from resight.catalogue.search import search
    from resight.data.sheets import write_sheet
    from resight.data.table import annotations_of

    queries = table = dataset_of(args).table
    if Path(args.queries).resolve() != Path(args.data).resolve():
        queries = resight.read_annotations(args.queries, dates=args.dates, skip_bad=args.skip_bad)
    if args.matcher == "verifier":
        matcher = matchers.verifying(resight.load(args.model), args.top, args.pose)
    else:
        matcher = matchers.untrained(matchers.extractor_for(annotations_of(table), args.pose), args.top)[args.matcher]
    found = search(queries, table, matcher, args.top, args.same, repr((Path(args.data).resolve(), args.where)))
    write_sheet(found, args.output)
    result = {"output": str(args.output), "matcher": args.matcher, "queries": len(queries), "photos": len(table)}
    result["without_candidates"] = len(queries) - found["query"].nunique()
    return result, text.search(result)


def compare(args: Namespace) -> Output:
    from resight.catalogue import matchers
    from resight.data.table import annotations_of
    from resight.evaluation.comparison import trained_on
    from resight.evaluation.rank_study import PLOTTED_RANKS, study_ranks
    from resight.ops.comparing import log_comparison

    table, notes = dataset_of(args).table, []
    annotations = annotations_of(table)
    extractor = matchers.extractor_for(annotations, args.pose)
    available, params = matchers.untrained(extractor, PLOTTED_RANKS), {"pose": extractor.pose}
    try:
        if "verifier" in (args.matcher or ["verifier"]):
            verifier = resight.load(args.model)
            available = {"verifier": matchers.verifying(verifier, 1, args.pose), **available}
            params["model"] = verifier.version
            if seen := trained_on(verifier, annotations):
                notes.append(f"{verifier.version} trained on {seen:,} of these photos, which flatters the verifier.")
    except InputError as error:
        if args.model or args.matcher:
            raise
        notes.append(f"The verifier was left out. {error}")
    study = study_ranks(table, {name: available[name] for name in args.matcher or available}, args.queries)
    study.write(args.output)
    run_id = log_comparison(study, str(Path(args.data).absolute()), params | {"queries": study.queries})
    result = study.facts() | params | {"output": str(args.output), "run_id": run_id, "notes": notes}
    return result, text.matchers(result)


def evaluate(args: Namespace) -> Output:
    from resight.catalogue.tables import read_labelled
    from resight.evaluation.comparison import compare_models
    from resight.learning.labels import read_population

    verifiers = [resight.load(model) for model in args.model or [None]]
    gap = verifiers[0].card["config"]["data"]["encounter_gap"]
    dataset = read_labelled(args.data, **reading_options(args)).settled()
    comparison = compare_models(read_population(dataset, args.pairs, gap), verifiers)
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
    if args.pyfunc:
        from resight.ops.exporting import save_pyfunc

        save_pyfunc(verifier, args.output)
    else:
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

    if args.catalogue and not args.model:
        from resight.catalogue.store import Catalogue

        verifier = (catalogue := Catalogue(args.catalogue)).verifier(catalogue.state().model)
    else:
        verifier = resight.load(args.model)
    chosen = {name: vars(args)[name] for name in ("workers", "log", "catalogue")}
    raise SystemExit(run_service(verifier, args.host, args.port, **chosen))


def drift(args: Namespace) -> Output:
    from resight.ops.drift import check_drift, read_log

    log = read_log(args.log)
    result = check_drift(log, resight.load(args.model or log.latest_model), args.output)
    return result | {"exit_code": 3 * result["drifted"]}, text.drift(result)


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


def _stop(*_: object) -> None:
    stopping.set()
    raise KeyboardInterrupt
