"""Reading long tables, and the zebra model on another survey's photos in three forms."""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
from common import SHARED, print_table, resight, run_parts, trained
from PIL import Image
from sklearn.metrics import average_precision_score, roc_auc_score

import resight as library

ROWS = (10_000, 100_000)


def rows(work: Path) -> None:
    """`check` from an empty cache, on tables in which each row has a small photo of its own."""
    work.mkdir(parents=True, exist_ok=True)
    folder, rng, found = Path(mkdtemp(dir=work)), np.random.default_rng(0), []
    table = pd.DataFrame({"File": [f"{k // 1000}/{k % 1000}.jpg" for k in range(max(ROWS))]})
    for path in map(folder.joinpath, table["File"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8)).save(path)
    times = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 10**8, len(table)), "s")
    table = table.assign(Individual=table.index // 5, Side="Left", Date=times, Lat=-1.5, Lon=36.5, x=1, y=2, w=20, h=9)
    for count in ROWS:
        table[:count].to_csv(folder / "t.csv", sep=";", decimal=",", date_format="%d/%m/%Y %H:%M", index=False)
        run = resight("check", "t.csv", folder=folder, cache=folder / f"cache-{count}")
        found.append({"Rows": count, "CPU s": run.cpu_seconds, "Wall s": run.wall_seconds, "GiB": run.peak_gib})
    shown = [{name: round(value, 1) for name, value in each.items()} for each in found]
    print_table([*shown, {name: f"× {found[1][name] / found[0][name]:.1f}" for name in found[0]}])


def gzgc(work: Path) -> None:
    """All 171 pairs of 19 photos of the Great Zebra and Giraffe Count."""
    sample, model, found = SHARED / "formats" / "gzgc_sample", trained("zebra", work), []
    for title, file, flags in (
        ("COCO", "instances.json", []),
        ("CSV", "metadata.csv", []),
        ("CSV, without the boxes", "metadata.csv", ["--column", "bbox="]),
    ):
        resight("score", sample / file, "-o", "gzgc.csv", "--model", model, *flags, folder=work, cache=work / "cache")
        scores = pd.read_csv(work / "gzgc.csv", dtype={"a": str, "b": str})
        names = library.read_annotations(sample / file).set_index("image_id")["identity"]
        same, p = scores["a"].map(names) == scores["b"].map(names), scores["p_positive"]
        found.append(
            {
                "Form": title,
                "AUC": f"{roc_auc_score(same, p):.3f}",
                "Average precision": f"{average_precision_score(same, p):.3f}",
                "Same, above 0.5": f"{(p[same] > 0.5).sum()} of {same.sum()}",
                "Different, above 0.5": f"{(p[~same] > 0.5).sum()} of {(~same).sum()}",
            }
        )
    print_table(found)


if __name__ == "__main__":
    run_parts(__doc__, rows, gzgc)
