"""The guard against other species: what each set's model decides about the others, and what guards cost on its own."""

from itertools import compress
from pathlib import Path

import pandas as pd
from common import SHARED, print_table, run_parts, trained

from resight.features.pairs import Pair
from resight.model.guards.reasons import SHARED_SCENERY, UNFAMILIAR
from resight.model.guards.species import are_unfamiliar
from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.vision.reading import read_dataset

#: The species in each set that has a model.
SPECIES = {"zebra": "zebra", "tiger": "tiger", "nyala": "nyala", "newt_belly": "newt", "newt_body": "newt"}


def verifier_of(name: str, work: Path) -> Verifier:
    """Return the verifier of a set."""
    return Verifier.load(trained(name, work), Cache(work / "cache"))


def labelled_test_pairs(name: str) -> tuple[list[Pair], pd.Series]:
    """Return a set's test pairs, and their labels."""
    annotations = read_dataset(SHARED / "data" / name / "test.csv").annotations
    table = pd.read_csv(SHARED / "data" / name / "test_pairs.csv", dtype=str)
    return [(annotations[a], annotations[b]) for a, b in zip(table["a"], table["b"], strict=True)], table["label"]


def others(work: Path) -> None:
    """Print the share of another species' negatives that each model accepts, and of all its pairs that it decides."""
    test_sets = {name: labelled_test_pairs(name) for name in SPECIES}
    rows = []
    for name in SPECIES:
        verifier = verifier_of(name, work)
        cells = {
            other: "" if SPECIES[other] == SPECIES[name] else decided_shares(verifier, *test_sets[other])
            for other in SPECIES
        }
        rows.append({"Model": name, **cells})
    print_table(rows)


def decided_shares(verifier: Verifier, pairs: list[Pair], labels: pd.Series) -> str:
    """Return a cell of the table of `others`. An unfamiliar pair goes to review, so only the rest need features."""
    model = verifier.model
    familiar = ~are_unfamiliar(pairs, model.familiarity, model.features.extractor, verifier.cache)
    decisions = pd.Series("review", labels.index)
    decisions[familiar] = verifier.verify_pairs(list(compress(pairs, familiar)))["decision"].to_numpy()
    return f"{(decisions[labels == 'negative'] == 'positive').mean():.2%} / {(decisions != 'review').mean():.1%}"


def own(work: Path) -> None:
    """Print how many of the matches that each model's thresholds accept on its own test pairs a guard takes back."""
    rows = []
    for name in SPECIES:
        verifier = verifier_of(name, work)
        pairs, labels = labelled_test_pairs(name)
        matches = verifier.verify_pairs(list(compress(pairs, labels == "positive")))
        thresholds = verifier.model.thresholds
        accepted = thresholds.accepts(matches["p_positive"]) & ~thresholds.vetoes(matches["p_photobomb"])
        reasons = matches.loc[accepted, "reason"]
        taken_back = matches.loc[accepted, "decision"] != "positive"
        rows.append(
            {
                "Data set": name,
                "Matches that pass the thresholds": accepted.sum(),
                "Taken back as unfamiliar": (reasons == UNFAMILIAR).sum(),
                "As scenery": (reasons == SHARED_SCENERY).sum(),
                "Share": f"{taken_back.mean():.1%}" if accepted.any() else "",
            }
        )
    print_table(rows)


if __name__ == "__main__":
    run_parts(__doc__, others, own)
