"""How the learners compare and, with the thesis's features, a sweep's cost, planted label errors and its claims."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import NO_ANALYSES, SHARED, accuracy_of, print_table, resight, run_parts, score

TIGER = SHARED / "data" / "tiger" / "train.csv"
#: The ratio thresholds of Crall's thesis: both together, and each alone.
THESIS_RATIOS = ("[0.625,0.8]", "[0.625]", "[0.8]")
#: The number of features to which `experiment=prune` cuts a model.
PRUNED_DIMENSIONS = 25
#: The share of photos that get a wrong name: enough to count, and few enough that the model still learns.
MISNAMED_SHARE = 0.05
#: The settings that `learners` compares, by their titles.
LEARNERS = {
    "Forest": ["model=forest"],
    "Boosting": ["model=boosting"],
    "Forest, 12 Optuna trials": ["tuning=optuna", "tuning.n_trials=12"],
}


def logged_table(folder: Path, run_id: str, name: str) -> pd.DataFrame:
    """Return one of the tables of a run's report."""
    return pd.read_csv(next(folder.glob(f"mlruns/*/*/{run_id}/artifacts/tables/{name}.csv")))


def sweep(work: Path) -> None:
    """Print what a sweep of twelve runs costs against one run, each from an empty cache."""
    train = ["train", TIGER, "features=thesis"]
    with TemporaryDirectory() as folder:
        single = resight(*train, folder=Path(folder), cache=Path(folder, "cache"))
    with TemporaryDirectory() as cache:
        swept = resight(*train, "-m", "experiment=sweep", folder=work / "sweep", cache=Path(cache))
        distinct = {kind: len(list(Path(cache).rglob(f"*.{kind}"))) for kind in ("descriptions", "matches")}

    ratio = swept.wall_seconds / single.wall_seconds
    row = {
        "Runs": len(swept.result["candidates"]),
        "Time, in single runs": f"{ratio:.1f} ({swept.wall_seconds:.0f} s / {single.wall_seconds:.0f} s)",
    }
    for kind, count in distinct.items():
        computed = swept.result["metrics"][f"computed/{kind}"]
        row[f"{kind}: computed / distinct"] = f"{computed:.0f} / {count}"
    print_table([row])


def label_errors(work: Path) -> None:
    """Give some tiger photos another animal's name, and print how many of them the report suspects."""
    rng = np.random.default_rng(0)
    rows = pd.read_csv(TIGER)
    misnamed = rng.choice(len(rows), round(MISNAMED_SHARE * len(rows)), replace=False)
    names = rows["identity"].unique()
    rows.loc[misnamed, "identity"] = [rng.choice(names[names != name]) for name in rows["identity"][misnamed]]
    folder = work / "misnamed"
    folder.mkdir(parents=True, exist_ok=True)
    rows.assign(path=[TIGER.parent / path for path in rows["path"]]).to_csv(folder / "t.csv", index=False)

    run = resight("train", "t.csv", "features=thesis", "report.queries=0", folder=folder, cache=work / "cache")
    suspects = logged_table(folder, run.result["run_id"], "suspects")[: 2 * len(misnamed)]
    found = rows["image_id"][misnamed].isin(suspects["a"]).sum()
    print_table([{"Misnamed": len(misnamed), f"Photo `a` of the top {len(suspects)} suspects": found}])


def claims(work: Path) -> None:
    """Print the figures behind the thesis's claims: out of fold on each training set, with 64 trees."""
    rows: dict[str, dict[str, object]] = {}
    for name in ("tiger", "nyala"):
        for title, cell in claim_figures(name, work).items():
            rows.setdefault(title, {"Measure": title})[name] = cell
    print_table(list(rows.values()))


def claim_figures(name: str, work: Path) -> dict[str, str]:
    """Return one set's column of the table of claims, by row title."""
    folder = work / f"claims-{name}"
    cache = work / "cache"
    data = SHARED / "data" / name / "train.csv"
    train = ["train", data, "features=thesis", "model.n_estimators=64", "report.gallery=0"]
    run = resight(*train, "report.pruning_curve=true", folder=folder, cache=cache).result
    sweep_ratios = f"features.ratio_thresholds={','.join(THESIS_RATIOS)}"
    swept = resight(*train, "-m", sweep_ratios, "report.queries=0", folder=folder, cache=cache).result

    precision = {
        candidate["settings"].removeprefix("ratios="): f"{candidate['average_precision']:.3f}"
        for candidate in swept["candidates"]
    }
    by_ratios = " / ".join(precision.get(ratios, "fails") for ratios in THESIS_RATIOS)

    importances = logged_table(folder, run["run_id"], "importances")
    measurements = importances["feature"].str.extract(r"\((?:weighted_)?(\w+)")[0]
    importance = importances.groupby(measurements)["match_state"].sum()

    mcc = logged_table(folder, run["run_id"], "pruning").set_index("dimensions")["mcc"]
    pruned = min(mcc.index, key=lambda dimensions: abs(dimensions - PRUNED_DIMENSIONS))

    metrics = run["metrics"]
    ranked_auc = f"{metrics['ranked/auc']:.3f} / {metrics['ranked/lnbnn_auc']:.3f}"
    return {
        "Average precision: 0.625 and 0.8 / 0.625 / 0.8": by_ratios,
        "Average precision: 0.85 and 1.0, the default": f"{metrics['average_precision']:.3f}",
        "AUC on the ranked sample: classifier / LNBNN": ranked_auc,
        "Rank 1: re-ranked / LNBNN": f"{metrics['rank1/reranked']:.3f} / {metrics['rank1/lnbnn']:.3f}",
        "Most important measurement": f"{importance.idxmax()} ({importance.max():.0%})",
        f"MCC: {pruned} / {mcc.index[0]} dimensions": f"{mcc[pruned]:.3f} / {mcc.iloc[0]:.3f}",
    }


def learners(work: Path) -> None:
    """Print how the forest, boosting and an Optuna search do on two sets, and what each costs once features are cached.

    The search's average precision is its nested score, and its cost includes the features of other ratio thresholds.
    """
    cache = work / "cache"
    rows = []
    for name in ("nyala", "newt_body"):
        folder = work / f"learners-{name}"
        train = ["train", SHARED / "data" / name / "train.csv", "--name", name, "--no-promote", *NO_ANALYSES]
        resight(*train, "model.n_estimators=4", folder=folder, cache=cache)  # so that no learner pays for the features
        for title, settings in LEARNERS.items():
            run = resight(*train, *settings, folder=folder, cache=cache)
            model = folder / "model.resight"
            resight("export", "-o", model, "--model", f"{name}:{run.result['version']}", folder=folder, cache=cache)
            score(name, model, cache)
            rows.append(
                {
                    "Set": name,
                    "Learner": title,
                    "Cross-validated average precision": f"{run.result['metrics']['average_precision']:.3f}",
                    "Test AUC / recall at 1% false positives": accuracy_of(name, model.with_name(f"{name}.csv")),
                    "CPU seconds": f"{run.cpu_seconds:.0f}",
                }
            )
    print_table(rows)


if __name__ == "__main__":
    run_parts(__doc__, sweep, label_errors, claims, learners)
