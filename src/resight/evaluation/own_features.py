"""Whether the user's own features helped: each file and each column is left out in turn, and the model is refitted."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from resight.data.sheets import squash
from resight.evaluation.intervals import interval, resample_ranking
from resight.features.feature_set import FeatureSet
from resight.runtime.arrays import Floats
from resight.training.cross_validation import CrossValidation
from resight.training.fitting import Learner, fit_ahead
from resight.training.out_of_fold import GIVEN, OutOfFold
from resight.training.split import FOLDS, other_folds

#: The columns of `gains` that MLflow shows.
LOGGED = ("gain", "gain_low", "gain_high", "importance")


def names_by_origin(features: FeatureSet) -> dict[str, list[str]]:
    """The names of the user's features, under `spots.py` for a file and under `column sex` for a column."""
    files = {group.file: group.names for group in features.files}
    columns = {f"column {squash(header)}": names for header, names in features.columns.names_by_column.items()}
    return files | columns


def gains(cv: CrossValidation) -> pd.DataFrame:
    """A row for each `origin`: the average precision `with` and `without` it, the `gain`, and its total `importance`.

    `gain_low` and `gain_high` are a paired 95% interval, and `outcome` puts it in words. Scores are of the evaluation
    pairs, out of fold and before calibration.
    """
    evaluation = cv.table["evaluation"].to_numpy()
    positive = (cv.table["label"] == "positive").to_numpy()[evaluation]
    animals = cv.table[["animal_a", "animal_b"]].to_numpy()[evaluation]
    importances = pd.Series(cv.match_state.importances, cv.features.names)

    def scores(classifier: OutOfFold) -> tuple[float, Floats]:
        p_positive = classifier.uncalibrated[GIVEN][evaluation, 0]
        resampled = resample_ranking(p_positive, positive, animals)["average_precision"]
        return float(average_precision_score(positive, p_positive)), resampled

    score_with, resampled_with = scores(cv.match_state)
    rows = []
    for origin, names in names_by_origin(cv.features).items():
        learner = _without(cv.match_state.learner, names)
        fit_ahead((learner, other_folds(fold)) for fold in range(FOLDS))
        score_without, resampled_without = scores(OutOfFold.of(learner, cv.table))
        low, high = interval(resampled_with - resampled_without)
        importance = importances[names].sum()
        rows.append(
            {
                "origin": origin,
                "with": score_with,
                "without": score_without,
                "gain": score_with - score_without,
                "gain_low": low,
                "gain_high": high,
                "outcome": _outcome(low, high, importance),
                "importance": importance,
            }
        )
    return pd.DataFrame(rows)


def one_by_one(cv: CrossValidation) -> pd.DataFrame:
    """A row for each of the user's features: its `importance`, its `rank` among all, and how it does alone.

    `known` is the share of the evaluation pairs that have a value. `auc` is that of the bare value on those pairs, so
    it is below 0.5 for a feature that is lower for matches.
    """
    pairs = cv.table[cv.table["evaluation"]]
    importances = pd.Series(cv.match_state.importances, cv.features.names)
    ranks = importances.rank(method="max", ascending=False).astype(int)
    rows = []
    for names in names_by_origin(cv.features).values():
        for name in names:
            known = pairs[pairs[name].notna()]
            positive = known["label"] == "positive"
            rows.append(
                {
                    "feature": name,
                    "importance": importances[name],
                    "rank": ranks[name],
                    "known": len(known) / len(pairs),
                    "auc": roc_auc_score(positive, known[name]) if positive.nunique() == 2 else np.nan,
                }
            )
    return pd.DataFrame(rows)


def as_metrics(table: pd.DataFrame) -> dict[str, float]:
    """The table of `gains` as MLflow's metrics, such as `own/spots.py/gain`."""
    metrics: dict[str, float] = {}
    for row in table.to_dict("records"):
        origin = row["origin"].replace("%", "percent")  # the one sign in a squashed header that MLflow refuses
        metrics |= {f"own/{origin}/{name}": float(row[name]) for name in LOGGED}
    return metrics


def as_notes(table: pd.DataFrame) -> list[str]:
    """The table of `gains` as a sentence for each row."""
    return [
        f"Your {row.origin} {row.outcome}: it changed the average precision by {row.gain:+.3f} "
        f"(95% interval {row.gain_low:+.3f} to {row.gain_high:+.3f})."
        for row in table.itertuples()
    ]


def _without(learner: Learner, names: list[str]) -> Learner:
    """The same learner, on the same examples less these features."""
    examples = learner.examples
    kept = [place for place, name in enumerate(examples.names) if name not in names]
    fewer = replace(examples, names=[examples.names[place] for place in kept], vectors=examples.vectors[:, kept])
    return replace(learner, examples=fewer)


def _outcome(low: float, high: float, importance: float) -> str:
    """A refitted model scores a little differently by chance alone, so features that no tree uses get no credit."""
    if importance > 0 and low > 0:
        return "helped"
    if importance > 0 and high < 0:
        return "did harm"
    return "made no difference beyond chance"
