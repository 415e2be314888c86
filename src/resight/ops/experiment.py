"""Trying settings on one split: a single config, a grid search or a sweep, each candidate as an MLflow run."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd
import yaml

from resight.data.annotation import Annotation
from resight.evaluation.caveats import caveats
from resight.evaluation.intervals import interval
from resight.evaluation.metrics import measure_trial, resample_trial
from resight.evaluation.report import Report
from resight.evaluation.timings import time_stages
from resight.features.feature_set import FeatureSet
from resight.ops.checks import Check, ChecksFailed, check_pair_table, enforce
from resight.ops.composition import grid
from resight.ops.config import Config
from resight.ops.tracking import Run
from resight.runtime.cache import Cache
from resight.runtime.workers import computed
from resight.training import selection
from resight.training.budget import Budget
from resight.training.cascade import Detectors
from resight.training.cross_validation import CrossValidation, both_learners, run_trial
from resight.training.fitting import ForestSettings, Learner
from resight.training.pair_table import FoldedFeatures, build_pair_table
from resight.training.pattern_models import fit_pattern_models
from resight.training.pose import choose_extractor
from resight.training.sampling import Sampling, rank_folds
from resight.training.split import FOLDS, Split
from resight.vision.backbone import fetch_backbone
from resight.vision.description import Extractor

log = logging.getLogger("resight")


@dataclass(frozen=True)
class Prepared:
    """The checked pair table, which candidates share if their features and sampling agree."""

    features: FoldedFeatures
    ranking: pd.DataFrame
    table: pd.DataFrame
    annotations: dict[str, Annotation]
    checks: list[Check]
    notes: list[str]


@dataclass(frozen=True)
class Candidate:
    label: str
    config: Config
    prepared: Prepared
    trial: CrossValidation  # what the model is made from
    assessed: CrossValidation  # what is reported: the same, or after a grid search its nested estimate
    notes: list[str] = field(default_factory=list)
    rivals: pd.DataFrame | None = None  # the candidates that it was chosen from


@dataclass
class Study:
    name: str
    split: Split
    cache: Cache
    doubts: list[str]  # about the table
    _prepared: dict[str, Prepared] = field(default_factory=dict)

    def explore(self, config: Config, label: str, run: Run) -> Candidate:
        """Cross-validate a config in `run`, or search its grid in child runs."""
        if config.tuning.kind == "grid":
            configs = grid(config)
            sound = [each for each in configs.values() if all(check.passed for check in self._prepare(each).checks)]
            selection.fit_ahead([learner for each in sound for learner in self._learners(each)])
            winner = self.sweep(configs, run, nested=True)
            return replace(winner, config=winner.config.model_copy(update={"tuning": config.tuning}))
        _log_config(config, run)
        prepared = self._prepare(config)
        _log_table(prepared, run)
        log.info("Cross-validating")
        budget = Budget(config.budget.false_match, config.budget.missed_match)
        trial = run_trial(prepared.table, prepared.features, self._learners(config), budget)
        return Candidate(label, config, prepared, trial, trial)

    def sweep(self, configs: Mapping[str, Config], parent: Run, *, nested: bool = False) -> Candidate:
        """Try each config as a child run, and nominate one winner."""
        candidates: list[Candidate] = []
        runs, scores, notes = [], [], []
        for k, (label, config) in enumerate(configs.items(), 1):
            log.info("[%d/%d] %s", k, len(configs), label)
            try:
                with parent.child(label) as run:
                    before = computed.copy()
                    candidate = self.explore(config, label, run)
                    scores.append(self.report(candidate, run, before)[0])
            except ChecksFailed as error:
                if k == len(configs) and not candidates:
                    raise
                log.warning("Leaving out %s. %s", label, error)
                notes.append(f"{label} failed its data checks, and was left out.")
                continue
            candidates.append(candidate)
            runs.append(run)

        trials, precision = [each.assessed for each in candidates], [each["average_precision"] for each in scores]
        best, partner = selection.choose(
            trials, precision, [selection.outer_score(selection.photobomb_task(each)) for each in trials]
        )
        resampled, rivals = [resample_trial(trial)["average_precision"] for trial in trials], []
        for k, run in enumerate(runs):
            low, high = interval(resampled[best] - resampled[k])
            standing = "best" if k == best else "worse" if low > 0 else "as good"
            run.log(metrics={"gap_low": low, "gap_high": high}, tags={"standing": standing})
            rivals.append(
                (candidates[k].label, precision[k], low, high, scores[k]["decisions/positives_accepted"], standing)
            )
        columns = ["settings", "average_precision", "gap_low", "gap_high", "positives_accepted", "standing"]
        table = pd.DataFrame(rivals, columns=columns).sort_values("average_precision", ascending=False, kind="stable")

        winner = candidates[best]
        trial = selection.combine(winner.trial, candidates[partner].trial)
        if nested:
            log.info("Repeating the search inside the training folds")
            assessed = selection.nested(trials, trial)
            notes.append("In this grid search, each fold is scored with the settings that the other folds chose.")
        else:
            assessed = replace(trial, match_state=winner.assessed.match_state)
            notes.append(
                f"This is the best of {len(trials)} settings on these pairs, so its scores are slightly optimistic."
            )
        if partner != best:
            notes.append(f"The photobomb model is that of {candidates[partner].label}.")
        _log_table(winner.prepared, parent)
        parent.log(tags={"winner": winner.label, "winner_run": runs[best].id, "photobomb_run": runs[partner].id})
        return replace(winner, trial=trial, assessed=assessed, notes=notes, rivals=table)

    def report(
        self, candidate: Candidate, run: Run, before: Counter[str], detectors: Detectors | None = None
    ) -> tuple[dict[str, float], list[str]]:
        """Log a candidate's report, and return its metrics and notes. With `detectors`, it has the costly parts."""
        config, prepared, population = candidate.config, candidate.prepared, self.split.population
        _log_config(config, run)
        report = Report(self.split, candidate.assessed)
        report.add_basics()
        if candidate.rivals is not None:
            report.tables["candidates"] = candidate.rivals
        if detectors:
            log.info("Analysing the results")
            report.add_cascade(detectors, config.cascade.alpha, time_stages(candidate.trial, prepared.annotations))
            if config.report.queries:
                report.add_reranking(prepared.ranking, config.report.queries)
            if config.report.gallery:
                report.add_galleries(prepared.annotations, config.report.gallery)
            if config.report.pruning_curve:
                log.info("Pruning features")
                report.add_pruning()

        metrics = measure_trial(candidate.assessed) | report.metrics
        metrics |= {"data/annotations": len(population.ids), "data/animals": len(set(population.animal))}
        metrics |= {
            f"computed/{kind}": (computed - before)[kind] for kind in ("descriptions", "matches", "features", "forests")
        }
        notes = [*self.doubts, *caveats(self.split, candidate.trial), *prepared.notes, *candidate.notes]
        extractor = prepared.features.final.extractor
        settings = config.flat() | {"chosen.pose": extractor.pose, "chosen.orientation": extractor.orientation}
        run.log(
            params=settings,
            metrics=metrics,
            tags={"mlflow.note.content": "\n\n".join(["Start with `report.html`, under Artifacts.", *notes])},
        )
        facts = {"name": self.name, "label": candidate.label, "run_id": run.id, "notes": notes, "settings": settings}
        report.write(run.folder, m=metrics, **facts)
        return metrics, notes

    def _learners(self, config: Config) -> list[Learner]:
        prepared, settings = self._prepare(config), ForestSettings(**config.model.model_dump())
        names = prepared.features.final.names
        return both_learners(prepared.table, names, settings, config.data.encounter_gap, config.seed, self.cache)

    def _prepare(self, config: Config) -> Prepared:
        key = config.model_dump_json(include={"features", "sampling", "seed", "checks"})
        if key in self._prepared:
            return self._prepared[key]
        asked = config.features
        backbone = fetch_backbone(asked.backbone) if asked.kind == "deep" else None
        log.info("Choosing how to pose animals and orient keypoints")
        wanted = Extractor(asked.orientation, asked.chip_size, asked.keypoints, pose=asked.pose)
        extractor, stable = choose_extractor(self.split, wanted, self.cache)
        notes = ["The choice of pose and orientation was close, so the scores are slightly optimistic."] * (not stable)
        log.info("Describing and ranking photos (pose: %s, orientation: %s)", extractor.pose, extractor.orientation)
        ranking = rank_folds(self.split, extractor, self.cache)
        pattern_models = (
            [None] * (FOLDS + 1) if asked.kind == "thesis" else fit_pattern_models(self.split, extractor, self.cache)
        )
        *by_fold, final = (
            FeatureSet(extractor, tuple(asked.ratio_thresholds), pattern_model, backbone)
            for pattern_model in pattern_models
        )
        features = FoldedFeatures(final, tuple(by_fold))
        log.info("Comparing pairs")
        table, annotations = build_pair_table(
            self.split, ranking, features, Sampling(**config.sampling.model_dump()), config.seed, self.cache
        )
        log.info("Checking %d pairs", len(table))
        self._prepared[key] = Prepared(
            features, ranking, table, annotations, check_pair_table(table, final.names, config.checks), notes
        )
        return self._prepared[key]


def _log_config(config: Config, run: Run) -> None:
    run.log(params=config.flat())
    (run.folder / "config.yaml").write_text(yaml.safe_dump(config.model_dump(), sort_keys=False))


def _log_table(prepared: Prepared, run: Run) -> None:
    """Log the pair table and its checks, and stop the run if they failed."""
    prepared.table.to_parquet(run.folder / "pair_table.parquet")
    enforce(prepared.checks, len(prepared.table), run.folder / "data_checks.html")
