"""Comparing stored models on the same pairs of labelled animals, for `resight evaluate`.

A stored model gives verdicts only on animals that it is not known to have trained on. Where too few animals are new to
every model, its fold forests stand in for it, through the out-of-fold verdicts that it recorded in training.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from resight.evaluation.intervals import interval, resample_ranking, resample_rate
from resight.evaluation.metrics import ERROR_RATES, ranking_scores, rates_of
from resight.evaluation.training_record import Recognition, recognise, recorded_verdicts
from resight.runtime.arrays import Floats, Indices
from resight.runtime.errors import InputError
from resight.training.labels import Population
from resight.training.split import FOLDS, SPLIT_SEED, evaluation_pairs
from resight.verifier import Verifier

MAX_NAMED = 3  # animals that a note lists
#: With fewer recaptured animals than this, a comparison says nothing.
MIN_RECAPTURED = 3
#: With so many that are new to every model, no recorded verdict is used.
ENOUGH_RECAPTURED = 15


@dataclass(frozen=True)
class _Contender:
    """A model, and what it knows of the population."""

    verifier: Verifier
    recognition: Recognition
    recorded: pd.DataFrame  # its out-of-fold verdicts on pairs of the population


@dataclass(frozen=True)
class _Sample:
    """Pairs on which all the models can be compared fairly."""

    pairs: pd.DataFrame  # `i`, `j`, `label`
    from_record: tuple[int, ...]  # the places of the models that must answer from their recorded verdicts
    recaptured: int  # how many animals have a positive pair, or 0 if there is no negative pair


@dataclass(frozen=True)
class _Score:
    """One figure of one model, on the sample and on each resample of it."""

    value: float
    resampled: Floats

    def __sub__(self, other: "_Score") -> "_Score":
        return _Score(self.value - other.value, self.resampled - other.resampled)

    def as_json(self) -> dict[str, float]:
        """The value, and the ends of its 95% interval."""
        low, high = interval(self.resampled)
        return {"value": self.value, "low": low, "high": high}


def compare_models(population: Population, verifiers: Sequence[Verifier]) -> dict[str, Any]:
    """Each model's scores and error rates, and each later model's difference from the first, as JSON values."""
    contenders = [_contender(population, verifier) for verifier in verifiers]
    sample = _choose_sample(population, contenders)
    labels = sample.pairs["label"].to_numpy()
    animals = population.animal[sample.pairs[["i", "j"]].to_numpy()]

    models = []
    scores = []
    for place, contender in enumerate(contenders):
        from_record = place in sample.from_record
        scores.append(_scores(_verdicts(population, sample.pairs, contender, from_record), labels, animals))
        models.append(_model_summary(contender.verifier, scores[-1], from_record))

    differences = []
    for verifier, own in zip(verifiers[1:], scores[1:], strict=True):
        gains = {name: (own[name] - scores[0][name]).as_json() for name in own}
        differences.append({"model": verifier.version, "minus": verifiers[0].version, "scores": gains})
    return {
        "animals": len(np.unique(animals)),
        "pairs": len(labels),
        "positives": int((labels == "positive").sum()),
        "models": models,
        "differences": differences,
        "notes": _namesake_notes(contenders),
    }


def _contender(population: Population, verifier: Verifier) -> _Contender:
    record = verifier.model.record
    recognition = recognise(population, record, verifier.cache)
    return _Contender(verifier, recognition, recorded_verdicts(record, recognition.index_of_key))


def _verdicts(population: Population, pairs: pd.DataFrame, contender: _Contender, from_record: bool) -> pd.DataFrame:
    if from_record:
        return pairs[["i", "j"]].merge(contender.recorded, "left")
    annotations = population.annotations
    return contender.verifier.verify_pairs([(annotations[i], annotations[j]) for i, j in pairs[["i", "j"]].to_numpy()])


def _scores(verdicts: pd.DataFrame, labels: np.ndarray, animals: Indices) -> dict[str, _Score]:
    positive = labels == "positive"
    p_positive = verdicts["p_positive"].to_numpy()
    resampled = resample_ranking(p_positive, positive, animals)
    scores = {name: _Score(value, resampled[name]) for name, value in ranking_scores(positive, p_positive).items()}
    for name, rate in rates_of(labels, verdicts["decision"].to_numpy()).items():
        scores[name] = _Score(rate.value(), resample_rate(*rate, animals))
    return scores


def _model_summary(verifier: Verifier, scores: dict[str, _Score], from_record: bool) -> dict[str, Any]:
    figures = {name: score.as_json() for name, score in scores.items()}
    budget = {name: verifier.model.card.config["budget"][name] for name in ERROR_RATES}
    if all(figures[name]["value"] <= limit for name, limit in budget.items()):
        standing = "kept"  # on these pairs, which for a few animals is no guarantee
    elif any(figures[name]["low"] > limit for name, limit in budget.items()):
        standing = "broken"
    else:
        standing = "over, within sampling error"
    return {
        "model": verifier.version,
        "out_of_fold": from_record,
        "scores": figures,
        "budget": budget,
        "budget_standing": standing,
    }


def _choose_sample(population: Population, contenders: Sequence[_Contender]) -> _Sample:
    """The sample that leans least on recorded verdicts, and still has enough recaptured animals."""
    places = range(len(contenders))
    best = _sample(population, contenders, from_record=())
    if best.recaptured < ENOUGH_RECAPTURED:
        some_models = [subset for size in range(1, len(places)) for subset in combinations(places, size)]
        options = [_sample(population, contenders, subset) for subset in some_models]
        best = max([best, *options], key=lambda sample: sample.recaptured)
    if best.recaptured < MIN_RECAPTURED and len(contenders) > 1:
        best = _sample(population, contenders, from_record=tuple(places))
    if best.recaptured < MIN_RECAPTURED:
        raise InputError("\n".join([_too_few(population, contenders), *_namesake_notes(contenders)]))
    return best


def _sample(population: Population, contenders: Sequence[_Contender], from_record: tuple[int, ...]) -> _Sample:
    """The pairs that those models have all recorded, among the animals that are new to all the other models."""
    new = np.ones(len(population.ids), bool)
    for place, contender in enumerate(contenders):
        if place not in from_record:
            new &= ~contender.recognition.seen
    if from_record:
        pairs = _commonly_recorded(population, [contenders[place].recorded for place in from_record])
        pairs = pairs[new[pairs["i"]] & new[pairs["j"]]]
    else:
        as_one_fold = np.where(new, 0, -1)
        pairs = evaluation_pairs(population, as_one_fold, np.random.default_rng(SPLIT_SEED), scale=FOLDS)
    recaptured = len(set(population.animal[pairs.loc[pairs["label"] == "positive", "i"]]))
    return _Sample(pairs, from_record, recaptured if (pairs["label"] == "negative").any() else 0)


def _commonly_recorded(population: Population, records: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The pairs that are in all the records, with the `label` that this population gives them."""
    pairs = records[0][["i", "j"]]
    for record in records[1:]:
        pairs = pairs.merge(record[["i", "j"]])
    pairs = pairs.merge(population.explicit.astype({"i": int, "j": int}), "left")
    by_rule = population.labels(pairs["i"].to_numpy(), pairs["j"].to_numpy())
    return pairs.assign(label=np.where(pairs["label"].isna(), by_rule, pairs["label"])).query("label != ''")


