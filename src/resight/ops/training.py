"""A training run, from the data that `launching` has read to the registry. `run_training` is the train journey."""

import logging
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from resight.data.reading import Dataset
from resight.evaluation.ranges import range_record
from resight.evaluation.training_record import training_record
from resight.model.cascade import FULL
from resight.model.model import Model
from resight.ops.composition import describe
from resight.ops.config import Config
from resight.ops.experiment import Candidate, Experiment
from resight.ops.lineage import annotation_input, pair_input
from resight.ops.model_entries import model_params
from resight.ops.model_fitting import fit_model
from resight.ops.registry import Nominee, register
from resight.ops.run_artifacts import Findings, log_and_enforce_checks, log_config, log_report
from resight.ops.stages import Stage, typical_seconds
from resight.ops.tracking import Run, start_run
from resight.ops.training_job import TrainingData, TrainingJob
from resight.ops.training_result import TrainingResult
from resight.ops.tuning import Tuner
from resight.runtime.cache import Cache
from resight.runtime.progress import Progress
from resight.runtime.workers import computed
from resight.training.cascade import Detectors
from resight.training.split import Split
from resight.verifier import Verifier

log = logging.getLogger("resight")


def run_training(job: TrainingJob, data: TrainingData) -> TrainingResult:
    """The journey after `read_and_split`: features, pair table, checks, cross-validate, fit, report, register."""
    computed_before = computed.copy()
    split = data.split
    log.info("Training %s on %d annotations of %d animals", job.name, len(split.fold), split.population.animal_count)
    experiment = Experiment(job.name, split, Cache.default(), data.warnings, _progress(job, split), job.is_demo)

    def try_config(config: Config, label: str, run: Run) -> Candidate:
        log_config(config, run)
        features = experiment.fit_features(config)  # the pose, and the pattern model
        pair_table = experiment.build_pair_table(config, features.sets)
        checks = experiment.check(config, pair_table)
        log_and_enforce_checks(pair_table, checks, run)
        cv = experiment.cross_validate(config, pair_table)  # `cv.rule` then gives the thresholds
        return Candidate(label, config, pair_table, checks, cv, reported=cv, notes=features.notes)

    with job.store.reporting():
        with _start_run(job, data) as run:
            winner = _find_winner(job, Tuner(experiment, try_config), run)  # calls `try_config` once per config
            model, detectors = _fit(winner, experiment, data.dataset, run)
            findings = log_report(experiment, winner, run, computed_before, detectors)
            experiment.progress.start(Stage.REGISTRY)
            verifier = Verifier(_with_findings(model, experiment, winner, findings, run))
            logged = run.log_models(verifier, model_params(winner.config, winner.cv))
        # Only a sweep's configs count as chances to be lucky. A tuned config's score owes nothing to the tuning.
        nominee = Nominee(verifier, split, logged, candidates=len(job.configs))
        return _register(job, nominee, winner, run)


def _progress(job: TrainingJob, split: Split) -> Progress:
    """A sweep or a search repeats some stages and skips others, so it counts its candidates in place of those."""
    if job.is_sweep or job.config.tuning.kind != "none":
        return Progress()
    return Progress(typical_seconds(split))


def _run_name(job: TrainingJob) -> str:
    return f"sweep of {len(job.configs)}" if job.is_sweep else describe(job.config)


def _start_run(job: TrainingJob, data: TrainingData) -> AbstractContextManager[Run]:
    job.store.prepare()
    source = "a data frame" if isinstance(job.data, pd.DataFrame) else str(Path(job.data).absolute())
    tags = {"fingerprint": data.split.fingerprint, "data": source}
    inputs = [annotation_input(data.dataset, job.data), *map(pair_input, data.pairs, job.pair_files)]
    return start_run(job.store, job.store.experiment(job.name), _run_name(job), tags, inputs)


def _find_winner(job: TrainingJob, tuner: Tuner, run: Run) -> Candidate:
    if job.is_sweep:
        return tuner.sweep(job.configs, run)
    return tuner.tune(job.config, _run_name(job), run)


def _fit(winner: Candidate, experiment: Experiment, dataset: Dataset, run: Run) -> tuple[Model, Detectors]:
    """The winner's model, and the detectors that its cascade's stages were chosen from."""
    model, detectors = fit_model(
        experiment, winner.config, winner.pair_table, winner.cv, review_is_finished=not dataset.unreviewed
    )
    stages = [stage.name for stage in model.cascade.stages] if model.cascade else []
    run.log(params={"chosen.stages": ", ".join([*stages, FULL])}, tags={"budget_rests_on": model.card.budget_rests_on})
    return model, detectors


def _with_findings(model: Model, experiment: Experiment, winner: Candidate, findings: Findings, run: Run) -> Model:
    """The model, with what it keeps about its run and its training data."""
    record = training_record(experiment.split, winner.reported, experiment.cache) | range_record(winner.cv)
    return replace(model, record=record).with_card(
        model_version=f"{experiment.name}/{run.id}", run_id=run.id, metrics=findings.metrics, notes=findings.notes
    )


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
