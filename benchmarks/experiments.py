"""With the thesis's features: what a sweep costs, whether planted label errors are found, and the thesis's claims."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import SHARED, print_table, resight, run_parts

TIGER = SHARED / "data" / "tiger" / "train.csv"
THESIS_RATIOS = ("[0.625,0.8]", "[0.625]", "[0.8]")


def table(folder: Path, run_id: str, name: str) -> pd.DataFrame:
    return pd.read_csv(next(folder.glob(f"mlruns/*/*/{run_id}/artifacts/tables/{name}.csv")))


def sweep(work: Path) -> None:
    """Twelve runs against one, each from an empty cache."""
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        one = resight("train", TIGER, "features=thesis", folder=Path(first), cache=Path(first, "cache"))
        many = resight(
            "train", TIGER, "features=thesis", "-m", "experiment=sweep", folder=work / "sweep", cache=Path(second)
        )
        distinct = {kind: len(list(Path(second).rglob(f"*.{kind}"))) for kind in ("descriptions", "matches")}
    counts = {
        f"{kind}: computed / distinct": f"{many.result['metrics'][f'computed/{kind}']:.0f} / {count}"
        for kind, count in distinct.items()
    }
    ratio = f"{many.wall_seconds / one.wall_seconds:.1f} ({many.wall_seconds:.0f} s / {one.wall_seconds:.0f} s)"
    print_table([{"Runs": len(many.result["candidates"]), "Time, in single runs": ratio, **counts}])


def label_errors(work: Path) -> None:
    """Give 5% of the tiger photos another animal's name."""
    rows, rng = pd.read_csv(TIGER), np.random.default_rng(0)
    wrong = rng.choice(len(rows), round(0.05 * len(rows)), replace=False)
    names = rows["identity"].unique()
    rows.loc[wrong, "identity"] = [rng.choice(names[names != name]) for name in rows["identity"][wrong]]
    (work / "misnamed").mkdir(parents=True, exist_ok=True)
    rows.assign(path=[TIGER.parent / path for path in rows["path"]]).to_csv(work / "misnamed" / "t.csv", index=False)
    run = resight(
        "train", "t.csv", "features=thesis", "report.queries=0", folder=work / "misnamed", cache=work / "cache"
    )
    top = table(work / "misnamed", run.result["run_id"], "suspects")[: 2 * len(wrong)]
    print_table(
        [
            {
                "Misnamed": len(wrong),
                f"Photo `a` of the top {len(top)} suspects": rows["image_id"][wrong].isin(top["a"]).sum(),
            }
        ]
    )


def claims(work: Path) -> None:
    """Out of fold on each training set, with 64 trees."""
    found: dict[str, dict[str, object]] = {}
    for name in ("tiger", "nyala"):
        folder, arguments = (
            work / f"claims-{name}",
            [
                "train",
                SHARED / "data" / name / "train.csv",
                "features=thesis",
                "model.n_estimators=64",
                "report.gallery=0",
            ],
        )
        run = resight(*arguments, "report.pruning_curve=true", folder=folder, cache=work / "cache").result
        ratios = resight(
            *arguments,
            "-m",
            f"features.ratio_thresholds={','.join(THESIS_RATIOS)}",
            "report.queries=0",
            folder=folder,
            cache=work / "cache",
        ).result
        m, pruning = run["metrics"], table(folder, run["run_id"], "pruning").set_index("dimensions")["mcc"]
        importances = table(folder, run["run_id"], "importances")
        kinds = importances["feature"].str.extract(r"\((?:weighted_)?(\w+)")[0]
        shares = importances.groupby(kinds)["match_state"].sum()
        near = min(pruning.index, key=lambda count: abs(count - 25))
        precision = {
            each["settings"].removeprefix("ratios="): f"{each['average_precision']:.3f}"
            for each in ratios["candidates"]
        }
        cells = {
            "Average precision: 0.625 and 0.8 / 0.625 / 0.8": " / ".join(
                precision.get(each, "fails") for each in THESIS_RATIOS
            ),
            "Average precision: 0.85 and 1.0, the default": f"{m['average_precision']:.3f}",
            "AUC on the ranked sample: classifier / LNBNN": f"{m['ranked/auc']:.3f} / {m['ranked/lnbnn_auc']:.3f}",
            "Rank 1: re-ranked / LNBNN": f"{m['rank1/reranked']:.3f} / {m['rank1/lnbnn']:.3f}",
            "Most important measurement": f"{shares.idxmax()} ({shares.max():.0%})",
            f"MCC: {near} / {pruning.index[0]} dimensions": f"{pruning[near]:.3f} / {pruning.iloc[0]:.3f}",
        }
        for title, cell in cells.items():
            found.setdefault(title, {"Measure": title})[name] = cell
    print_table(list(found.values()))


if __name__ == "__main__":
    run_parts(__doc__, sweep, label_errors, claims)
