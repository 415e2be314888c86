"""The analyses that give a table: results by subgroup, budgets, re-ranking and pruning."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import matthews_corrcoef

from resight.data.pairs import STATES
from resight.evaluation.metrics import decision_rates, ranking_scores
from resight.training.budget import Budget
from resight.training.cross_validation import CrossValidation
from resight.training.sampling import ranked_lists
from resight.training.split import FOLDS, SPLIT_SEED, Split, other_folds

RERANKED = 20
BUDGET_FACTORS = (0.25, 0.5, 1, 2, 4, 8)
GAPS = {24: "under a day", 24 * 30: "a day to a month", 24 * 365: "a month to a year", np.inf: "over a year"}


def subgroups(split: Split, trial: CrossValidation) -> pd.DataFrame:
    """Results on the evaluation pairs by viewpoint, species and time gap, where those are known."""
    population, rows = split.population, trial.table[trial.table["evaluation"]]
    results = pd.DataFrame(
        {
            "positive": rows["label"] == "positive",
            "score": trial.verdicts["p_positive"][rows.index],
            "accepted": trial.verdicts["decision"][rows.index] == "positive",
        }
    )

    def of_both(values: list[str | None]) -> pd.Series:
        known = dict(zip(population.ids, (value or "unknown" for value in values), strict=True))
        return pd.Series(
            [" / ".join(sorted({known[a], known[b]})) for a, b in zip(rows["a"], rows["b"], strict=True)], rows.index
        )

    gaps = pd.cut(rows["global(time_delta)"], [-1, *GAPS], labels=list(GAPS.values()))
    groupings = {
        "viewpoint": of_both([annotation.viewpoint for annotation in population.annotations]),
        "species": of_both(list(population.species_names)),
        "time gap": gaps.cat.add_categories("unknown").fillna("unknown"),
    }
    found = []
    for by, values in groupings.items():
        for value, own in results.groupby(values) if (values != "unknown").any() else ():
            scores = ranking_scores(own["positive"], own["score"]) if own["positive"].nunique() == 2 else {}
            accepted, false = (own["accepted"][own["positive"] == kind].mean() for kind in (True, False))
            found.append(
                {
                    "by": by,
                    "value": value,
                    "pairs": len(own),
                    "positives": own["positive"].sum(),
                    **scores,
                    "positives_accepted": accepted,
                    "false_match": false,
                }
            )
    return pd.DataFrame(
        found,
        columns=["by", "value", "pairs", "positives", "average_precision", "auc", "positives_accepted", "false_match"],
    )


def budget_curve(trial: CrossValidation) -> pd.DataFrame:
    """The decision rates with both budgets scaled by each factor."""
    budgets = [
        Budget(*(min(factor * share, 0.49) for share in vars(trial.budget).values())) for factor in BUDGET_FACTORS
    ]
    return pd.DataFrame(
        [
            {
                "factor": factor,
                "false_match_budget": budget.false_match,
                "missed_match_budget": budget.missed_match,
                **decision_rates(replace(trial, budget=budget)),
            }
            for factor, budget in zip(BUDGET_FACTORS, budgets, strict=True)
        ]
    )


def reranking(split: Split, ranking: pd.DataFrame, trial: CrossValidation, queries: int) -> pd.DataFrame:
    """CMC: the share of queries with a true match by each rank, under LNBNN and with its top re-ranked.

    A query is searched among its fold's photos, except those of its own encounter.
    """
    annotations, pairs, rng = split.population.annotations, split.pairs, np.random.default_rng(SPLIT_SEED)
    recaptured = np.unique(pairs.loc[pairs["label"] == "positive", ["i", "j"]])
    lists = ranked_lists(split, ranking, rng.permutation(recaptured)[:queries], rng)
    tops = pd.DataFrame(
        [
            (query, other, rank, label == "positive")
            for query, candidates, labels in lists
            for rank, other, label in zip(range(1, RERANKED + 1), candidates, labels, strict=False)
        ],
        columns=["query", "candidate", "lnbnn", "correct"],
    )
    compared = [
        (annotations[query], annotations[other]) for query, other in zip(tops["query"], tops["candidate"], strict=True)
    ]
    tops["p"] = trial.p_positive(compared, split.fold[tops["query"]])
    tops["reranked"] = tops.groupby("query")["p"].rank(method="first", ascending=False)
    first = tops[tops["correct"]].groupby("query")[["lnbnn", "reranked"]].min()
    count = tops["query"].nunique()
    return pd.DataFrame(
        [{"rank": rank, **(first <= rank).sum() / count, "queries": count} for rank in range(1, RERANKED + 1)]
    )


def pruning_curve(trial: CrossValidation) -> pd.DataFrame:
    """The out-of-fold MCC on the ranked sample as features are removed. Each fold prunes by its own importances."""
    rows = trial.table[trial.table["ranked"]]
    vectors, fold, predicted = rows[trial.features.names].to_numpy(), rows["fold"].to_numpy(), np.zeros(len(rows), int)
    curve = []
    for fits in zip(*(trial.match_state.learner.prune(other_folds(k), 1) for k in range(FOLDS)), strict=True):
        for k, fit in enumerate(fits):
            predicted[fold == k] = fit.forest.predict(vectors[fold == k]).argmax(axis=1)
        curve.append(
            {"dimensions": len(fits[0].columns), "mcc": matthews_corrcoef(rows["label"], np.array(STATES)[predicted])}
        )
    return pd.DataFrame(curve)
