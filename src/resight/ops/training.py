"""A training run, from the user's files to the registry."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import resight
from resight.catalogue.adopting import adopt_model
from resight.catalogue.store import Catalogue, is_catalogue
from resight.catalogue.tables import read_labelled
from resight.data.formats.folders import AS_NAMES
from resight.data.herd.survey import Herd, write_herd
from resight.data.reading import File, Options
from resight.evaluation.ranges import range_record
from resight.evaluation.training_record import training_record
from resight.model.cascade import FULL
from resight.ops.composition import describe, load_configs, read_settings
from resight.ops.config import Config
from resight.ops.model_entries import model_params
from resight.ops.registry import DEMO, Nominee, list_versions, load_registered, register
from resight.ops.store import Store
from resight.ops.tracking import start_run
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.runtime.workers import computed, computing
from resight.training.cascade import fit_cascade, fit_detectors
from resight.training.labels import read_population
from resight.training.split import split_animals
from resight.training.table_warnings import table_warnings
from resight.verifier import Verifier

log = logging.getLogger("resight")
UNFINISHED = (
    "The review is unfinished, and it asks the easiest matches first. So these scores are too good, and this model "
    "leaves new animals for you to confirm."
)


@dataclass(frozen=True)
class TrainingResult:
    name: str
    version: int
    alias: str  # champion or challenger
    why: str
    champion: int | None  # its version, after this run
    run_id: str
    metrics: dict[str, float]
    notes: list[str]
    candidates: list[dict[str, Any]]  # of a sweep or grid search, best first


def train(
    data: File | None = None,
    *,
    pairs: File | Sequence[File] | None = None,
    name: str | None = None,
    overrides: Sequence[str] = (),
    config: File | None = None,
    like: File | None = None,
    multirun: bool = False,
    promote: bool = True,
    **reading: Unpack[Options],
) -> TrainingResult:
    """Train and register both models on an annotation table or, without one, on the synthetic herd in `./demo`.

    `data` may be a catalogue, whose model the new one then becomes, unless `promote` is false.

    Settings come from the model `like`, then the YAML file `config`, then Hydra `overrides` such as
    `"model.n_estimators=64"`. With `multirun`, an override may list several values to sweep. The other
    arguments are those of `read_annotations`.
    """
    stored = None if like is None else resight.load(like).card["config"] | {"compute": {}, "tuning": {"kind": "none"}}
    own = None if config is None else read_settings(Path(config))
    configs = load_configs(overrides, multirun=multirun, like=stored, user=own)
    labels = [Path(each) for each in ([pairs] if isinstance(pairs, str | PathLike) else pairs or [])]
    return _train_into(Store.locate(), data, labels, name, configs, reading, multirun=multirun, promote=promote)


def _train_into(
    store: Store,
    data: File | None,
    labels: list[Path],
    name: str | None,
    configs: Mapping[str, Config],
    reading: Options,
    *,
    multirun: bool = False,
    promote: bool = True,
) -> TrainingResult:
    """Try the configs on the data and its pair files (`labels`), and register the best in `store`."""
    cache = Cache.default()
    first, name, before = next(iter(configs.values())), _model_name(name, data, store), computed.copy()
    with computing(first.compute.workers, first.compute.scheduler):
        synthetic = data is None
        if data is None:
            log.info("Drawing the synthetic herd in demo/")
            data, reviewed = write_herd(Herd(**first.data.herd.model_dump()), Path(DEMO), cache)
            labels = [reviewed, *labels]
        dataset = read_labelled(data, **reading).settled()
        if AS_NAMES in dataset.notes and not labels and dataset.table["identity"].isna().all():
            raise InputError(f"No photo has an identity to learn from. {AS_NAMES}")
        for doubt in (warned := table_warnings(dataset.table, dataset.annotations, cache)):
            log.warning("Warning: %s", doubt)
        warned += [UNFINISHED] * bool(dataset.unreviewed)
        split = split_animals(read_population(dataset, labels, first.data.encounter_gap))
        log.info(
            "Training %s on %d annotations of %d animals", name, len(split.fold), len(set(split.population.animal))
        )
        from resight.ops.experiment import (
            Study,  # Great Expectations takes seconds to import, and bad input should not wait
        )

        study, sweeping = Study(name, split, cache, warned), multirun or len(configs) > 1
        title = f"sweep of {len(configs)}" if sweeping else describe(first)
        with store.reporting():
            store.prepare()
            with start_run(
                store,
                store.experiment(name),
                title,
                {"fingerprint": split.fingerprint, "data": str(Path(data).absolute())},
            ) as run:
                winner = study.sweep(configs, run) if sweeping else study.explore(first, title, run)
                log.info("Fitting the cascade")
                detectors = fit_detectors(winner.trial, winner.prepared.annotations, winner.config.data.encounter_gap)
                cascade = fit_cascade(winner.trial, detectors, winner.config.cascade.alpha)
                run.log(params={"chosen.stages": ", ".join([*(stage.name for stage in cascade.stages), FULL])})
                metrics, notes = study.report(winner, run, before, detectors)
                log.info("Fitting on everything")
                budget = winner.config.budget
                linking = winner.trial.linking(
                    split, budget.false_link, 0 if dataset.unreviewed else budget.missed_link
                )
                card = {
                    "model_version": f"{name}/{run.id}",
                    "run_id": run.id,
                    "trained": datetime.now(UTC).isoformat(timespec="seconds"),
                    "fingerprint": split.fingerprint,
                    "config": winner.config.model_dump(),
                    "metrics": metrics,
                    "notes": notes,
                    "linking": None if synthetic else asdict(linking),
                }
                record = training_record(split, winner.assessed, cache) | range_record(winner.trial)
                model = replace(winner.trial.model(), card=card, record=record, cascade=cascade)
                verifier = Verifier(model)
                logged = run.log_models(verifier, model_params(winner.config, winner.trial))
            # A grid's candidates are not counted: its score comes from folds that took no part in the choice.
            nominee = Nominee(verifier, split, logged, candidates=len(configs))
            outcome = register(store, name, nominee, may_promote=promote)
            run.log(tags={"model_version": f"{name}:{outcome.version}"})
    if promote and is_catalogue(Path(data)):
        adopt_model(Catalogue(Path(data)), load_registered(f"{name}:{outcome.version}", store))
    rivals = [] if winner.rivals is None else winner.rivals.to_dict("records")
    return TrainingResult(
        name, outcome.version, outcome.alias, outcome.why, outcome.champion, run.id, metrics, notes, rivals
    )


def usual_verifier() -> Verifier:
    """The registry's only model or, if it has none, a demo model that leaves nothing in the working folder."""
    if list_versions():
        return resight.load()
    log.info("There is no trained model, so the demo model is being built. That takes a few minutes, once.")
    configs = load_configs(["report.queries=0", "report.gallery=0"])
    herd = Herd(**next(iter(configs.values())).data.herd.model_dump())
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        database = Path(folder, "mlflow.db")
        store = Store(f"sqlite:///{database.as_posix()}", database)
        table, pairs = write_herd(herd, Path(folder, DEMO), Cache.default())
        _train_into(store, table, [pairs], DEMO, configs, reading={})
        model = load_registered(DEMO, store).model
    return Verifier(replace(model, card=model.card | {"linking": None}))


def _model_name(name: str | None, data: File | None, store: Store) -> str:
    if name is None:
        if store.database is None:
            raise InputError(
                "Give the model a --name: on a shared server, a folder's name may be someone else's model."
            )
        if data is None:
            return DEMO
        path = Path(data).absolute()
        name = re.sub(r"[^\w.-]+", "-", (path if path.is_dir() else path.parent).resolve().name)
    if not re.fullmatch(r"[\w.-]{1,100}", name):
        raise InputError(f"{name!r} cannot name a model. Give --name up to 100 letters, digits, dots, - and _.")
    return name
