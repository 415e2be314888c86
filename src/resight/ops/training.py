"""A training run, from the user's files to the registry. `run_training` is the train journey."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import pandas as pd
from mlflow.entities import DatasetInput

from resight.catalogue.adopting import adopt_model
from resight.catalogue.store import Catalogue, is_catalogue
from resight.catalogue.tables import read_labelled
from resight.data.formats.folders import AS_NAMES
from resight.data.herd.survey import Herd, write_herd
from resight.data.reading import Data, Dataset, File, Options, as_source, path_of
from resight.evaluation.ranges import range_record
from resight.evaluation.training_record import training_record
from resight.model.card import ModelCard
from resight.model.cascade import FULL
from resight.model.model import Model
from resight.ops.composition import describe, load_configs
from resight.ops.config import Config
from resight.ops.experiment import Candidate, Experiment
from resight.ops.lineage import annotation_input, pair_input
from resight.ops.loading import load_registered, load_verifier
from resight.ops.model_entries import model_params
from resight.ops.own_features import read_feature_files
from resight.ops.references import DEMO
from resight.ops.registry import Nominee, list_versions, register
from resight.ops.requested import requested_configs
from resight.ops.run_artifacts import Findings, log_and_enforce_checks, log_config, log_report
from resight.ops.stages import Stage, typical_seconds
from resight.ops.store import Store
from resight.ops.tracking import Run, start_run
from resight.ops.training_result import TrainingResult
from resight.ops.tuning import Tuner
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.runtime.progress import Progress
from resight.runtime.workers import computed, computing
from resight.training.cascade import Detectors, fit_cascade, fit_detectors
from resight.training.final_model import fit_final_model, fit_linking_thresholds
from resight.training.labels import population_of
from resight.training.split import Split, split_animals
from resight.training.table_warnings import log_table_warnings
from resight.verifier import Verifier

log = logging.getLogger("resight")

UNFINISHED = (
    "The review is unfinished, and it asks the easiest matches first. So these scores are too good, and this model "
    "leaves new animals for you to confirm."
)


@dataclass(frozen=True)
class TrainingJob:
    """What to train, on what, and where to register it."""

    store: Store
    name: str
    configs: Mapping[str, Config]  # by label. They agree in their `data` settings
    data: Data
    pair_files: Sequence[Path | pd.DataFrame] = ()
    reading: Options = field(default_factory=Options)
    is_demo: bool = False  # the data is the synthetic herd
    is_sweep: bool = False
    promote: bool = True

    @property
    def config(self) -> Config:
        """The only config or, in a sweep, the first."""
        return next(iter(self.configs.values()))


def train(
    data: Data | None = None,
    *,
    pairs: Data | Sequence[Data] | None = None,
    name: str | None = None,
    overrides: Sequence[str] = (),
    config: File | None = None,
    like: File | None = None,
    multirun: bool = False,
    promote: bool = True,
    **reading: Unpack[Options],
) -> TrainingResult:
    """Train and register both models on an annotation table or, without one, on the synthetic herd in `./demo`.

    `data` may be a catalogue, which then takes the new model, even as a challenger, unless `promote` is false.
    `data` and `pairs` may be data frames, which are read as CSV files in the working folder would be. That folder then
    names the model.

    Settings come from the model `like`, then the YAML file `config`, then Hydra `overrides` such as
    `"model.n_estimators=64"`. With `multirun`, an override may list several values to sweep. The other
    arguments are those of `read_annotations`.
    """
    configs = requested_configs(overrides, config=config, like=like, multirun=multirun)
    for files in {tuple(each.features.files) for each in configs.values()}:
        read_feature_files(files)  # a mistake in one shows before any photo is read
    store = Store.locate()
    job = TrainingJob(
        store=store,
        name=_model_name(name, data, store),
        configs=configs,
        data=DEMO if data is None else as_source(data),
        pair_files=_pair_sources(pairs),
        reading=reading,
        is_demo=data is None,
        is_sweep=multirun or len(configs) > 1,
        promote=promote,
    )
    with computing(job.config.compute.workers, job.config.compute.scheduler):
        result = run_training(_with_herd_drawn(job) if job.is_demo else job)
    if promote and is_catalogue(path_of(job.data)):
        adopt_model(Catalogue(path_of(job.data)), load_registered(f"{result.name}:{result.version}", store))
    return result


def run_training(job: TrainingJob) -> TrainingResult:
    """The train journey: read, split, fit features, pair table, checks, cross-validate, fit, report, register."""
    computed_before = computed.copy()
    dataset, warnings = _read(job)
    pairs = [dataset.pairs(file, labelled=True) for file in job.pair_files]
    inputs = [annotation_input(dataset, job.data), *map(pair_input, pairs, job.pair_files)]
    split = split_animals(population_of(dataset, pairs, job.config.data.encounter_gap))
    log.info("Training %s on %d annotations of %d animals", job.name, len(split.fold), split.population.animal_count)
    experiment = Experiment(job.name, split, Cache.default(), warnings, _progress(job, split), job.is_demo)

    def try_config(config: Config, label: str, run: Run) -> Candidate:
        log_config(config, run)
        features = experiment.fit_features(config)  # the pose, and the pattern model
        pair_table = experiment.build_pair_table(config, features.sets)
        checks = experiment.check(config, pair_table)
        log_and_enforce_checks(pair_table, checks, run)
        cv = experiment.cross_validate(config, pair_table)  # `cv.rule` then gives the thresholds
        return Candidate(label, config, pair_table, checks, cv, reported=cv, notes=features.notes)

    with job.store.reporting():
        with _start_run(job, split.fingerprint, inputs) as run:
            winner = _find_winner(job, Tuner(experiment, try_config), run)
            model, detectors = _fit(winner, run, experiment.progress)
            findings = log_report(experiment, winner, run, computed_before, detectors)
            experiment.progress.start(Stage.REGISTRY)
            verifier = Verifier(_with_card_and_record(model, job, dataset, experiment, winner, findings, run))
            logged = run.log_models(verifier, model_params(winner.config, winner.cv))
        # Only a sweep's configs count as chances to be lucky. A tuned config's score owes nothing to the tuning.
        nominee = Nominee(verifier, split, logged, candidates=len(job.configs))
        return _register(job, nominee, winner, run)


def usual_verifier() -> Verifier:
    """The registry's only model or, if it has none, a demo model that leaves nothing in the working folder."""
    if list_versions():
        return load_verifier(None)
    log.info("There is no trained model, so the demo model is being built. That takes a few minutes, once.")
    configs = load_configs(["report.queries=0", "report.gallery=0"])
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        store = Store(Path(folder, "mlflow.db"))
        job = TrainingJob(store, DEMO, configs, data=Path(folder, DEMO), is_demo=True)
        with computing(job.config.compute.workers):
            run_training(_with_herd_drawn(job))
        return load_registered(DEMO, store)


