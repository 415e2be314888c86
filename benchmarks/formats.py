"""How long it takes to read long tables, and how the zebra model scores another survey's photos in each format."""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
from common import SHARED, print_table, resight, run_parts, trained
from PIL import Image
from sklearn.metrics import average_precision_score, roc_auc_score

from resight import read_annotations

#: Two lengths of table, a factor of ten apart, which show whether the cost grows faster than the table.
SHORT_TABLE_ROWS = 10_000
LONG_TABLE_ROWS = 100_000
PHOTOS_PER_FOLDER = 1000
PHOTOS_PER_ANIMAL = 5

GZGC = SHARED / "formats" / "gzgc_sample"


def rows(work: Path) -> None:
    """Time `check` from an empty cache, on tables in which each row has a small photo of its own."""
    work.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(dir=work))
    table = write_small_photos(folder, LONG_TABLE_ROWS)

    short = time_check(table[:SHORT_TABLE_ROWS], folder)
    long = time_check(table, folder)

    ratios = {name: f"× {long[name] / short[name]:.1f}" for name in short}
    print_table([rounded(short), rounded(long), ratios])


def gzgc(work: Path) -> None:
    """Score all 171 pairs of 19 photos of the Great Zebra and Giraffe Count, as read from each format."""
    model = trained("zebra", work)
    print_table(
        [
            score_sample("COCO", GZGC / "instances.json", model, work),
            score_sample("CSV", GZGC / "metadata.csv", model, work),
            score_sample("CSV, without the boxes", GZGC / "metadata.csv", model, work, "--column", "bbox="),
        ]
    )


def write_small_photos(folder: Path, count: int) -> pd.DataFrame:
    """Write photos of random pixels, and return a table of them under headers such as people type."""
    rng = np.random.default_rng(0)
    files = [f"{number // PHOTOS_PER_FOLDER}/{number % PHOTOS_PER_FOLDER}.jpg" for number in range(count)]
    for file in files:
        path = folder / file
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8)).save(path)
    animals = np.arange(count) // PHOTOS_PER_ANIMAL
    times = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 10**8, count), "s")
    table = pd.DataFrame({"File": files, "Individual": animals, "Side": "Left", "Date": times})
    return table.assign(Lat=-1.5, Lon=36.5, x=1, y=2, w=20, h=9)


def time_check(table: pd.DataFrame, folder: Path) -> dict[str, float]:
    """Save the table as a European spreadsheet would, and return what it costs to `check` it."""
    table.to_csv(folder / "table.csv", sep=";", decimal=",", date_format="%d/%m/%Y %H:%M", index=False)
    run = resight("check", "table.csv", folder=folder, cache=folder / f"cache-{len(table)}")
    return {"Rows": len(table), "CPU s": run.cpu_seconds, "Wall s": run.wall_seconds, "GiB": run.peak_gib}


def rounded(figures: dict[str, float]) -> dict[str, object]:
    """Return the figures to one decimal place."""
    return {name: round(value, 1) for name, value in figures.items()}


def score_sample(title: str, data: Path, model: Path, work: Path, *flags: str) -> dict[str, object]:
    """Score every pair of `data`, and return a row of figures on how well the same animals are told from others."""
    resight("score", data, "-o", "gzgc.csv", "--model", model, *flags, folder=work, cache=work / "cache")
    scores = pd.read_csv(work / "gzgc.csv", dtype={"a": str, "b": str})
    identities = read_annotations(data).set_index("image_id")["identity"]
    is_same = scores["a"].map(identities) == scores["b"].map(identities)
    probabilities = scores["p_positive"]
    is_likely = probabilities > 0.5
    return {
        "Form": title,
        "AUC": f"{roc_auc_score(is_same, probabilities):.3f}",
        "Average precision": f"{average_precision_score(is_same, probabilities):.3f}",
        "Same, above 0.5": f"{is_likely[is_same].sum()} of {is_same.sum()}",
        "Different, above 0.5": f"{is_likely[~is_same].sum()} of {(~is_same).sum()}",
    }


if __name__ == "__main__":
    run_parts(__doc__, rows, gzgc)
