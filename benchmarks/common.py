"""What the benchmarks share: the real photo sets, and running a command while measuring it."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import pandas as pd
import psutil

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("RESIGHT_SHARED") or ROOT.parent / "shared").resolve()
SETS = ("zebra", "tiger", "tiger_clips", "nyala", "newt_belly", "newt_body")
NO_ANALYSES = ("report.queries=0", "report.gallery=0")


@dataclass(frozen=True)
class Measured:
    result: dict[str, Any]
    cpu_seconds: float  # of the command and all its workers
    wall_seconds: float
    peak_gib: float  # their resident memory, summed


def require_photos() -> None:
    if not (SHARED / "data").is_dir():
        print(f"Skipped: the real photo sets are not in {SHARED}. Set RESIGHT_SHARED.")
        raise SystemExit(0)


def resight(*arguments: object, folder: Path, cache: Path) -> Measured:
    """Run a command with its MLflow store in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"RESIGHT_CACHE": str(cache), "MLFLOW_TRACKING_URI": str(folder / "mlruns")}
    command = [sys.executable, "-m", "resight", *map(str, arguments), "--json"]
    start, peak = time.monotonic(), 0
    with TemporaryFile() as output:
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=output)
        # Its own usage: `os.times` would add that of any idle workers of this process that end meanwhile.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.2)
        if code := os.waitstatus_to_exitcode(ended[1]):
            raise subprocess.CalledProcessError(code, command)
        output.seek(0)
        cpu = ended[2].ru_utime + ended[2].ru_stime
        return Measured(json.load(output), cpu, time.monotonic() - start, peak / 2**30)


def train(name: str, work: Path, features: str = "full") -> Measured:
    """Train on a set and export the model to `model_file`. The costly analyses do not change it."""
    file, cache = model_file(name, work, features), work / "cache"
    data = [] if name == "demo" else [SHARED / "data" / name / "train.csv"]
    training = resight("train", *data, f"features={features}", *NO_ANALYSES, folder=file.parent, cache=cache)
    resight("export", "-o", file, "--model", f"{name}:{training.result['version']}", folder=file.parent, cache=cache)
    return training


def trained(name: str, work: Path) -> Path:
    if not model_file(name, work).exists():
        train(name, work)
    return model_file(name, work)


def model_file(name: str, work: Path, features: str = "full") -> Path:
    return work / features / name / "model.resight"


def score(name: str, model: Path, cache: Path, table: Path | None = None, flags: Sequence[object] = ()) -> Measured:
    """Score a set's test pairs into a CSV beside the model."""
    data, output = SHARED / "data" / name, model.with_name(f"{name}.csv")
    arguments = table or data / "test.csv", data / "test_pairs.csv", "-o", output, "--model", model
    return resight("score", *arguments, *flags, folder=model.parent, cache=cache)


def search_task(name: str, folder: Path) -> pd.DataFrame:
    """Writes each animal's first photo of each side to gallery.csv and the rest to queries.csv, with no metadata."""
    rows = pd.read_csv(SHARED / "data" / name / "test.csv", dtype=str)
    rows["path"] = [SHARED / "data" / name / path for path in rows["path"]]
    sides = rows.groupby([column for column in ("identity", "viewpoint") if column in rows])
    sighting = "encounter" if "encounter" in rows else "image_id"
    gallery, queries = sides.head(1), rows[rows[sighting] != sides[sighting].transform("first")]
    gallery[["image_id", "path", "identity"]].to_csv(folder / "gallery.csv", index=False)
    queries[["image_id", "path"]].to_csv(folder / "queries.csv", index=False)
    return queries


def top1(queries: pd.DataFrame, folder: Path) -> float:
    found = pd.read_csv(folder / "found.csv", dtype=str).groupby("query")["identity"].first()
    return (queries["image_id"].map(found) == queries["identity"]).mean()


def accuracy_of(name: str, scores: Path | str) -> str:
    """ROC AUC / recall at 1% false positives."""
    figures = python_json(sys.executable, SHARED / "score.py", SHARED / "data" / name / "test_pairs.csv", scores)
    return f"{figures['auc']:.3f} / {figures['recall_at_1pct_fpr']:.3f}"


def run_parts(description: str | None, *functions: Callable[[Path], None]) -> None:
    """The command line of a benchmark whose parts each take a working folder."""
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"of {', '.join(parts)}; default: all")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and keep the stores and the cache")
    args = parser.parse_args()
    require_photos()
    with TemporaryDirectory() as temporary:
        for part in args.parts:
            parts[part]((args.keep or Path(temporary)).resolve())


def python_json(python: Path | str, *arguments: object, **options: Any) -> dict[str, Any]:
    """The JSON on the last line that a script prints."""
    printed = subprocess.run([python, *map(str, arguments)], check=True, stdout=subprocess.PIPE, **options).stdout
    return json.loads(printed.splitlines()[-1])


def print_table(rows: list[dict[str, object]]) -> None:
    """As Markdown, ready for docs/."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    print("", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)
