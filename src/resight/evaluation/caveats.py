"""What a user should know before trusting a run, in plain sentences."""

import numpy as np
import pandas as pd

from resight.runtime.union_find import connected_components
from resight.training.cross_validation import CrossValidation
from resight.training.labels import Population
from resight.training.split import Split
from resight.training.thresholds import strictest

DIVIDED = 0.25  # the share of animals from which that is worth saying


def caveats(split: Split, trial: CrossValidation) -> list[str]:
    table, rules, notes = trial.table, trial.rule, []
    positives = table[table["evaluation"] & (table["label"] == "positive")]
    if split.population.left_out:
        notes.append(
            f"{split.population.left_out} annotations have no identity and no labelled pair, and were not used."
        )
    if len(set(split.population.animal[split.population.named])) < 2:
        notes.append(
            "No two animals are named or marked new, so the budget rests on the reviewed pairs alone. "
            "Those are not a fair sample of all pairs."
        )
    if split.straddling:
        notes.append(f"{split.straddling} explicit pairs join animals of different folds, and were not used.")
    if positives["recapture"].mean() < 0.5:
        notes.append(
            "Most photos have no encounter or time, so near copies cannot be told from recaptures. "
            "Scores will be lower in the field, and a budget set on near copies fails there. "
            "Add an 'encounter' or 'time' column."
        )
    real = table[(table["made"] == "") & (table["label"] == "positive")]
    divided, judged = divided_animals(split.population, real.join(trial.verdicts["p_positive"]))
    if divided >= max(DIVIDED * judged, 3):
        notes.append(
            f"Viewpoints are missing, and the photos of {divided} of {judged} often seen animals fall into groups that "
            "never match, as left and right flanks do. If so, add a 'viewpoint' column: until then, such pairs count "
            "as matches that were missed."
        )
    for cut, action, kind in (
        (strictest(rules.accepting), "accepted", "non-matching pairs"),
        (strictest(rules.rejecting), "rejected", "recapture pairs"),
    ):
        if cut.score is None:
            why = (
                f"needs about {cut.pairs_needed:,} {kind}, and there are {cut.pairs:,}" if cut.pairs_needed else "is 0"
            )
            notes.append(f"No pair is {action} automatically: its budget {why}.")
    for kind in sorted(set(table["made"]) - {""}):
        notes.append(f"There are too few {kind} labels, so that class was learned from examples made from your photos.")
    return notes


def divided_animals(population: Population, positives: pd.DataFrame) -> tuple[int, int]:
    """How many animals have two groups of photos that each match only within; and how many have photos enough to."""
    unknown, pairs = population.view < 0, np.array([pd.Index(population.ids).get_indexer(positives[k]) for k in "ab"]).T
    matched = unknown[pairs].all(axis=1) & (positives["p_positive"] > 0.5).to_numpy()
    group = connected_components(len(unknown), list(pairs[matched]))
    tried = pairs[(np.bincount(group)[group[pairs]] > 1).all(axis=1) & (np.ptp(group[pairs], axis=1) > 0)]
    return len(set(population.animal[tried[:, 0]])), int((np.bincount(population.animal[unknown]) >= 4).sum())
