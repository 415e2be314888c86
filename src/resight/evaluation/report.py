"""The report of a training run: its analyses as tables and figures, and `report.html`, which shows them all."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.sheets import write_sheet
from resight.evaluation import analyses, boolean_forms, figures, galleries, own_features
from resight.evaluation.metrics import Classified, classifications
from resight.evaluation.pages import write_page
from resight.evaluation.suspects import find_suspects
from resight.runtime.files import write_whole
from resight.training.cascade import Detectors
from resight.training.cross_validation import CrossValidation
from resight.training.out_of_fold import GIVEN
from resight.training.pair_table import SYNTHETIC
from resight.training.split import Split
from resight.training.thresholds import veto_curve

#: The columns of the pair table that `predictions.csv` has beside the verdicts.
PREDICTION_COLUMNS = ["a", "b", "fold", "label", "photobomb", "evaluation", "ranked", SYNTHETIC, "lnbnn"]
#: Suspected label errors are of three kinds, and their one gallery is as large as three of the failures'.
SUSPECT_KINDS = 3


@dataclass
class Report:
    """Collects a run's tables, figures and galleries, and the metrics that those yield."""

    split: Split
    cv: CrossValidation
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, bytes] = field(default_factory=dict)  # PNG files
    failures: dict[str, list[galleries.Picture]] = field(default_factory=dict)  # by title
    suspects: list[galleries.Picture] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_basics(self) -> None:
        """Add all that the pair table alone gives, which is cheap enough for every run of a sweep."""
        self._add_classifiers(classifications(self.cv))
        self._add_importances()
        self.tables["subgroups"] = analyses.subgroups(self.split, self.cv)
        self.tables["budget"] = analyses.budget_curve(self.cv)
        self.figures["budget"] = figures.panels(figures.budget, [self.tables["budget"]])

    def add_own_features(self, cv: CrossValidation) -> None:
        """Add whether each of the user's files and columns helped. `cv` is that of the settings that ship."""
        if not own_features.names_by_origin(cv.features):
            return
        gains = own_features.gains(cv)
        self.tables["own_gains"] = gains
        self.tables["own_features"] = own_features.one_by_one(cv)
        self.metrics |= own_features.as_metrics(gains)
        self.notes += own_features.as_notes(gains)

    def add_reranking(self, ranking: pd.DataFrame, queries: int) -> None:
        """Add how well the model re-ranks LNBNN's results, for so many queries."""
        curve = analyses.reranking(self.split, ranking, self.cv, queries)
        self.tables["cmc"] = curve
        self.figures["cmc"] = figures.panels(figures.cmc, [curve])
        for rank in (1, 5):
            self.metrics[f"rank{rank}/lnbnn"] = float(curve["lnbnn"][rank - 1])
            self.metrics[f"rank{rank}/reranked"] = float(curve["reranked"][rank - 1])

    def add_gate(self, detectors: Detectors, alpha: float, timings: Mapping[str, float]) -> None:
        """Add what the cascade that ships saves, and what it loses."""
        gate = boolean_forms.assess_gate(detectors, alpha, timings)
        self.metrics |= {f"cascade/{name}": float(value) for name, value in gate.items()}

    def add_boolean_forms(self, detectors: Detectors, timings: Mapping[str, float]) -> None:
        """Add the comparison of other ways to combine the cascade's detectors."""
        table = boolean_forms.compare_forms(detectors, timings)
        self.tables["cascade_forms"] = table
        self.figures["boundary"] = figures.panels(figures.boundary, [boolean_forms.boundaries(detectors)], height=4.6)
        for row in table.itertuples():
            self.metrics[f"cascade/{row.form}/f1"] = float(row.f1)
            self.metrics[f"cascade/{row.form}/ms"] = float(row.ms)

    def add_pruning(self) -> None:
        """Add the curve of MCC against the number of features."""
        self.tables["pruning"] = analyses.pruning_curve(self.cv)
        self.figures["pruning"] = figures.panels(figures.pruning, [self.tables["pruning"]])

    def add_galleries(self, annotations: Mapping[str, Annotation], count: int) -> None:
        """Add the suspected label errors, and `count` pictures of each kind of failure."""
        self.tables["suspects"] = find_suspects(self.split, self.cv)
        shown = galleries.strongest_suspects(self.tables["suspects"], SUSPECT_KINDS * count)
        self.suspects = galleries.draw(shown, annotations, self.cv)
        for title, pairs in galleries.failures(self.cv, count).items():
            self.failures[title] = galleries.draw(pairs, annotations, self.cv)

    def write(self, folder: Path, **facts: Any) -> None:
        """Write `report.html`, and the folders `tables` and `figures`. The `facts` go to the page's template."""
        pair_table = self.cv.table
        tables = self.tables | {"predictions": pair_table[PREDICTION_COLUMNS].join(self.cv.verdicts)}
        for name, table in tables.items():
            write_sheet(table, folder / "tables" / f"{name}.csv")
        for name, png in self.figures.items():
            write_whole(folder / "figures" / f"{name}.png", png)
        write_page(
            "report.html",
            folder / "report.html",
            report=self,
            counts=pair_table.loc[pair_table["evaluation"], "label"].value_counts(),
            budget=self.cv.budget,
            thresholds=self.cv.rule.thresholds,
            methods=figures.METHODS,
            **facts,
        )

    def _add_classifiers(self, results: list[Classified]) -> None:
        main, ranked, *photobombs = results
        per_class = {result.title: result.per_class() for result in results}
        self.tables["classes"] = pd.concat(per_class, names=["set", "class"]).reset_index()
        self.figures["confusion"] = figures.panels(figures.confusion, results, height=2.9, left=1.35)
        self.figures["roc"] = figures.panels(figures.roc, results)

        histograms = [figures.Scores(result, baseline) for result in (main, ranked) for baseline in (False, True)]
        histograms += [figures.Scores(result, of_baseline=False) for result in photobombs]
        self.figures["histograms"] = figures.panels(figures.histogram, histograms, height=2.7)
        uncalibrated = self.cv.match_state.uncalibrated[GIVEN][main.rows, 0]
        self.figures["reliability"] = figures.panels(figures.reliability, [(main, uncalibrated)])
        if photobombs:
            curve = veto_curve(self.cv.table, self.cv.photobomb.shipped, np.ones(len(self.cv.table), bool))
            veto = (photobombs[0], curve, self.cv.rule.thresholds.veto)
            self.figures["photobomb_threshold"] = figures.panels(figures.photobomb_threshold, [veto])

    def _add_importances(self) -> None:
        by_model = {"match_state": self.cv.match_state.importances, "photobomb": self.cv.photobomb.importances}
        table = pd.DataFrame(by_model, self.cv.features.names)
        self.tables["importances"] = table.sort_values("match_state", ascending=False).reset_index(names="feature")
        titled = [("Match state", table["match_state"]), ("Photobomb", table["photobomb"])]
        self.figures["importances"] = figures.panels(figures.importances, titled, left=2.4)
