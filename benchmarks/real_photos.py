"""Train on each real photo set and score its test pairs, beside IBEIS: accuracy, decisions, CPU time and memory."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from common import (
    ROOT,
    SETS,
    SHARED,
    judge,
    model_file,
    print_table,
    python_json,
    require_photos,
    resight,
    score,
    train,
)

import resight as library

TIMED = ("zebra", "tiger", "nyala")


def peer_seconds(name: str, pairs: pd.DataFrame) -> float:
    """IBEIS's CPU time for these pairs, from its time per photo and per pair on a sample."""
    python = ROOT / "build" / "peer" / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, python.parents[1]], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, "-r", SHARED / "peer" / "requirements.txt"], check=True)
    each = python_json(python, SHARED / "peer" / "ibeis_pairs.py", SHARED / "data" / name)
    return (len({*pairs["a"], *pairs["b"]}) * each["cpu_ms_per_photo"] + len(pairs) * each["cpu_ms_per_pair"]) / 1000


def decisions(scores: pd.DataFrame, thresholds: dict[str, float | None]) -> dict[str, object]:
    positive, other = scores[scores["label"] == "positive"], scores[scores["label"] != "positive"]
    return {
        "False matches": f"{(other['decision'] == 'positive').mean():.2%}",
        "Missed matches": f"{positive['decision'].isin(['negative', 'incomparable']).mean():.1%}",
        "Positives accepted": f"{(positive['decision'] == 'positive').mean():.0%}",
        "Negatives rejected": f"{other['decision'].isin(['negative', 'incomparable']).mean():.0%}",
        "Pairs decided": f"{(scores['decision'] != 'review').mean():.0%}",
        "Positives vetoed": f"{(positive['p_photobomb'] > (thresholds['veto'] or 1)).mean():.1%}",
        "Off": ", ".join(name for name, value in thresholds.items() if value is None) or "none",
    }


def top1(name: str, model: Path, cache: Path) -> float:
    """With a gallery of each animal's first photo of each side, the rest as queries, and no metadata."""
    rows = pd.read_csv(SHARED / "data" / name / "test.csv", dtype=str)
    rows["path"] = [SHARED / "data" / name / path for path in rows["path"]]
    sides = rows.groupby([column for column in ("identity", "viewpoint") if column in rows])
    sighting = "encounter" if "encounter" in rows else "image_id"
    gallery, queries = sides.head(1), rows[rows[sighting] != sides[sighting].transform("first")]
    gallery[["image_id", "path", "identity"]].to_csv(model.with_name("gallery.csv"), index=False)
    queries[["image_id", "path"]].to_csv(model.with_name("queries.csv"), index=False)
    arguments = "queries.csv", "--in", "gallery.csv", "-o", "found.csv", "--top", 1, "--model", model
    resight("search", *arguments, folder=model.parent, cache=cache)
    found = pd.read_csv(model.with_name("found.csv"), dtype=str).set_index("query")["identity"]
    return (queries["image_id"].map(found) == queries["identity"]).mean()


def main(names: list[str], work: Path, features: str, timed: bool) -> None:
    accuracy, decided, times = [], [], {}
    for name in names:
        training, model = train(name, work, features, analyses=timed), model_file(name, work, features)
        with TemporaryDirectory() as empty:
            scoring = score(name, model, Path(empty) if timed and name in TIMED else work / "cache")
        card, output = library.load(model).card, scoring.result["output"]
        scores = pd.read_csv(SHARED / "data" / name / "test_pairs.csv").merge(pd.read_csv(output))
        accuracy.append(
            {
                "Set": name,
                "resight": judge(name, output),
                "IBEIS": judge(name, next((SHARED / "peer" / "scores").glob(f"{name}_[sr][to]*.csv"))),
                "Top-1": f"{top1(name, model, work / 'cache'):.3f}" if features == "full" else "",
                "Pose, keypoints": "{pose}, {orientation}".format(**card["features"]["extractor"]),
                "Training": f"{training.wall_seconds:.0f} s, {training.peak_gib:.1f} GiB",
            }
        )
        decided.append({"Set": name, **decisions(scores, card["thresholds"])})
        print(accuracy[-1], decided[-1], file=sys.stderr)
        if timed and name in TIMED:
            times[name] = scoring.cpu_seconds, peer_seconds(name, scores)
    print_table(accuracy)
    print_table(decided)
    if times:
        times["all"] = sum(ours for ours, _ in times.values()), sum(peer for _, peer in times.values())
        print_table(
            [
                {
                    "Set": name,
                    "resight, CPU s": round(ours),
                    "IBEIS, CPU s": round(peer),
                    "Ratio": f"1 / {peer / ours:.1f}",
                }
                for name, (ours, peer) in times.items()
            ]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help="default: all")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and keep the stores and the cache")
    parser.add_argument("--features", choices=("thesis", "full", "deep"), default="full")
    parser.add_argument("--untimed", action="store_true", help="skip the analyses and the comparison of CPU time")
    args = parser.parse_args()
    require_photos()
    with TemporaryDirectory() as temporary:
        main(args.sets, (args.keep or Path(temporary)).resolve(), args.features, not args.untimed)