def _pair_sources(pairs: Data | Sequence[Data] | None) -> list[Path | pd.DataFrame]:
    if pairs is None:
        return []
    if isinstance(pairs, str | pd.DataFrame) or not isinstance(pairs, Iterable):
        return [as_source(pairs)]
    return [as_source(source) for source in pairs]


def _model_name(name: str | None, data: Data | None, store: Store) -> str:
    """The given name, or else that of the data's folder."""
    if name is None:
        if store.database is None:
            raise InputError(
                "Give the model a --name: on a shared server, a folder's name may be someone else's model."
            )
        if data is None:
            return DEMO
        path = path_of(data).absolute()
        folder = path if path.is_dir() else path.parent
        name = re.sub(r"[^\w.-]+", "-", folder.resolve().name)
    if not re.fullmatch(r"[\w.-]{1,100}", name):
        raise InputError(f"{name!r} cannot name a model. Give --name up to 100 letters, digits, dots, - and _.")
    return name


def _with_herd_drawn(job: TrainingJob) -> TrainingJob:
    """Draw the synthetic herd in the folder `job.data`, and return the job on the herd's table and labelled pairs."""
    log.info("Drawing the synthetic herd in %s/", job.data)
    herd = Herd(**job.config.data.herd.model_dump())
    table, pair_file = write_herd(herd, path_of(job.data), Cache.default())
    return replace(job, data=table, pair_files=[pair_file, *job.pair_files])


