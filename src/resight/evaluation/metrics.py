"""A trial's out-of-fold figures, under the names that MLflow shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from resight.data.pairs import STATES
from resight.evaluation.intervals import interval, resample_ranking, resample_share, resampled_weights
from resight.model.calibration import PROBABILITIES
from resight.runtime.arrays import Floats, Indices, Mask
from resight.training.cross_validation import CrossValidation
from resight.training.thresholds import photobomb_rows


@dataclass(frozen=True)
class Classified:
    """One classifier's answers on one set of pairs. The class that it looks for comes first."""

    model: str
    sample: str  # names the pairs
    prefix: str  # of its metrics
    classes: Sequence[str]
    rows: Mask  # of the pair table
    truth: Indices
    predicted: Indices
    score: Floats  # for the first class
    lnbnn: Floats | None

    @property
    def title(self) -> str:
        return f"{self.model}, {self.sample}"

    def confusion(self, weights: Floats | None = None) -> Floats:
        """Counts by true class (rows) and predicted class (columns)."""
        count = len(self.classes)
        return np.bincount(self.truth * count + self.predicted, weights, count**2).reshape(count, count)

    def per_class(self) -> pd.DataFrame:
        """Each class that occurs, against the rest."""
        confusion, rows = self.confusion(), {}
        for k, name in enumerate(self.classes):
            hits, actual, called = confusion[k, k], confusion[k].sum(), confusion[:, k].sum()
            binary = np.array([[hits, actual - hits], [called - hits, confusion.sum() - actual - called + hits]])
            if actual:
                rows[name] = {
                    "pairs": actual,
                    "precision": hits / max(called, 1),
                    "recall": hits / actual,
                    "mcc": mcc(binary),
                }
        return pd.DataFrame.from_dict(rows, orient="index")


def mcc(confusion: Floats) -> float:
    """The Matthews correlation coefficient of a confusion matrix, for any number of classes."""
    total, actual, called = float(confusion.sum()), confusion.sum(axis=1), confusion.sum(axis=0)
    spread = np.sqrt((total**2 - called @ called) * (total**2 - actual @ actual))
    return float((np.trace(confusion) * total - actual @ called) / spread) if spread else 0.0


def classifications(trial: CrossValidation) -> list[Classified]:
    """Both classifiers, on the evaluation pairs and on the ranked sample, where those hold the class sought."""
    table, verdicts = trial.table, trial.verdicts
    evaluation, ranked, lnbnn = (table[column].to_numpy() for column in ("evaluation", "ranked", "lnbnn"))
    state = pd.Index(STATES).get_indexer(pd.Index(table["label"]))
    found = []
    # Calibration is for pairs like the evaluation pairs; the forest's own shares suit the sample it was fitted on.
    for sample, prefix, rows, odds in (
        ("evaluation pairs", "", evaluation, verdicts[list(PROBABILITIES)].to_numpy()),
        ("ranked sample", "ranked/", ranked, trial.match_state.uncalibrated["given"]),
    ):
        answers = state[rows], odds[rows].argmax(axis=1), odds[rows, 0], lnbnn[rows]
        found.append(Classified("Match state", sample, prefix, STATES, rows, *answers))

    clean = 1 - table["photobomb"].to_numpy()
    passed = 1 - verdicts["flagged"].to_numpy()
    score = verdicts["p_photobomb"].to_numpy()
    first = ("evaluation pairs", "photobomb/", evaluation)
    if (table["made"] == "photobomb").any():
        first = ("evaluation and made pairs", "photobomb_made/", photobomb_rows(table))
    for sample, prefix, rows in (first, ("ranked sample", "photobomb_ranked/", ranked)):
        if not clean[rows].all():
            classes = ("photobomb", "other")
            found.append(
                Classified("Photobomb", sample, prefix, classes, rows, clean[rows], passed[rows], score[rows], None)
            )
    return found


def ranking_scores(truth: Mask, score: Floats) -> dict[str, float]:
    return {
        "average_precision": float(average_precision_score(truth, score)),
        "auc": float(roc_auc_score(truth, score)),
    }


