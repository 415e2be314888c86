"""What to do next: the two or three sentences with which a run's report opens.

`situation` gathers the figures from a run, and `next_steps` turns them into words. Commands and settings stand between
backticks, as in Markdown.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from resight.evaluation.caveats import lacks_encounters, recapture_share, unmarked_sides
from resight.training.budget import Budget, Cut
from resight.training.cross_validation import CrossValidation
from resight.training.split import Split
from resight.training.thresholds import strictest

#: More steps than this would be a list to skim, and the notes below them give every warning anyway.
MAX_STEPS = 3
#: Below this average precision, about every other pair that the model puts first is wrong, so no threshold can help.
WEAK_AVERAGE_PRECISION = 0.5
#: A model that accepts less than this share of the true matches leaves most of the work to a person.
USEFUL_ACCEPTANCE = 0.5
#: A looser budget is worth its errors only if it accepts this much more of the true matches.
WORTHWHILE_GAIN = 0.1
#: What each budget limits, in words.
_ERRORS = {"false_match": "non-matching pairs were accepted", "missed_match": "true matches were rejected"}


@dataclass(frozen=True)
class Situation:
    """The figures of a run that decide what its user should do next."""

    average_precision: float
    accepted: float  # the share of true matches that were accepted automatically
    budget: Budget
    accepting: Cut  # the evidence for the threshold that accepts
    rejecting: Cut
    overspent: Mapping[str, float]  # each error rate that lies above its budget beyond chance, by the budget's name
    looser: Mapping[float, float]  # what `accepted` would be under each larger `budget.false_match`
    recaptures: float | None  # where encounters are lacking, the share of true matches known to span two
    divided: tuple[int, int] | None  # where sides seem unmarked, so many of so many often seen animals show it
    suspects: int  # labels that the model contradicts
    is_demo: bool = False  # the animals were drawn, so the model is of no use on real ones
    is_provisional: bool = False  # the animals come from the photos' own matches


def situation(
    split: Split, cv: CrossValidation, metrics: Mapping[str, float], tables: Mapping[str, pd.DataFrame], is_demo: bool
) -> Situation:
    """Gather the figures from a run's cross-validation, and from the `metrics` and `tables` of its report."""
    overspent = [name for name in _ERRORS if metrics[f"decisions/{name}_low"] > getattr(cv.budget, name)]
    looser = tables["budget"][tables["budget"]["false_match_budget"] > cv.budget.false_match]
    return Situation(
        average_precision=metrics["average_precision"],
        accepted=metrics["decisions/positives_accepted"],
        budget=cv.budget,
        accepting=strictest(cv.rule.accepting),
        rejecting=strictest(cv.rule.rejecting),
        overspent={name: metrics[f"decisions/{name}"] for name in overspent},
        looser=dict(zip(looser["false_match_budget"], looser["positives_accepted"], strict=True)),
        recaptures=recapture_share(cv) if lacks_encounters(cv) else None,
        divided=unmarked_sides(split.population, cv),
        suspects=len(tables.get("suspects", ())),
        is_demo=is_demo,
        is_provisional=split.population.provisional,
    )


def next_steps(run: Situation) -> list[str]:
    """Return two or three sentences, the most pressing first. Each has one thing to do, and the reason for it."""
    if run.is_provisional:
        return [
            "Sort the photos with `resight identify`, and answer its questions with `resight review`.",
            "Then train on the catalogue, whose answers turn this run's estimates into measurements.",
        ]
    obstacles = list(_obstacles(run))
    steps = [*obstacles, *_improvements(run)]
    if not obstacles:
        steps.insert(0, _how_to_use(run))
    if len(steps) == 1:
        if obstacles or run.is_demo:
            steps.append("Train again after each change, and compare the runs in `resight ui`.")
        else:
            steps.append("Before you rely on it at another site, run `resight evaluate` on named photos from there.")
    return steps[:MAX_STEPS]


