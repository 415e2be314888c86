"""Comparing stored models on labelled animals that they were not trained on."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from resight.evaluation.intervals import interval, resample_ranking, resample_share
from resight.evaluation.metrics import decision_events, ranking_scores
from resight.evaluation.training_record import Recognition, recognise, recorded_verdicts
from resight.runtime.errors import InputError
from resight.training.labels import Population
from resight.training.split import FOLDS, SPLIT_SEED, evaluation_pairs
from resight.verifier import Verifier

MAX_NAMED = 3  # animals that a note lists
MIN_RECAPTURED = 3
ENOUGH_RECAPTURED = 15  # with so many animals new to every model, no out-of-fold prediction is used


def compare_models(population: Population, verifiers: Sequence[Verifier]) -> dict[str, Any]:
    """Each model's scores and error rates on the same pairs, and each later model's difference from the first."""
    recognitions = [recognise(population, verifier.model.record, verifier.cache) for verifier in verifiers]
    recorded = [
        recorded_verdicts(verifier.model.record, recognition.index_of_key)
        for verifier, recognition in zip(verifiers, recognitions, strict=True)
    ]
    notes = _name_notes(verifiers, recognitions)
    pairs, out_of_fold = _choose_pairs(population, verifiers, recognitions, recorded)
    label, animals = pairs["label"].to_numpy(), population.animal[pairs[["i", "j"]].to_numpy()]
    positive, resampled = label == "positive", []
    models: list[dict[str, Any]] = []
    for k, verifier in enumerate(verifiers):
        if k in out_of_fold:
            verdicts = pairs[["i", "j"]].merge(recorded[k], "left")
        else:
            verdicts = verifier.verify_pairs(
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
        "notes": notes,
    }


def _name_notes(verifiers: Sequence[Verifier], recognitions: Sequence[Recognition]) -> list[str]:
    """For each model, what was made of animals that share a name with its training animals, but no photo."""
    notes = []
    for verifier, recognition in zip(verifiers, recognitions, strict=True):
        names = recognition.namesakes
        if not names:
            continue
        listed = ", ".join(names[:MAX_NAMED]) + (", ..." if len(names) > MAX_NAMED else "")
        opening = (
            f"{len(names)} animal(s) ({listed}) have a name that {verifier.version} trained on, but none of its photos."
        )
        if recognition.names_trusted:
            notes.append(f"{opening} They count as seen. If they are other animals, rename them.")
        else:
            notes.append(
                f"{opening} They count as new. If they are the same animals, the scores are too good: "
                "leave them out, or add their training photos to the table."
            )
    return notes


def _choose_pairs(
    population: Population,
    verifiers: Sequence[Verifier],
    recognitions: Sequence[Recognition],
    recorded: Sequence[pd.DataFrame],
) -> tuple[pd.DataFrame, tuple[int, ...]]:
    """The pairs to compare on, and the models that must answer from their `recorded` out-of-fold verdicts."""
    unseen = ~np.array([recognition.seen for recognition in recognitions])
    count = len(verifiers)

    def option(recalled: tuple[int, ...]) -> tuple[int, pd.DataFrame, tuple[int, ...]]:
        new = np.asarray(np.delete(unseen, recalled, axis=0).all(axis=0))
        if recalled:
            pairs = recorded[recalled[0]][["i", "j"]]
            for k in recalled[1:]:
                pairs = pairs.merge(recorded[k][["i", "j"]])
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
        problem = (
            f"Too few animals to evaluate on: of {len(set(population.animal))} labelled animals, {news}. "
            f"At least {MIN_RECAPTURED} recaptured ones must be new. "
            "An animal is not new if the model was trained on one of its photos, under any name."
        )
        raise InputError("\n".join([problem, *_name_notes(verifiers, recognitions)]))
    return best[1], best[2]


def _figure(value: float, resampled: np.ndarray) -> dict[str, float]:
    return dict(zip(("value", "low", "high"), (value, *interval(resampled)), strict=True))