def decision_events(label: NDArray[Any], decision: NDArray[Any]) -> dict[str, tuple[Mask, Mask]]:
    """For each rate: the pairs that it counts, and the pairs that it is a share of."""
    positive = label == "positive"
    return {
        "automatic": (decision != "review", np.ones(len(label), bool)),
        "positives_accepted": (decision == "positive", positive),
        "false_match": (decision == "positive", ~positive),
        "missed_match": (np.isin(decision, STATES[1:]), positive),
    }


def decision_rates(trial: CrossValidation) -> dict[str, float]:
    rows = trial.table["evaluation"]
    events = decision_events(trial.table["label"][rows].to_numpy(), trial.verdicts["decision"][rows].to_numpy())
    return {name: float(happened[among].mean()) for name, (happened, among) in events.items()}


def error_intervals(trial: CrossValidation) -> dict[str, tuple[float, float]]:
    """The 95% intervals of the two `decision_rates` that the budget caps."""
    rows = trial.table[trial.table["evaluation"]]
    events = decision_events(rows["label"].to_numpy(), trial.verdicts["decision"][rows.index].to_numpy())
    animals = rows[["animal_a", "animal_b"]].to_numpy()
    return {name: interval(resample_share(*events[name], animals)) for name in ("false_match", "missed_match")}


def resample_trial(trial: CrossValidation) -> dict[str, Floats]:
    """Resampled scores on the evaluation pairs. Those of two trials on one split can be subtracted."""
    rows = trial.table[trial.table["evaluation"]]
    scores = trial.verdicts["p_positive"][rows.index].to_numpy()
    return resample_ranking(scores, (rows["label"] == "positive").to_numpy(), rows[["animal_a", "animal_b"]].to_numpy())


def measure_trial(trial: CrossValidation) -> dict[str, float]:
    """Names with no prefix are for the match state, on the evaluation pairs."""
    table = trial.table
    metrics: dict[str, Any] = {}
    main, *more = classifications(trial)
    for each in (main, *more):
        own = {"mcc": mcc(each.confusion()), **ranking_scores(each.truth == 0, each.score)}
        own |= {
            f"{name}/{kind}": value for (name, kind), value in each.per_class().drop(columns="pairs").stack().items()
        }
        if each.lnbnn is not None:
            own |= {f"lnbnn_{name}": value for name, value in ranking_scores(each.truth == 0, each.lnbnn).items()}
        metrics |= {each.prefix + name: value for name, value in own.items()}

    positive, incomparable = main.truth == 0, main.truth == 2
    for view in trial.match_state.uncalibrated:
        probabilities = trial.probabilities(view)[main.rows]
        own = ranking_scores(positive, probabilities[:, 0])
        if incomparable.any():
            own["incomparable/auc"] = roc_auc_score(incomparable, probabilities[:, 2])
        metrics |= {f"{view}/{name}".removeprefix("given/"): value for name, value in own.items()}

    weights = resampled_weights(table.loc[main.rows, ["animal_a", "animal_b"]].to_numpy())
    for name, resampled in (
        resample_trial(trial) | {"mcc": np.array([mcc(main.confusion(each)) for each in weights])}
    ).items():
        metrics[f"{name}_low"], metrics[f"{name}_high"] = interval(resampled)
    verdicts = trial.verdicts[main.rows]
    metrics["brier"] = np.mean((verdicts["p_positive"] - positive) ** 2)
    metrics["brier_uncalibrated"] = np.mean((trial.match_state.uncalibrated["given"][main.rows, 0] - positive) ** 2)
    metrics["decisions/positives_vetoed"] = verdicts["flagged"][positive].mean()
    strangers = table[(table["label"] == "negative") & (table["made"] == "")].sort_values(
        "lnbnn", ascending=False, kind="stable"
    )
    nearest = pd.concat([strangers["a"], strangers["b"]]).loc[strangers.index].drop_duplicates().index
    metrics["decisions/false_match_top_candidate"] = (trial.verdicts["decision"][nearest] == "positive").mean()
    metrics |= {f"decisions/{name}": rate for name, rate in decision_rates(trial).items()}
    for name, (low, high) in error_intervals(trial).items():
        metrics |= {f"decisions/{name}_low": low, f"decisions/{name}_high": high}
    return {name: float(value) for name, value in metrics.items()}