def _read(job: TrainingJob) -> tuple[Dataset, list[str]]:
    """The user's data, and the warnings about it that the report repeats."""
    dataset = read_labelled(job.data, **job.reading).report_or_raise()
    if AS_NAMES in dataset.notes and not job.pair_files and dataset.table["identity"].isna().all():
        raise InputError(f"No photo has an identity to learn from. {AS_NAMES}")
    warnings = log_table_warnings(dataset.table, dataset.annotations, Cache.default())
    if dataset.unreviewed:
        warnings.append(UNFINISHED)
    return dataset, warnings


def _progress(job: TrainingJob, split: Split) -> Progress:
    """A sweep or a search repeats some stages and skips others, so it counts its candidates in place of those."""
    if job.is_sweep or job.config.tuning.kind != "none":
        return Progress()
    return Progress(typical_seconds(split))


def _run_name(job: TrainingJob) -> str:
    return f"sweep of {len(job.configs)}" if job.is_sweep else describe(job.config)


def _start_run(job: TrainingJob, fingerprint: str, inputs: Sequence[DatasetInput]) -> AbstractContextManager[Run]:
    job.store.prepare()
    data = "a data frame" if isinstance(job.data, pd.DataFrame) else str(Path(job.data).absolute())
    tags = {"fingerprint": fingerprint, "data": data}
    return start_run(job.store, job.store.experiment(job.name), _run_name(job), tags, inputs)


def _find_winner(job: TrainingJob, tuner: Tuner, run: Run) -> Candidate:
    if job.is_sweep:
        return tuner.sweep(job.configs, run)
    return tuner.tune(job.config, _run_name(job), run)


def _fit(winner: Candidate, run: Run, progress: Progress) -> tuple[Model, Detectors]:
    """The winner's model with its cascade, and the detectors that the cascade's stages were chosen from."""
    progress.start(Stage.CASCADE)
    config = winner.config
    detectors = fit_detectors(winner.cv, winner.pair_table, config.data.encounter_gap, config.cascade.non_matches)
    cascade = fit_cascade(winner.cv, detectors, config.cascade.alpha)
    run.log(params={"chosen.stages": ", ".join([*(stage.name for stage in cascade.stages), FULL])})
    progress.start(Stage.FINAL_FIT)
    return replace(fit_final_model(winner.cv), cascade=cascade), detectors


def _with_card_and_record(
    model: Model,
    job: TrainingJob,
    dataset: Dataset,
    experiment: Experiment,
    winner: Candidate,
    findings: Findings,
    run: Run,
) -> Model:
    """The model, with what it keeps about its own training."""
    split = experiment.split
    budget = winner.config.budget
    linking = None  # drawn animals say nothing about a user's
    if not job.is_demo:
        missed_link = 0 if dataset.unreviewed else budget.missed_link  # see `UNFINISHED`
        linking = fit_linking_thresholds(split, winner.cv, budget.false_link, missed_link)
    card = ModelCard(
        model_version=f"{job.name}/{run.id}",
        run_id=run.id,
        trained=datetime.now(UTC).isoformat(timespec="seconds"),
        fingerprint=split.fingerprint,
        config=winner.config.model_dump(),
        metrics=findings.metrics,
        notes=findings.notes,
        linking=linking,
    )
    record = training_record(split, winner.reported, experiment.cache) | range_record(winner.cv)
    return replace(model, card=card, record=record)


def _register(job: TrainingJob, nominee: Nominee, winner: Candidate, run: Run) -> TrainingResult:
    outcome = register(job.store, job.name, nominee, may_promote=job.promote)
    run.log(tags={"model_version": f"{job.name}:{outcome.version}"})
    card = nominee.verifier.model.card
    return TrainingResult(
        name=job.name,
        version=outcome.version,
        alias=outcome.alias,
        why=outcome.why,
        champion=outcome.champion,
        run_id=run.id,
        metrics=card.metrics,
        notes=card.notes,
        candidates=[] if winner.rivals is None else winner.rivals.to_dict("records"),
        tracking_uri=job.store.uri,
    )
