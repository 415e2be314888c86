"""The out-of-fold metrics of a cross-validation, under the names that MLflow shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from resight.data.pairs import STATES
from resight.evaluation.intervals import interval, resample_ranking, resample_rate, resampled_weights
from resight.model.calibration import PROBABILITIES
from resight.runtime.arrays import Floats, Indices, Mask
from resight.training.cross_validation import CrossValidation
from resight.training.out_of_fold import GIVEN
from resight.training.pair_table import is_real, is_synthetic
from resight.training.thresholds import photobomb_rows

#: The two `decision_rates` that the error budget caps.
ERROR_RATES = ("false_match", "missed_match")


@dataclass(frozen=True)
class Classified:
    """One classifier's answers on one sample of pairs. The class that it looks for is number 0."""

    model: str  # its name, for titles
    sample: str  # the pairs' name, for titles
    prefix: str  # of the names of its metrics
    classes: Sequence[str]
    rows: Mask  # which rows of the pair table are in the sample. The arrays below have only those
    truth: Indices
    predicted: Indices
    score: Floats  # for class 0
    lnbnn: Floats | None  # the baseline's score, where it has one for that class

    @property
    def title(self) -> str:
        """The classifier and the sample, in words."""
        return f"{self.model}, {self.sample}"

    def confusion(self, weights: Floats | None = None) -> Floats:
        """Counts of pairs by true class (rows) and predicted class (columns)."""
        count = len(self.classes)
        return np.bincount(self.truth * count + self.predicted, weights, count**2).reshape(count, count)

    def per_class(self) -> pd.DataFrame:
        """A row for each class that occurs, with its `pairs`, and its `precision`, `recall` and `mcc`."""
        confusion = self.confusion()
        rows = {}
        for k, name in enumerate(self.classes):
            hits = confusion[k, k]
            actual = confusion[k].sum()
            called = confusion[:, k].sum()
            if not actual:
                continue
            against_rest = np.array([[hits, actual - hits], [called - hits, confusion.sum() - actual - called + hits]])
            precision = hits / max(called, 1)
            rows[name] = {"pairs": actual, "precision": precision, "recall": hits / actual, "mcc": mcc(against_rest)}
        return pd.DataFrame.from_dict(rows, orient="index")


class Rate(NamedTuple):
    """A rate of decisions, as two masks over the pairs."""

    happened: Mask
    among: Mask

    def value(self) -> float:
        """The fraction of the pairs `among` to which it happened."""
        return float(self.happened[self.among].mean())


def out_of_fold_metrics(cv: CrossValidation) -> dict[str, float]:
    """All the metrics that need only the pair table. A name with no prefix is of the match state's evaluation pairs."""
    results = classifications(cv)
    main = results[0]
    metrics: dict[str, float] = {}
    for result in results:
        metrics |= _classification_metrics(result)
    metrics |= _metrics_by_view(cv, main)
    metrics |= _interval_metrics(cv, main)
    metrics |= _calibration_metrics(cv, main)
    metrics |= {f"decisions/{name}": value for name, value in _decision_metrics(cv, main).items()}
    return {name: float(value) for name, value in metrics.items()}


def classifications(cv: CrossValidation) -> list[Classified]:
    """The answers of both classifiers, on the evaluation pairs and then on the ranked sample.

    The match state's two come first. The photobomb model's are there only for a sample that holds a photobomb.
    """
    return _match_state_classifications(cv) + _photobomb_classifications(cv)


def mcc(confusion: Floats) -> float:
    """The Matthews correlation coefficient of a confusion matrix, for any number of classes."""
    total = float(confusion.sum())
    actual = confusion.sum(axis=1)
    called = confusion.sum(axis=0)
    spread = np.sqrt((total**2 - called @ called) * (total**2 - actual @ actual))
    return float((np.trace(confusion) * total - actual @ called) / spread) if spread else 0.0


def ranking_scores(truth: Mask, score: Floats) -> dict[str, float]:
    """The `average_precision` and the `auc` of a score."""
    return {
        "average_precision": float(average_precision_score(truth, score)),
        "auc": float(roc_auc_score(truth, score)),
    }


def rates_of(label: NDArray[Any], decision: NDArray[Any]) -> dict[str, Rate]:
    """The four rates that describe some decisions, given the pairs' true match states."""
    positive = label == "positive"
    return {
        "automatic": Rate(decision != "review", among=np.ones(len(label), bool)),
        "positives_accepted": Rate(decision == "positive", among=positive),
        "false_match": Rate(decision == "positive", among=~positive),
        "missed_match": Rate(np.isin(decision, ["negative", "incomparable"]), among=positive),
    }


def decision_rates(cv: CrossValidation) -> dict[str, float]:
    """The values of `rates_of` the out-of-fold decisions on the evaluation pairs."""
    return {name: rate.value() for name, rate in _evaluation_rates(cv).items()}


def resampled_scores(cv: CrossValidation) -> dict[str, Floats]:
    """The `ranking_scores` of each resample of the evaluation pairs. All runs on one split get the same resamples."""
    rows = cv.table[cv.table["evaluation"]]
    scores = cv.verdicts["p_positive"][rows.index].to_numpy()
    return resample_ranking(scores, (rows["label"] == "positive").to_numpy(), _evaluation_animals(cv))


