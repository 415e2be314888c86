"""A training run, from the user's files to the registry."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

import yaml
from joblib import parallel_config

from resight.data.herd.survey import Herd, write_herd
from resight.data.pairs import read_pairs
from resight.data.table import read_annotations
from resight.evaluation.caveats import caveats
from resight.evaluation.metrics import measure_trial
from resight.learning.budget import Budget
from resight.learning.fitting import ForestSettings
from resight.learning.labels import gather
from resight.learning.orientation import choose_orientation
from resight.learning.pair_table import build_pair_table
from resight.learning.sampling import Sampling, rank_folds
from resight.learning.split import Split, split_animals
from resight.learning.trial import Trial, run_trial
from resight.matching.features import Features
from resight.ops.config import Config, flatten, load_config
from resight.ops.registry import DEMO, register
from resight.ops.store import Store
from resight.ops.tracking import Run, start_run
from resight.runtime.cache import Cache, computed
from resight.runtime.errors import InputError
from resight.verifier import Verifier
from resight.vision.description import Extractor

log = logging.getLogger("resight")


@dataclass(frozen=True)
class TrainingResult:
    name: str
    version: int
    alias: str  # champion or challenger
    why: str
    run_id: str
    metrics: dict[str, float]
    notes: list[str]


def train(
    data: str | PathLike[str] | None = None,
    *,
    pairs: str | PathLike[str] | None = None,
    name: str | None = None,
    overrides: Sequence[str] = (),
    promote: bool = True,
    where: Mapping[str, str] | None = None,
    skip_bad: bool = False,
) -> TrainingResult:
    """Train and register both models on an annotation table or, without one, on the synthetic herd in `./demo`.

    `overrides` are Hydra's, such as `"model.n_estimators=64"`.
    """
    config, store, cache, before = load_config(overrides), Store.locate(), Cache.default(), computed.copy()
    name = _model_name(name, data, store)
    with parallel_config(n_jobs=config.compute.workers):
        if data is None:
            log.info("Drawing the synthetic herd in demo/")
            data, herd_pairs = write_herd(Herd(**config.data.herd.model_dump()), Path(DEMO), cache)
            pairs = pairs or herd_pairs
        table = read_annotations(data, where=where, skip_bad=skip_bad)
        explicit = (
            None if pairs is None else read_pairs(Path(pairs), table["image_id"], labelled=True, skip_bad=skip_bad)
        )
        split = split_animals(gather(table, explicit, config.data.encounter_gap))
        size = {"annotations": len(split.fold), "animals": len(set(split.population.animal))}
        log.info("Training %s on %d annotations of %d animals", name, *size.values())

        with store.reporting():
            store.prepare()
            tags = {"fingerprint": split.fingerprint, "data": str(Path(data).absolute())}
            with start_run(store, name, " ".join(overrides)[:200] or "defaults", tags) as run:
                trial, notes = _try(config, split, run, cache)
                metrics = measure_trial(trial) | {f"data/{kind}": count for kind, count in size.items()}
                metrics |= {
                    f"computed/{kind}": (computed - before)[kind] for kind in ("descriptions", "matches", "features")
                }
                run.log(metrics=metrics, tags={"mlflow.note.content": "\n\n".join(notes)})
                log.info("Fitting on everything")
                card = {
                    "model_version": f"{name}/{run.id}",
                    "run_id": run.id,
                    "trained": datetime.now(UTC).isoformat(timespec="seconds"),
                    "fingerprint": split.fingerprint,
                    "config": config.model_dump(),
                    "metrics": metrics,
                    "notes": notes,
                }
                models = run.log_models(Verifier(replace(trial.model(), card=card)))
            tags = {
                "average_precision": repr(metrics["average_precision"]),
                "fingerprint": split.fingerprint,
                "budget": f"false_match={config.budget.false_match}, missed_match={config.budget.missed_match}",
                "features": config.features.kind,
                "photobomb_examples": "real" if "photobomb/mcc" in metrics else "made",
            }
            outcome = register(store, name, models, tags, may_promote=promote)
            run.log(tags={"model_version": f"{name}:{outcome.version}"})
    return TrainingResult(name, outcome.version, outcome.alias, outcome.why, run.id, metrics, notes)


def _try(config: Config, split: Split, run: Run, cache: Cache) -> tuple[Trial, list[str]]:
    """Build, check and cross-validate the pair table for one config."""
    from resight.ops.checks import check_pair_table, enforce

    run.log(params=flatten(config.model_dump()))
    (run.folder / "config.yaml").write_text(yaml.safe_dump(config.model_dump(), sort_keys=False))
    extractor, stable = (
        Extractor(config.features.orientation, config.features.chip_size, config.features.keypoints),
        True,
    )
    if extractor.orientation == "auto":
        log.info("Choosing how to orient keypoints")
        orientation, stable = choose_orientation(split, extractor, cache)
        extractor = replace(extractor, orientation=orientation)
    run.log(params={"chosen.orientation": extractor.orientation})
    features = Features(extractor, tuple(config.features.ratio_thresholds), config.features.kind)

    log.info("Describing and ranking photos (keypoint orientation: %s)", extractor.orientation)
    ranking = rank_folds(split, extractor, cache)
    log.info("Comparing pairs")
    table = build_pair_table(split, ranking, features, Sampling(**config.sampling.model_dump()), config.seed, cache)
    table.to_parquet(run.folder / "pair_table.parquet")
    log.info("Checking %d pairs", len(table))
    enforce(check_pair_table(table, features.names, config.checks), len(table), run.folder / "data_checks.html")
    log.info("Cross-validating")
    settings, budget = ForestSettings(**config.model.model_dump()), Budget(**config.budget.model_dump())
    trial = run_trial(table, features, settings, budget, config.data.encounter_gap, config.seed)
    unstable = ["The choice of keypoint orientation was close, so the scores are slightly optimistic."] * (not stable)
    return trial, caveats(split, trial) + unstable


def _model_name(name: str | None, data: str | PathLike[str] | None, store: Store) -> str:
    if name is None:
        if store.database is None:
            raise InputError(
                "Give the model a name with --name: on a shared server, a folder's name may be someone else's model."
            )
        if data is None:
            return DEMO
        path = Path(data).absolute()
        name = re.sub(r"[^\w.-]+", "-", (path if path.is_dir() else path.parent).resolve().name)
    if not re.fullmatch(r"[\w.-]{1,100}", name):
        raise InputError(
            f"{name!r} cannot name a model. Give --name up to 100 letters, digits, dots, hyphens and underscores."
        )
    return name
