"""Comparing stored models on labelled animals that they were not trained on."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.evaluation.intervals import interval, resample_ranking, resample_share
from resight.evaluation.metrics import decision_events, ranking_scores
from resight.learning.labels import Population
from resight.learning.split import FOLDS, SPLIT_SEED, Split, evaluation_pairs
from resight.learning.trial import Trial
from resight.runtime.arrays import Arrays, Mask
from resight.runtime.cache import digest
from resight.runtime.errors import InputError
from resight.verifier import Verifier

MIN_RECAPTURED = 3
ENOUGH_RECAPTURED = 15  # with so many animals new to every model, no out-of-fold prediction is used


def training_record(split: Split, trial: Trial) -> Arrays:
    """What a model keeps of its training: hashes of its photos and names, and its out-of-fold verdicts."""
    population, rows = split.population, trial.table[trial.table["evaluation"]]
    keys = dict(zip(population.ids, (annotation.key for annotation in population.annotations), strict=True))
    return {
        "seen": np.array(sorted({mark for marks in _marks(population) for mark in marks})),
        "pairs": np.array([sorted((keys[a], keys[b])) for a, b in zip(rows["a"], rows["b"], strict=True)], "S"),
        "p_positive": trial.verdicts["p_positive"][rows.index].to_numpy(),
        "decision": trial.verdicts["decision"][rows.index].to_numpy("S"),
    }


def compare_models(population: Population, verifiers: Sequence[Verifier]) -> dict[str, Any]:
    """Each model's scores and error rates on the same pairs, and each later model's difference from the first."""
    pairs, out_of_fold = _choose_pairs(population, verifiers)
    label, animals = pairs["label"].to_numpy(), population.animal[pairs[["i", "j"]].to_numpy()]
    positive, resampled = label == "positive", []
    models: list[dict[str, Any]] = []
    for k, verifier in enumerate(verifiers):
        if k in out_of_fold:
            verdicts = pairs[["i", "j"]].merge(_recorded(population, verifier), "left")
        else:
            verdicts = verifier.judge(
                [
                    (population.annotations[i], population.annotations[j])
                    for i, j in zip(pairs["i"], pairs["j"], strict=True)
                ]
            )
        scores, events = verdicts["p_positive"].to_numpy(), decision_events(label, verdicts["decision"].to_numpy())
        values = ranking_scores(positive, scores) | {
            name: float(happened[among].mean()) for name, (happened, among) in events.items()
        }
        resampled.append(
            resample_ranking(scores, positive, animals)
            | {name: resample_share(*event, animals) for name, event in events.items()}
        )
        figures = {name: _figure(value, resampled[k][name]) for name, value in values.items()}
        budget = verifier.card["config"]["budget"]
        limits = {name: budget[name] for name in ("false_match", "missed_match")}
        kept = all(values[name] <= limit for name, limit in limits.items())
        broken = any(figures[name]["low"] > limit for name, limit in limits.items())
        standing = "kept" if kept else "broken" if broken else "over, within sampling error"
        models.append(
            {
                "model": verifier.version,
                "out_of_fold": k in out_of_fold,
                "scores": figures,
                "budget": limits,
                "budget_standing": standing,
            }
        )
    differences = [
        {
            "model": model["model"],
            "minus": models[0]["model"],
            "scores": {
                name: _figure(
                    figure["value"] - models[0]["scores"][name]["value"], resampled[k][name] - resampled[0][name]
                )
                for name, figure in model["scores"].items()
            },
        }
        for k, model in enumerate(models[1:], 1)
    ]
    return {
        "animals": len(np.unique(animals)),
        "pairs": len(pairs),
        "positives": int(positive.sum()),
        "models": models,
        "differences": differences,
    }


def trained_on(verifier: Verifier, annotations: Sequence[Annotation]) -> int:
    """How many of the annotations are in photos that the model was trained on."""
    seen = set(verifier.model.record["seen"].tolist())
    return sum(_mark(annotation.photo.sha256) in seen for annotation in annotations)


def _choose_pairs(population: Population, verifiers: Sequence[Verifier]) -> tuple[pd.DataFrame, tuple[int, ...]]:
    """The pairs to compare on, and the models that must answer from their out-of-fold record."""
    unseen, count = np.array([_unseen(population, verifier) for verifier in verifiers]), len(verifiers)

    def option(recalled: tuple[int, ...]) -> tuple[int, pd.DataFrame, tuple[int, ...]]:
        new = np.asarray(np.delete(unseen, recalled, axis=0).all(axis=0))
        if recalled:
            pairs = _recorded(population, verifiers[recalled[0]])[["i", "j"]]
            for k in recalled[1:]:
                pairs = pairs.merge(_recorded(population, verifiers[k])[["i", "j"]])
            pairs = pairs[new[pairs["i"]] & new[pairs["j"]]].merge(
                population.explicit.astype({"i": int, "j": int}), "left"
            )
            by_rule = population.labels(pairs["i"].to_numpy(), pairs["j"].to_numpy())
            pairs = pairs.assign(label=np.where(pairs["label"].isna(), by_rule, pairs["label"])).query("label != ''")
        else:
            pairs = evaluation_pairs(population, np.where(new, 0, -1), np.random.default_rng(SPLIT_SEED), FOLDS)
        recaptured = len(set(population.animal[pairs.loc[pairs["label"] == "positive", "i"]]))
        return recaptured * bool((pairs["label"] == "negative").any()), pairs, recalled

    best = option(())
    if best[0] < ENOUGH_RECAPTURED:
        partly = [option(recalled) for size in range(1, count) for recalled in combinations(range(count), size)]
        best = max([best, *partly], key=lambda each: each[0])
    if best[0] < MIN_RECAPTURED and count > 1:
        best = option(tuple(range(count)))
    if best[0] < MIN_RECAPTURED:
        news = ", ".join(
            f"{len(set(population.animal[new]))} are new to {each.version}"
            for new, each in zip(unseen, verifiers, strict=True)
        )
        raise InputError(
            f"Too few animals to evaluate on: of {len(set(population.animal))} labelled animals, {news}. "
            f"At least {MIN_RECAPTURED} recaptured ones must be new. "
            "An animal is not new if the model was trained on its name or on one of its photos."
        )
    return best[1], best[2]


def _marks(population: Population) -> list[list[bytes]]:
    """Per annotation, short hashes of its photo and, if it has one, its name."""
    both = zip(population.annotations, population.identities, strict=True)
    return [[_mark(text) for text in (annotation.photo.sha256, name) if text] for annotation, name in both]


def _mark(text: str) -> bytes:
    return digest(text)[:16].encode()


def _unseen(population: Population, verifier: Verifier) -> Mask:
    seen = set(verifier.model.record["seen"].tolist())
    known = np.array([not seen.isdisjoint(marks) for marks in _marks(population)], bool)
    return ~np.isin(population.animal, population.animal[known])


def _recorded(population: Population, verifier: Verifier) -> pd.DataFrame:
    """The model's out-of-fold verdicts on pairs `i` < `j` of this population."""
    record, index = (
        verifier.model.record,
        {annotation.key.encode(): k for k, annotation in enumerate(population.annotations)},
    )
    i, j = ([index.get(key, -1) for key in keys] for keys in record["pairs"].T.tolist())
    verdicts = pd.DataFrame(
        {"i": i, "j": j, "p_positive": record["p_positive"], "decision": record["decision"].astype(str)}
    )
    return verdicts.query("i >= 0 and j >= 0").drop_duplicates(["i", "j"])


def _figure(value: float, resampled: np.ndarray) -> dict[str, float]:
    return dict(zip(("value", "low", "high"), (value, *interval(resampled)), strict=True))