def _too_few(population: Population, contenders: Sequence[_Contender]) -> str:
    counts = [
        f"{len(set(population.animal[~contender.recognition.seen]))} are new to {contender.verifier.version}"
        for contender in contenders
    ]
    return (
        f"Too few animals to evaluate on: of {population.animal_count} labelled animals, {', '.join(counts)}. "
        f"At least {MIN_RECAPTURED} recaptured ones must be new. "
        "An animal is not new if the model was trained on one of its photos, under any name."
    )


def _namesake_notes(contenders: Sequence[_Contender]) -> list[str]:
    """For each model, how it took the animals that share a name with its training animals, but no photo."""
    notes = []
    for contender in contenders:
        names = contender.recognition.namesakes
        if not names:
            continue
        listed = ", ".join(names[:MAX_NAMED]) + (", ..." if len(names) > MAX_NAMED else "")
        version = contender.verifier.version
        opening = f"{len(names)} animal(s) ({listed}) have a name that {version} trained on, but none of its photos."
        if contender.recognition.names_trusted:
            notes.append(f"{opening} They count as seen. If they are other animals, rename them.")
        else:
            notes.append(
                f"{opening} They count as new. If they are the same animals, the scores are too good: "
                "leave them out, or add their training photos to the table."
            )
    return notes
