"""What a training run records in MLflow: its settings, its pair table, its metrics and its report."""

import logging
from collections import Counter
from dataclasses import dataclass

import yaml

from resight.evaluation.advice import next_steps, situation
from resight.evaluation.caveats import caveats
from resight.evaluation.metrics import out_of_fold_metrics
from resight.evaluation.report import Report
from resight.evaluation.timings import time_stages
from resight.ops.checks import enforce
from resight.ops.config import Config
from resight.ops.experiment import Candidate, Experiment
from resight.ops.stages import Stage
from resight.ops.tracking import Run
from resight.ops.validation import Check
from resight.runtime.files import write_whole
from resight.runtime.workers import computed
from resight.training.cascade import Detectors
from resight.training.pair_table import PairTable

log = logging.getLogger("resight")

#: A run's metrics count how many cache entries of these kinds it computed, which shows what the cache saved.
COUNTED_KINDS = ("descriptions", "matches", "features", "forests")


@dataclass(frozen=True)
class Findings:
    """What a run's report says, in numbers and in words."""

    metrics: dict[str, float]
    notes: list[str]


def log_config(config: Config, run: Run) -> None:
    """Log the settings as parameters, and as `config.yaml`."""
    run.log(params=config.flat())
    (run.folder / "config.yaml").write_text(yaml.safe_dump(config.model_dump(), sort_keys=False))


def log_and_enforce_checks(pair_table: PairTable, checks: list[Check], run: Run) -> None:
    """Log the pair table, its feature files and the page of its checks. Raises `ChecksFailed` if any failed."""
    for group in pair_table.feature_sets.final.files:
        write_whole(run.folder / "feature_files" / group.file, group.source.utf8.tobytes())
    pair_table.rows.to_parquet(run.folder / "pair_table.parquet")
    enforce(checks, len(pair_table.rows), run.folder / "data_checks.html")


def log_report(
    experiment: Experiment,
    candidate: Candidate,
    run: Run,
    computed_before: Counter[str],
    detectors: Detectors | None = None,
) -> Findings:
    """Log a candidate's metrics and report.

    The costly analyses are for the model that ships, so they are made only along with its cascade's `detectors`.
    `computed_before` is the count of computed cache entries from the start of the run.
    """
    split = experiment.split
    log_config(candidate.config, run)
    if detectors:
        experiment.progress.start(Stage.ANALYSES)
    report = Report(split, candidate.reported)
    report.add_basics()
    if candidate.rivals is not None:
        report.tables["candidates"] = candidate.rivals
    if detectors:
        _add_costly_analyses(report, candidate, detectors)

    metrics = out_of_fold_metrics(candidate.reported) | report.metrics
    metrics |= {"data/annotations": len(split.population.ids), "data/animals": split.population.animal_count}
    metrics |= {"data/provisional": int(split.population.provisional)}
    metrics |= {"decisions/on_decoys": int(candidate.cv.rule.rests_on == "decoys")}
    metrics |= {f"computed/{kind}": (computed - computed_before)[kind] for kind in COUNTED_KINDS}
    notes = [*experiment.warnings, *caveats(split, candidate.cv), *candidate.notes, *report.notes]
    extractor = candidate.cv.features.extractor
    settings = candidate.config.flat() | {"chosen.pose": extractor.pose, "chosen.orientation": extractor.orientation}
    steps = next_steps(situation(split, candidate.cv, metrics, report.tables, experiment.is_demo))
    description = "\n\n".join(["Start with `report.html`, under Artifacts.", " ".join(steps), *notes])
    run.log(params=settings, metrics=metrics, tags={"mlflow.note.content": description})
    report.write(
        run.folder,
        m=metrics,
        name=experiment.name,
        label=candidate.label,
        run_id=run.id,
        next_steps=steps,
        notes=notes,
        settings=settings,
    )
    return Findings(metrics, notes)


def _add_costly_analyses(report: Report, candidate: Candidate, detectors: Detectors) -> None:
    asked = candidate.config.report
    pair_table = candidate.pair_table
    timings = time_stages(candidate.cv, pair_table.annotations)
    report.add_gate(detectors, candidate.config.cascade.alpha, timings)
    if asked.boolean_forms:
        report.add_boolean_forms(detectors, timings)
    report.add_own_features(candidate.cv)
    if asked.queries:
        report.add_reranking(pair_table.ranking, asked.queries)
    if asked.gallery and not report.split.population.provisional:  # it has no labels to find fault with
        report.add_galleries(pair_table.annotations, asked.gallery)
    if asked.pruning_curve:
        log.info("Pruning features")
        report.add_pruning()
