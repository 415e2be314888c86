"""Training with no labels, and with labels on few animals. Both are scored on the test pairs."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import NO_ANALYSES, SETS, SHARED, TRAINED_ON, accuracy_of, print_table, resight, run_parts, score
from real_photos import decision_rates

import resight as library

LABEL_COLUMNS = ["identity", "encounter", "viewpoint"]
FEW_ANIMALS = 15
DRAWS = 10


def training_rows(name: str) -> pd.DataFrame:
    """Return a set's training table, with absolute paths."""
    rows = pd.read_csv(SHARED / "data" / name / "train.csv", dtype=str)
    return rows.assign(path=[SHARED / "data" / name / path for path in rows["path"]])


def trained_on(rows: pd.DataFrame, folder: Path, cache: Path) -> Path:
    """Return the file of a model of these rows, which is trained in `folder` if it is not there yet."""
    model = folder / "model.resight"
    if not model.exists():
        folder.mkdir(parents=True, exist_ok=True)
        rows.to_csv(folder / "train.csv", index=False)
        training = resight("train", "train.csv", "--name", "study", *NO_ANALYSES, folder=folder, cache=cache)
        resight("export", "-o", model, "--model", f"study:{training.result['version']}", folder=folder, cache=cache)
        print(f"{folder.name}: trained in {training.cpu_seconds:.0f} CPU seconds", file=sys.stderr)
    return model


def result_on(name: str, model: Path, cache: Path) -> dict[str, object]:
    """Return the cells that describe a model on a set's test pairs."""
    card = library.load(model).card
    output = score(name, model, cache).result["output"]
    labelled = pd.read_csv(SHARED / "data" / name / "test_pairs.csv").merge(pd.read_csv(output))
    rates = decision_rates(labelled, card["thresholds"])
    cells = {
        "Animals": f"{card['metrics']['data/animals']:.0f}",
        "AUC / recall": accuracy_of(name, output),
        "Positives accepted": rates["Positives accepted"],
        "False matches": rates["False matches"],
        "Budget rests on": card["budget_rests_on"],
    }
    print(name, cells, file=sys.stderr)  # progress, since each takes minutes
    return cells


def unlabelled(work: Path) -> None:
    """Each set's training photos, without their identities, encounters and viewpoints."""
    table = []
    for name in SETS:
        source = TRAINED_ON.get(name, name)
        rows = training_rows(source).drop(columns=LABEL_COLUMNS, errors="ignore")
        model = trained_on(rows, work / "unlabelled" / source, work / "cache")
        table.append({"Set": name, **result_on(name, model, work / "cache")})
    print_table(table)


def few_animals(work: Path) -> None:
    """Random draws of a few of newt_belly's training animals, with their labels."""
    rows = training_rows("newt_belly")
    table = []
    for draw in range(DRAWS):
        drawn = np.random.default_rng(draw).choice(sorted(set(rows["identity"])), FEW_ANIMALS, replace=False)
        model = trained_on(rows[rows["identity"].isin(drawn)], work / "few" / str(draw), work / "cache")
        table.append({"Draw": draw, **result_on("newt_belly", model, work / "cache")})
    print_table(table)


if __name__ == "__main__":
    run_parts(__doc__, unlabelled, few_animals)
