"""What a user should know before trusting a run, in plain sentences for its report and its model card."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from resight.runtime.union_find import connected_components
from resight.training.budget import Cut
from resight.training.cross_validation import CrossValidation
from resight.training.labels import Population
from resight.training.pair_table import SYNTHETIC, is_real
from resight.training.split import Split
from resight.training.thresholds import strictest

#: An animal needs two photos of each side before its photos can fall into two groups.
OFTEN_SEEN_PHOTOS = 4
#: A few divided animals may be bad photos. From this fraction of them, and this many, unmarked sides are likelier.
DIVIDED_FRACTION = 0.25
MIN_DIVIDED = 3


def caveats(split: Split, cv: CrossValidation) -> list[str]:
    """The sentences that apply to this run."""
    if split.population.provisional:
        notes = list(_about_provisional_animals(split.population, cv))
    else:
        notes = [*_about_labels(split), *_about_metadata(split.population, cv), *_about_decoys(cv)]
        notes += _why_off(strictest(cv.rule.accepting), "accepted", "non-matching pairs")
        notes += _why_off(strictest(cv.rule.rejecting), "rejected", "recapture pairs")
    for kind in sorted(set(cv.table[SYNTHETIC]) - {""}):
        notes.append(f"There are too few {kind} labels, so that class was learned from examples made from your photos.")
    return notes


def recapture_share(cv: CrossValidation) -> float:
    """The share of the positive evaluation pairs whose photos are known to come from different encounters."""
    return float(cv.table.loc[(cv.table["label"] == "positive") & cv.table["evaluation"], "recapture"].mean())


def lacks_encounters(cv: CrossValidation) -> bool:
    """Whether most true matches may be near copies, for all that the table says."""
    return recapture_share(cv) < 0.5


def unmarked_sides(population: Population, cv: CrossValidation) -> tuple[int, int] | None:
    """The counts of `divided_animals`, if they suggest left and right sides that the table does not mark."""
    positives = cv.table[(cv.table["label"] == "positive") & is_real(cv.table)]
    divided, often_seen = divided_animals(population, positives.join(cv.verdicts["p_positive"]))
    return (divided, often_seen) if divided >= max(DIVIDED_FRACTION * often_seen, MIN_DIVIDED) else None


def divided_animals(population: Population, positives: pd.DataFrame) -> tuple[int, int]:
    """How many animals have two groups of photos that match only within themselves, and how many are often seen.

    Only photos with no viewpoint count. `positives` has the pairs `a` and `b` of one animal, and their `p_positive`.
    """
    no_viewpoint = population.viewpoint < 0
    pairs = np.column_stack([population.positions(positives["a"]), population.positions(positives["b"])])
    matching = no_viewpoint[pairs].all(axis=1) & (positives["p_positive"] > 0.5).to_numpy()
    group = connected_components(len(no_viewpoint), pairs[matching])
    both_in_groups = (np.bincount(group)[group[pairs]] > 1).all(axis=1)
    across_groups = pairs[both_in_groups & (group[pairs[:, 0]] != group[pairs[:, 1]])]
    often_seen = np.bincount(population.animal[no_viewpoint]) >= OFTEN_SEEN_PHOTOS
    return len(set(population.animal[across_groups[:, 0]])), int(often_seen.sum())


def _about_provisional_animals(population: Population, cv: CrossValidation) -> Iterator[str]:
    yield (
        f"There are too few labels, so the {len(population.ids):,} annotations were sorted into "
        f"{population.animal_count:,} provisional animals by their own matches. That is no count. Every score of this "
        "run is an estimate, and too high, since the matches that are hard to see are not among them."
    )
    if population.left_out:
        yield f"{population.left_out:,} more annotations without labels were left out at random, to save time."
    if cv.rule.thresholds.accept is None:
        yield "No pair is accepted automatically: there is no estimate from decoys for this budget and so few animals."
    else:
        yield "The budget of false matches is an estimate from decoys, and is not proven on labels."
    yield "No pair is rejected automatically, since only labels can show how many matches that would miss."


def _about_decoys(cv: CrossValidation) -> Iterator[str]:
    if cv.decoys:
        yield (
            "The labels are too few to prove the budget of false matches, so it is an estimate from decoys. "
            "To leave every match to a person instead, train with budget.decoys=false."
        )


def _about_labels(split: Split) -> Iterator[str]:
    population = split.population
    if population.left_out:
        yield f"{population.left_out} annotations have no identity and no labelled pair, and were not used."
    if len(set(population.animal[population.named])) < 2:
        yield (
            "No two animals are named or marked new, so the budget rests on the reviewed pairs alone. "
            "Those are not a fair sample of all pairs."
        )
    if split.straddling:
        yield f"{split.straddling} explicit pairs join animals of different folds, and were not used."


def _about_metadata(population: Population, cv: CrossValidation) -> Iterator[str]:
    if lacks_encounters(cv):
        yield (
            "Most photos have no encounter or time, so near copies cannot be told from recaptures. "
            "Scores will be lower in the field, and a budget set on near copies fails there. "
            "Add an 'encounter' or 'time' column."
        )
    if sides := unmarked_sides(population, cv):
        divided, often_seen = sides
        yield (
            f"Viewpoints are missing, and the photos of {divided} of {often_seen} often seen animals fall into groups "
            "that never match, as left and right flanks do. If so, add a 'viewpoint' column: until then, such pairs "
            "count as matches that were missed."
        )


def _why_off(cut: Cut, action: str, pairs: str) -> Iterator[str]:
    """A sentence, if the cut turns its automatic decision off."""
    if cut.score is not None:
        return
    why = f"needs about {cut.pairs_needed:,} {pairs}, and there are {cut.pairs:,}" if cut.pairs_needed else "is 0"
    yield f"No pair is {action} automatically: its budget {why}."
