"""Train on each real photo set and score its test pairs, beside IBEIS; then the parts of speed.py and scale.py."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import scale
import speed
from common import (
    SETS,
    SHARED,
    accuracy_of,
    model_file,
    print_table,
    require_photos,
    resight,
    score,
    search_task,
    top1,
    train,
)

import resight as library


def decision_rates(scores: pd.DataFrame, thresholds: dict[str, float | None]) -> dict[str, object]:
    """Return the cells of the table of decisions, from verdicts on labelled pairs and the model's thresholds."""
    is_positive = scores["label"] == "positive"
    accepted = scores["decision"] == "positive"
    rejected = scores["decision"].isin(["negative", "incomparable"])
    vetoed = scores["p_photobomb"] > (thresholds["veto"] or 1)
    return {
        "False matches": f"{accepted[~is_positive].mean():.2%}",
        "Missed matches": f"{rejected[is_positive].mean():.1%}",
        "Positives accepted": f"{accepted[is_positive].mean():.0%}",
        "Negatives rejected": f"{rejected[~is_positive].mean():.0%}",
        "Pairs decided": f"{(scores['decision'] != 'review').mean():.0%}",
        "Positives vetoed": f"{vetoed[is_positive].mean():.1%}",
        "Off": ", ".join(name for name, value in thresholds.items() if value is None) or "none",
    }


def verifier_top1(name: str, model: Path, cache: Path) -> float:
    """Return the share of a set's queries for which `resight search` puts the right animal first."""
    queries = search_task(name, model.parent)
    arguments = "queries.csv", "--in", "gallery.csv", "-o", "found.csv", "--top", 1, "--model", model
    resight("search", *arguments, folder=model.parent, cache=cache)
    return top1(queries, model.parent)


def accuracy(names: list[str], work: Path, features: str) -> None:
    """Train on each set. Print its accuracy on the test pairs beside that of IBEIS, and then its decisions."""
    cache = work / "cache"
    accuracy_rows = []
    decision_rows = []
    for name in names:
        training = train(name, work, features)
        model = model_file(name, work, features)
        card = library.load(model).card
        output = score(name, model, cache).result["output"]
        ibeis_scores = next((SHARED / "peer" / "scores").glob(f"{name}_[sr][to]*.csv"))
        accuracy_rows.append(
            {
                "Set": name,
                "resight": accuracy_of(name, output),
                "IBEIS": accuracy_of(name, ibeis_scores),
                "Top-1": f"{verifier_top1(name, model, cache):.3f}" if features == "full" else "",
                "Pose, keypoints": "{pose}, {orientation}".format(**card["features"]["extractor"]),
                "Training": f"{training.wall_seconds:.0f} s, {training.peak_gib:.1f} GiB",
            }
        )
        labelled = pd.read_csv(SHARED / "data" / name / "test_pairs.csv").merge(pd.read_csv(output))
        decision_rows.append({"Set": name, **decision_rates(labelled, card["thresholds"])})
        print(accuracy_rows[-1], decision_rows[-1], file=sys.stderr)  # progress, since a set takes minutes
    print_table(accuracy_rows)
    print_table(decision_rows)


def main() -> None:
    """Run the parts that the command line names."""
    parts = {
        "accuracy": lambda work: accuracy(args.sets, work, args.features),
        "cascade": lambda work: speed.cascade(args.sets, work),
        "all_pairs": speed.all_pairs,
        "fast": lambda work: speed.fast(args.sets),
        "cores": speed.cores,
        "catalogues": scale.catalogues,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help="default: all")
    parser.add_argument("--only", choices=parts, action="append", help="repeat it to choose some parts (default: all)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and keep the stores and the cache")
    parser.add_argument("--features", choices=("thesis", "full", "deep"), default="full", help="for accuracy")
    args = parser.parse_args()
    if args.only != ["catalogues"]:
        require_photos()
    with TemporaryDirectory() as temporary:
        for part in args.only or parts:
            parts[part]((args.keep or Path(temporary)).resolve())


if __name__ == "__main__":
    main()
