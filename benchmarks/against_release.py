"""Today's code beside release b1d552b, which is taken from git: the cost of training, and of scoring with its models.

The two take turns on each data set, each from an empty cache, so that they meet the same machine. Both compile their
inner loops beforehand, since that happens only once for an installation.
"""

from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import pandas as pd
from common import ROOT, SHARED, Measured, print_table, release_checkout, resight, run_parts, scores_on_test_pairs

SETS = ("tiger", "nyala", "newt_body")
PROBABILITIES = ["p_positive", "p_negative", "p_incomparable", "p_photobomb"]
#: A run that is small, but reaches every compiled function.
WARM_UP = ["data.herd.animals=9", "data.herd.encounters=3", "features.keypoints=200", "features.chip_size=200"]


def checkouts(work: Path) -> dict[str, Path]:
    """Return the folders of the two versions of the code, by name."""
    return {"release": release_checkout(work), "today": ROOT}


def from_empty_cache(*arguments: object, folder: Path, checkout: Path) -> Measured:
    """Run a command of that checkout with a cache of its own, and return its result and cost."""
    with TemporaryDirectory() as cache:
        return resight(*arguments, folder=folder, cache=Path(cache), checkout=checkout)


def score_test_pairs(name: str, model: Path, checkout: Path, output: Path) -> Measured:
    """Score a set's test pairs into `output`, and return the run."""
    data = SHARED / "data" / name
    arguments = ["score", data / "test.csv", data / "test_pairs.csv", "--model", model, "-o", output]
    return from_empty_cache(*arguments, folder=output.parent, checkout=checkout)


def training(work: Path) -> None:
    """Train on each set with the default settings. Print the CPU time, and the accuracy on the test pairs."""
    versions = checkouts(work)
    for version, checkout in versions.items():
        from_empty_cache("train", *WARM_UP, folder=work / version / "warm-up", checkout=checkout)

    results = []
    for name in SETS:
        for version, checkout in versions.items():
            folder = work / version / name
            run = from_empty_cache("train", SHARED / "data" / name / "train.csv", folder=folder, checkout=checkout)
            from_empty_cache("export", "-o", "model.resight", folder=folder, checkout=checkout)
            score_test_pairs(name, folder / "model.resight", ROOT, folder / "scores.csv")
            auc, recall = scores_on_test_pairs(name, folder / "scores.csv")
            results.append({"set": name, "version": version, "cpu": run.cpu_seconds, "auc": auc, "recall": recall})
    table = pd.DataFrame(results)
    print_table([training_row(name, table[table["set"] == name]) for name in SETS] + [training_row("All", table)])


def training_row(title: str, results: pd.DataFrame) -> dict[str, object]:
    """Return a row of the table, with the total CPU time and the mean accuracy of those results."""
    release, today = (results[results["version"] == version] for version in ("release", "today"))
    return {
        "Data set": title,
        "Release, CPU s": round(release["cpu"].sum()),
        "Today, CPU s": round(today["cpu"].sum()),
        "Today / release": f"{today['cpu'].sum() / release['cpu'].sum():.2f}",
        "Release, AUC / recall": f"{mean(release['auc']):.4f} / {mean(release['recall']):.3f}",
        "Today, AUC / recall": f"{mean(today['auc']):.4f} / {mean(today['recall']):.3f}",
    }


def scoring(work: Path) -> None:
    """Score the test pairs with the release's models from `training`. Print the CPU time and the changes."""
    rows = []
    for name in SETS:
        model = work / "release" / name / "model.resight"
        seconds = {}
        verdicts = {}
        for version, checkout in checkouts(work).items():
            output = model.with_name(f"scored by {version}.csv")
            seconds[version] = score_test_pairs(name, model, checkout, output).cpu_seconds
            verdicts[version] = pd.read_csv(output)
        gaps = (verdicts["today"][PROBABILITIES] - verdicts["release"][PROBABILITIES]).abs()
        rows.append(
            {
                "Data set": name,
                "Release, CPU s": round(seconds["release"]),
                "Today, CPU s": round(seconds["today"]),
                "Today / release": f"{seconds['today'] / seconds['release']:.2f}",
                "Largest change of a probability": f"{gaps.max(axis=None):.1g}",
                "Decisions changed": (verdicts["today"]["decision"] != verdicts["release"]["decision"]).sum(),
            }
        )
    print_table(rows)


if __name__ == "__main__":
    run_parts(__doc__, training, scoring)