def _obstacles(run: Situation) -> Iterator[str]:
    """The steps that should come before the model is used."""
    if _is_weak(run):
        yield (
            f"The average precision is only {run.average_precision:.2f}, so check with `resight check DATA --preview "
            "chips.png` that each box shows one animal with sharp markings."
        )
    if run.recaptures is not None:
        yield (
            f"Add an `encounter` or `time` column, because {run.recaptures:.0%} of the true matches are known to "
            "be recaptures, and near copies flatter the scores."
        )
    if run.divided:
        divided, often_seen = run.divided
        yield (
            f"Add a `viewpoint` column, because the photos of {divided} of {often_seen} often seen animals fall into "
            "groups that never match, as left and right flanks do."
        )
    if _lacks_pairs(run.accepting):
        yield _more_pairs(run.accepting, "accepted", "non-matching pairs", "false_match", run.budget.false_match)
    for name, rate in run.overspent.items():
        yield (
            f"Check the automatic decisions yourself until you have trained on more animals, because {rate:.1%} of "
            f"{_ERRORS[name]}, where the budget allows {getattr(run.budget, name):.1%}."
        )


def _improvements(run: Situation) -> Iterator[str]:
    """The steps that would get more out of a model that works. A weak one contradicts good labels too."""
    if _is_weak(run):
        return
    if run.suspects:
        labels = "the label" if run.suspects == 1 else f"the {run.suspects:,} labels"
        yield f"Look at {labels} that the model contradicts, in `tables/suspects.csv`, and correct any that is wrong."
    if _lacks_pairs(run.rejecting):
        yield _more_pairs(run.rejecting, "rejected", "recapture pairs", "missed_match", run.budget.missed_match)
    worthwhile = [budget for budget, accepted in run.looser.items() if accepted >= run.accepted + WORTHWHILE_GAIN]
    if worthwhile and run.accepting.score is not None:
        budget = min(worthwhile)
        yield (
            f"If you can afford more false matches, train with `budget.false_match={budget:g}`, which would accept "
            f"{run.looser[budget]:.0%} of the true matches."
        )


def _how_to_use(run: Situation) -> str:
    if run.is_demo:
        return (
            f"Train on your own photos with `resight train DATA`: this model accepts {run.accepted:.0%} of the true "
            "matches by itself, but it knows only drawn animals."
        )
    if run.accepted >= USEFUL_ACCEPTANCE:
        return (
            f"Use the model with `resight identify`: it accepts {run.accepted:.0%} of the true matches by itself, at "
            f"an average precision of {run.average_precision:.2f}."
        )
    return (
        "Use the model with `resight identify`, but plan time for `resight review`, because it accepts only "
        f"{run.accepted:.0%} of the true matches by itself."
    )


def _is_weak(run: Situation) -> bool:
    return run.average_precision < WEAK_AVERAGE_PRECISION


def _lacks_pairs(cut: Cut) -> bool:
    """Whether an automatic decision is off for want of pairs, and not because the user gave it a budget of 0."""
    return cut.score is None and cut.pairs_needed > 0


def _more_pairs(cut: Cut, action: str, pairs: str, name: str, budget: float) -> str:
    """The pairs that a budget needs are in inverse proportion to it, which gives the budget that these would allow."""
    remedy = "Add photos of named animals"
    affordable = _rounded_up(budget * cut.pairs_needed / cut.pairs) if cut.pairs else math.inf
    if budget < affordable < 0.5:  # a budget must stay below a half
        remedy += f", or try `budget.{name}={affordable:g}`"
    return (
        f"{remedy}: no pair is {action} automatically, because the budget needs about {cut.pairs_needed:,} {pairs} "
        f"and there are {cut.pairs:,}."
    )


def _rounded_up(value: float) -> float:
    """Return the next number above `value` that has one significant digit."""
    unit = 10.0 ** math.floor(math.log10(value))
    return (math.floor(value / unit + 1e-9) + 1) * unit
