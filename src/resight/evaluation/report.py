"""A run's analyses as files, and `report.html`, which holds them all."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.sheets import write_sheet
from resight.evaluation import analyses, figures, galleries
from resight.evaluation import boolean_forms as forms
from resight.evaluation.metrics import classifications
from resight.evaluation.pages import write_page
from resight.evaluation.suspects import find_suspects
from resight.runtime.files import write_whole
from resight.training.cascade import Detectors
from resight.training.cross_validation import CrossValidation
from resight.training.split import Split
from resight.training.thresholds import veto_curve


@dataclass
class Report:
    """Collects a run's tables, figures and galleries, and any metrics that they yield."""

    split: Split
    trial: CrossValidation
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, bytes] = field(default_factory=dict)
    failures: dict[str, list[galleries.Picture]] = field(default_factory=dict)
    suspects: list[galleries.Picture] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)

    def add_basics(self) -> None:
        """Everything that the pair table alone gives."""
        trial, results = self.trial, classifications(self.trial)
        main, ranked, *photobombs = results
        weights = pd.DataFrame(
            {"match_state": trial.match_state.importances, "photobomb": trial.photobomb.importances},
            trial.features.names,
        )
        self.tables |= {
            "classes": pd.concat(
                {each.title: each.per_class() for each in results}, names=["set", "class"]
            ).reset_index(),
            "subgroups": analyses.subgroups(self.split, trial),
            "importances": weights.sort_values("match_state", ascending=False).reset_index(names="feature"),
            "budget": analyses.budget_curve(trial),
        }
        uncalibrated = trial.match_state.uncalibrated["given"][main.rows, 0]
        histograms = [
            (main, False),
            (main, True),
            (ranked, False),
            (ranked, True),
            *((each, False) for each in photobombs),
        ]
        self.figures |= {
            "confusion": figures.panels(figures.confusion, results, height=2.9, left=1.35),
            "roc": figures.panels(figures.roc, results),
            "histograms": figures.panels(figures.histogram, histograms, height=2.7),
            "importances": figures.panels(
                figures.importances,
                [("Match state", weights["match_state"]), ("Photobomb", weights["photobomb"])],
                left=2.4,
            ),
            "reliability": figures.panels(figures.reliability, [(main, uncalibrated)]),
            "budget": figures.panels(figures.budget, [self.tables["budget"]]),
        }
        if photobombs:
            curve = veto_curve(trial.table, trial.photobomb.shipped, np.ones(len(trial.table), bool))
            self.figures["photobomb_threshold"] = figures.panels(
                figures.photobomb_threshold, [(photobombs[0], curve, trial.rule.thresholds.veto)]
            )

    def add_reranking(self, ranking: pd.DataFrame, queries: int) -> None:
        curve = self.tables["cmc"] = analyses.reranking(self.split, ranking, self.trial, queries)
        self.figures["cmc"] = figures.panels(figures.cmc, [curve])
        self.metrics |= {
            f"rank{rank}/{by}": float(curve[by][rank - 1]) for rank in (1, 5) for by in ("lnbnn", "reranked")
        }

    def add_cascade(self, detectors: Detectors, alpha: float, timings: Mapping[str, float]) -> None:
        table = self.tables["cascade_forms"] = forms.compare_forms(detectors, timings)
        self.figures["boundary"] = figures.panels(figures.boundary, [forms.boundaries(detectors)], height=4.6)
        self.metrics |= {
            f"cascade/{row.form}/{name}": float(getattr(row, name))
            for row in table.itertuples()
            for name in ("f1", "ms")
        }
        gate = forms.assess_gate(detectors, alpha, timings)
        self.metrics |= {f"cascade/{name}": float(value) for name, value in gate.items()}

    def add_pruning(self) -> None:
        self.tables["pruning"] = analyses.pruning_curve(self.trial)
        self.figures["pruning"] = figures.panels(figures.pruning, [self.tables["pruning"]])

    def add_galleries(self, annotations: Mapping[str, Annotation], count: int) -> None:
        suspects = self.tables["suspects"] = find_suspects(self.split, self.trial)
        self.suspects = galleries.draw(galleries.suspect_picks(suspects, 3 * count), annotations, self.trial)
        for title, picks in galleries.failures(self.trial, count).items():
            self.failures[title] = galleries.draw(picks, annotations, self.trial)

    def write(self, folder: Path, **facts: Any) -> None:
        for name, table in self.tables.items():
            write_sheet(table, folder / "tables" / f"{name}.csv")
        for name, png in self.figures.items():
            write_whole(folder / "figures" / f"{name}.png", png)
        rows = self.trial.table
        shown = ["a", "b", "fold", "label", "photobomb", "evaluation", "ranked", "made", "lnbnn"]
        write_sheet(rows[shown].join(self.trial.verdicts), folder / "tables" / "predictions.csv")
        counts = rows.loc[rows["evaluation"], "label"].value_counts()
        write_page(
            "report.html",
            folder / "report.html",
            report=self,
            counts=counts,
            budget=self.trial.budget,
            thresholds=self.trial.rule.thresholds,
            methods=figures.METHODS,
            **facts,
        )
