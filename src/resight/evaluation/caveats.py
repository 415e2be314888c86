"""What a user should know before trusting a run, in plain sentences."""

from resight.learning.split import Split
from resight.learning.trial import Trial


def caveats(split: Split, trial: Trial) -> list[str]:
    table, rules, notes = trial.table, trial.rules(), []
    positives = table[table["evaluation"] & (table["label"] == "positive")]
    if split.population.left_out:
        notes.append(
            f"{split.population.left_out} annotations have no identity and no labelled pair, and were not used."
        )
    if split.straddling:
        notes.append(f"{split.straddling} explicit pairs join animals of different folds, and were not used.")
    if positives["recapture"].mean() < 0.5:
        notes.append(
            "Most photos have no encounter or time, so near copies cannot be told from recaptures. "
            "Scores will be lower in the field, and a budget set on near copies fails there. "
            "Add an 'encounter' or 'time' column."
        )
    for cut, action, kind in (
        (rules.accepting, "accepted", "non-matching pairs"),
        (rules.rejecting, "rejected", "recapture pairs"),
    ):
        if cut.score is None:
            why = (
                f"needs about {cut.pairs_needed:,} {kind}, and there are {cut.pairs:,}" if cut.pairs_needed else "is 0"
            )
            notes.append(f"No pair is {action} automatically: its budget {why}.")
    for kind in sorted(set(table["made"]) - {""}):
        notes.append(f"There are too few {kind} labels, so that class was learned from examples made from your photos.")
    return notes