def _match_state_classifications(cv: CrossValidation) -> list[Classified]:
    state = pd.Index(STATES).get_indexer(pd.Index(cv.table["label"]))
    lnbnn = cv.table["lnbnn"].to_numpy()

    def on(sample: str, prefix: str, rows: Mask, probabilities: Floats) -> Classified:
        predicted = probabilities[rows].argmax(axis=1)
        score = probabilities[rows, 0]
        return Classified("Match state", sample, prefix, STATES, rows, state[rows], predicted, score, lnbnn[rows])

    # Calibration is for a mix like the evaluation pairs. The forest's own probabilities suit the ranked sample.
    return [
        on("evaluation pairs", "", cv.table["evaluation"].to_numpy(), cv.verdicts[list(PROBABILITIES)].to_numpy()),
        on("ranked sample", "ranked/", cv.table["ranked"].to_numpy(), cv.match_state.uncalibrated[GIVEN]),
    ]


def _photobomb_classifications(cv: CrossValidation) -> list[Classified]:
    table = cv.table
    samples = [("evaluation pairs", "photobomb/", table["evaluation"].to_numpy())]
    if is_synthetic(table, "photobomb").any():
        samples = [("evaluation and synthetic pairs", "photobomb_made/", photobomb_rows(table))]
    samples.append(("ranked sample", "photobomb_ranked/", table["ranked"].to_numpy()))

    classes = ("photobomb", "other")
    truth = np.where(table["photobomb"], 0, 1)
    predicted = np.where(cv.verdicts["flagged"], 0, 1)
    score = cv.verdicts["p_photobomb"].to_numpy()
    return [
        Classified("Photobomb", sample, prefix, classes, rows, truth[rows], predicted[rows], score[rows], lnbnn=None)
        for sample, prefix, rows in samples
        if (truth[rows] == 0).any()
    ]


def _classification_metrics(result: Classified) -> dict[str, float]:
    sought = result.truth == 0
    metrics = {"mcc": mcc(result.confusion()), **ranking_scores(sought, result.score)}
    for name, row in result.per_class().iterrows():
        metrics |= {f"{name}/{kind}": row[kind] for kind in ("precision", "recall", "mcc")}
    if result.lnbnn is not None:
        metrics |= {f"lnbnn_{name}": value for name, value in ranking_scores(sought, result.lnbnn).items()}
    return {result.prefix + name: value for name, value in metrics.items()}


def _metrics_by_view(cv: CrossValidation, main: Classified) -> dict[str, float]:
    """The scores with the metadata given, and with parts of it hidden."""
    positive = main.truth == STATES.index("positive")
    incomparable = main.truth == STATES.index("incomparable")
    metrics: dict[str, float] = {}
    for view in cv.match_state.uncalibrated:
        p_positive, _, p_incomparable = cv.probabilities(view)[main.rows].T
        scores = ranking_scores(positive, p_positive)
        if incomparable.any():
            scores["incomparable/auc"] = roc_auc_score(incomparable, p_incomparable)
        prefix = "" if view == GIVEN else f"{view}/"
        metrics |= {prefix + name: value for name, value in scores.items()}
    return metrics


def _interval_metrics(cv: CrossValidation, main: Classified) -> dict[str, float]:
    resampled_mcc = [mcc(main.confusion(weights)) for weights in resampled_weights(_evaluation_animals(cv))]
    metrics: dict[str, float] = {}
    for name, resampled in (resampled_scores(cv) | {"mcc": np.array(resampled_mcc)}).items():
        metrics[f"{name}_low"], metrics[f"{name}_high"] = interval(resampled)
    return metrics


def _calibration_metrics(cv: CrossValidation, main: Classified) -> dict[str, float]:
    """Brier scores, which are the mean squared errors of the probability of a match."""
    positive = main.truth == 0
    uncalibrated = cv.match_state.uncalibrated[GIVEN][main.rows, 0]
    return {
        "brier": np.mean((main.score - positive) ** 2),
        "brier_uncalibrated": np.mean((uncalibrated - positive) ** 2),
    }


def _decision_metrics(cv: CrossValidation, main: Classified) -> dict[str, float]:
    rates = _evaluation_rates(cv)
    metrics = {name: rate.value() for name, rate in rates.items()}
    for name in ERROR_RATES:
        resampled = resample_rate(*rates[name], _evaluation_animals(cv))
        metrics[f"{name}_low"], metrics[f"{name}_high"] = interval(resampled)
    metrics["positives_vetoed"] = cv.verdicts["flagged"][main.rows][main.truth == 0].mean()
    metrics["false_match_top_candidate"] = (cv.verdicts["decision"][_top_strangers(cv.table)] == "positive").mean()
    return metrics


def _top_strangers(table: pd.DataFrame) -> pd.Index:
    """The rows that pair each photo with the stranger whom LNBNN ranks highest for it."""
    strangers = table[(table["label"] == "negative") & is_real(table)]
    best_first = strangers.sort_values("lnbnn", ascending=False, kind="stable")
    photos = pd.concat([best_first["a"], best_first["b"]]).loc[best_first.index]
    return photos.drop_duplicates().index


def _evaluation_rates(cv: CrossValidation) -> dict[str, Rate]:
    rows = cv.table["evaluation"]
    return rates_of(cv.table["label"][rows].to_numpy(), cv.verdicts["decision"][rows].to_numpy())


def _evaluation_animals(cv: CrossValidation) -> Indices:
    return cv.table.loc[cv.table["evaluation"], ["animal_a", "animal_b"]].to_numpy()
