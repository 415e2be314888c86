"""Train on each real photo set and score its test pairs, beside IBEIS: accuracy, decisions, CPU time and memory."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from common import ROOT, SETS, SHARED, print_table, python_json, require_photos, resight

import resight as library

TIMED = ("zebra", "tiger", "nyala")


def judge(name: str, scores: Path) -> str:
    figures = python_json(sys.executable, SHARED / "score.py", SHARED / "data" / name / "test_pairs.csv", scores)
    return f"{figures['auc']:.3f} / {figures['recall_at_1pct_fpr']:.3f}"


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
        "Pairs decided": f"{(scores['decision'] != 'review').mean():.0%}",
        "Positives vetoed": f"{(positive['p_photobomb'] > (thresholds['veto'] or 1)).mean():.1%}",
        "Off": ", ".join(name for name, value in thresholds.items() if value is None) or "none",
    }


def main(names: list[str], work: Path, timed: bool) -> None:
    accuracy, decided, times = [], [], {}
    for name in names:
        data, folder = SHARED / "data" / name, work / name
        training = resight("train", data / "train.csv", "features=thesis", folder=folder, cache=work / "cache")
        model = "--model", f"{name}:{training.result['version']}"
        with TemporaryDirectory() as empty:
            arguments = "score", data / "test.csv", data / "test_pairs.csv", "-o", "scores.csv", *model
            scoring = resight(*arguments, folder=folder, cache=Path(empty) if timed else work / "cache")
        resight("export", "-o", "model.resight", *model, folder=folder, cache=work / "cache")
        card = library.load(folder / "model.resight").card
        scores = pd.read_csv(data / "test_pairs.csv").merge(pd.read_csv(folder / "scores.csv"))
        accuracy.append(
            {
                "Set": name,
                "resight": judge(name, folder / "scores.csv"),
                "IBEIS": judge(name, next((SHARED / "peer" / "scores").glob(f"{name}_[sr][to]*.csv"))),
                "Keypoints": card["features"]["extractor"]["orientation"],
                "Training memory": f"{training.peak_gib:.1f} GiB",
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
    parser.add_argument("--untimed", action="store_true", help="skip the comparison of CPU time")
    args = parser.parse_args()
    require_photos()
    with TemporaryDirectory() as temporary:
        main(args.sets, (args.keep or Path(temporary)).resolve(), not args.untimed)
