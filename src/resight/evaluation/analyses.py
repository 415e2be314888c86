"""The report's analyses that each give a table: results by subgroup, other budgets, re-ranking and pruning."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import matthews_corrcoef

from resight.data.pairs import STATES
from resight.evaluation.metrics import decision_rates, ranking_scores
from resight.features.metadata import TIME_GAP
from resight.training.budget import Budget
from resight.training.cross_validation import CrossValidation
from resight.training.sampling import ranked_lists
from resight.training.split import FOLDS, SPLIT_SEED, Split, other_folds

#: The model re-ranks so many of LNBNN's best candidates. The first few are in the pair table, and the rest cost time.
RERANKED = 10
#: The budget curve multiplies both budgets by each of these.
BUDGET_FACTORS = (0.25, 0.5, 1, 2, 4, 8)
LARGEST_BUDGET = 0.49  # a budget must stay below a half
#: The subgroups of time gaps, by their upper limits in hours.
TIME_GAPS = {24: "under a day", 24 * 30: "a day to a month", 24 * 365: "a month to a year", np.inf: "over a year"}
UNKNOWN = "unknown"
SUBGROUP_COLUMNS = [
    *("by", "value", "pairs", "positives"),
    *("average_precision", "auc", "positives_accepted", "false_match"),
]


def subgroups(split: Split, cv: CrossValidation) -> pd.DataFrame:
    """A row of `SUBGROUP_COLUMNS` for each viewpoint, species and time gap among the evaluation pairs."""
    population = split.population
    pairs = cv.table[cv.table["evaluation"]]
    results = pairs[["label"]].join(cv.verdicts[["p_positive", "decision"]])
    viewpoints = [annotation.viewpoint for annotation in population.annotations]
    time_gaps = pd.cut(pairs[TIME_GAP], [-1, *TIME_GAPS], labels=list(TIME_GAPS.values()))

    def of_both_photos(values: Sequence[str | None]) -> pd.Series:
        value_of_id = {image_id: value or UNKNOWN for image_id, value in zip(population.ids, values, strict=True)}
        both = [{value_of_id[a], value_of_id[b]} for a, b in zip(pairs["a"], pairs["b"], strict=True)]
        return pd.Series([" / ".join(sorted(values)) for values in both], pairs.index)

    groupings = {
        "viewpoint": of_both_photos(viewpoints),
        "species": of_both_photos(list(population.species_names)),
        "time gap": time_gaps.cat.add_categories(UNKNOWN).fillna(UNKNOWN),
    }
    rows = []
    for by, values in groupings.items():
        if (values != UNKNOWN).any():
            rows += [{"by": by, "value": value, **_results_of(group)} for value, group in results.groupby(values)]
    return pd.DataFrame(rows, columns=SUBGROUP_COLUMNS)


def budget_curve(cv: CrossValidation) -> pd.DataFrame:
    """The `decision_rates` that each of the `BUDGET_FACTORS` would give."""
    rows = []
    for factor in BUDGET_FACTORS:
        false_match = min(factor * cv.budget.false_match, LARGEST_BUDGET)
        missed_match = min(factor * cv.budget.missed_match, LARGEST_BUDGET)
        rates = decision_rates(replace(cv, budget=Budget(false_match, missed_match)))
        rows.append({"factor": factor, "false_match_budget": false_match, "missed_match_budget": missed_match, **rates})
    return pd.DataFrame(rows)


def reranking(split: Split, ranking: pd.DataFrame, cv: CrossValidation, queries: int) -> pd.DataFrame:
    """The CMC curve: the fraction of queries that find a true match by each `rank`, under `lnbnn` and `reranked`.

    A query is searched for among the photos of its fold, except those of its own encounter.
    """
    hits = _top_candidates(split, ranking, queries)
    annotations = split.population.annotations
    pairs = [(annotations[i], annotations[j]) for i, j in zip(hits["query"], hits["candidate"], strict=True)]
    hits["p_positive"] = cv.p_positive(pairs, split.fold[hits["query"]])
    hits["reranked"] = hits.groupby("query")["p_positive"].rank(method="first", ascending=False)

    rank_of_first_match = hits[hits["correct"]].groupby("query")[["lnbnn", "reranked"]].min()
    count = hits["query"].nunique()
    rows = []
    for rank in range(1, RERANKED + 1):
        matched = (rank_of_first_match <= rank).sum() / count
        rows.append({"rank": rank, **matched, "queries": count})
    return pd.DataFrame(rows)


def pruning_curve(cv: CrossValidation) -> pd.DataFrame:
    """The out-of-fold `mcc` on the ranked sample with ever fewer `dimensions`. Each fold prunes by its own forests."""
    sample = cv.table[cv.table["ranked"]]
    vectors = sample[cv.features.names].to_numpy()
    folds = sample["fold"].to_numpy()
    prunings = [cv.match_state.learner.prune(other_folds(fold), dimensions=1) for fold in range(FOLDS)]
    rows = []
    for fits in zip(*prunings, strict=True):
        predicted = np.zeros(len(sample), int)
        for fold, fit in enumerate(fits):
            predicted[folds == fold] = fit.forest.predict(vectors[folds == fold]).argmax(axis=1)
        score = matthews_corrcoef(sample["label"], np.array(STATES)[predicted])
        rows.append({"dimensions": len(fits[0].columns), "mcc": score})
    return pd.DataFrame(rows)


def _results_of(group: pd.DataFrame) -> dict[str, float]:
    positive = group["label"] == "positive"
    accepted = group["decision"] == "positive"
    scores = ranking_scores(positive, group["p_positive"]) if positive.nunique() == 2 else {}
    return {
        "pairs": len(group),
        "positives": positive.sum(),
        **scores,
        "positives_accepted": accepted[positive].mean(),
        "false_match": accepted[~positive].mean(),
    }


def _top_candidates(split: Split, ranking: pd.DataFrame, queries: int) -> pd.DataFrame:
    """The top candidates of so many random photos that have a true match, with their ranks under `lnbnn`."""
    rng = np.random.default_rng(SPLIT_SEED)
    recaptured = np.unique(split.pairs.loc[split.pairs["label"] == "positive", ["i", "j"]])
    rows = []
    for query, candidates, labels in ranked_lists(split, ranking, rng.permutation(recaptured)[:queries], rng):
        for place, candidate in enumerate(candidates[:RERANKED]):
            rows.append((query, candidate, place + 1, labels[place] == "positive"))
    return pd.DataFrame(rows, columns=["query", "candidate", "lnbnn", "correct"])
