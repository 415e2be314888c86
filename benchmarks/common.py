"""What the benchmarks share: the real photo sets, running a command while measuring it, and printing tables.

Each set is a folder `SHARED/data/NAME` with `train.csv`, `test.csv` and `test_pairs.csv`. A benchmark keeps its models
and its cache in a working folder, `work`, so that its parts can share them.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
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
#: This set has another's training photos, and so needs no model of its own.
TRAINED_ON = {"tiger_clips": "tiger"}
#: The commit that speed and memory are compared with.
RELEASE = "b1d552b"
#: Settings that leave out the report's costly analyses, which do not change the model.
NO_ANALYSES = ("report.queries=0", "report.gallery=0")
#: How often a command's memory is sampled. A shorter time would catch briefer peaks, but take CPU from the command.
SAMPLE_SECONDS = 0.2


@dataclass(frozen=True)
class Measured:
    """What a command printed, and what it cost."""

    result: dict[str, Any]  # its output with --json
    cpu_seconds: float  # of the command and all its workers
    wall_seconds: float
    peak_gib: float  # their resident memory, summed


def require_photos() -> None:
    """Skip the benchmark, with exit code 0, if the real photo sets are not on this machine."""
    if not (SHARED / "data").is_dir():
        print(f"Skipped: the real photo sets are not in {SHARED}. Set RESIGHT_SHARED.")
        raise SystemExit(0)


def release_checkout(work: Path) -> Path:
    """Return a folder in `work` that holds the files of the `RELEASE`, which are taken from git on first use."""
    checkout = work / RELEASE
    if not checkout.exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(checkout, filter="data")
    return checkout


def resight(*arguments: object, folder: Path, cache: Path, checkout: Path = ROOT) -> Measured:
    """Run `resight ARGUMENTS --json` in `folder`, which also holds its MLflow store. Return its result and cost.

    The code is that of `checkout`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"RESIGHT_CACHE": str(cache), "MLFLOW_TRACKING_URI": str(folder / "mlruns")}
    environment["PYTHONPATH"] = str(checkout / "src")
    command = [sys.executable, "-m", "resight", *map(str, arguments), "--json"]
    start = time.monotonic()
    peak_bytes = 0
    with TemporaryFile() as output:
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=output)
        while True:
            # This gives the command's own usage. `os.times` would add any idle workers of ours that end meanwhile.
            ended, status, usage = os.wait4(process.pid, os.WNOHANG)
            if ended:
                break
            with suppress(psutil.Error):  # a worker can end while it is being measured
                peak_bytes = max(peak_bytes, _resident_bytes(process))
            time.sleep(SAMPLE_SECONDS)
        if code := os.waitstatus_to_exitcode(status):
            raise subprocess.CalledProcessError(code, command)
        output.seek(0)
        return Measured(
            result=json.load(output),
            cpu_seconds=usage.ru_utime + usage.ru_stime,
            wall_seconds=time.monotonic() - start,
            peak_gib=peak_bytes / 2**30,
        )


def _resident_bytes(process: psutil.Process) -> int:
    return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])


def train(name: str, work: Path, features: str = "full") -> Measured:
    """Train on a set, or for `demo` on the synthetic herd, and export the model to `model_file`. Return the run."""
    file = model_file(name, work, features)
    cache = work / "cache"
    data = [] if name == "demo" else [SHARED / "data" / name / "train.csv"]
    training = resight("train", *data, f"features={features}", *NO_ANALYSES, folder=file.parent, cache=cache)
    resight("export", "-o", file, "--model", f"{name}:{training.result['version']}", folder=file.parent, cache=cache)
    return training


def trained(name: str, work: Path) -> Path:
    """Return the file of a set's model with the default features, which is trained if it is not there yet."""
    if not model_file(name, work).exists():
        train(name, work)
    return model_file(name, work)


def model_file(name: str, work: Path, features: str = "full") -> Path:
    """Return where a set's model is kept. Its MLflow store lies beside it."""
    return work / features / name / "model.resight"


def score(name: str, model: Path, cache: Path, table: Path | None = None, flags: Sequence[object] = ()) -> Measured:
    """Score a set's test pairs into a CSV beside the model, and return the run. `table` replaces the set's own."""
    data = SHARED / "data" / name
    inputs = [table or data / "test.csv", data / "test_pairs.csv"]
    output = model.with_name(f"{name}.csv")
    return resight("score", *inputs, "-o", output, "--model", model, *flags, folder=model.parent, cache=cache)


def search_task(name: str, folder: Path) -> pd.DataFrame:
    """Write a set's test photos, without metadata, as gallery.csv and queries.csv. Return the queries' full rows.

    The gallery has each animal's first photo of each side. The queries are the photos from its other encounters.
    """
    rows = pd.read_csv(SHARED / "data" / name / "test.csv", dtype=str)
    rows["path"] = [SHARED / "data" / name / path for path in rows["path"]]
    sides = rows.groupby([column for column in ("identity", "viewpoint") if column in rows])
    encounter = "encounter" if "encounter" in rows else "image_id"
    gallery = sides.head(1)
    queries = rows[rows[encounter] != sides[encounter].transform("first")]
    gallery[["image_id", "path", "identity"]].to_csv(folder / "gallery.csv", index=False)
    queries[["image_id", "path"]].to_csv(folder / "queries.csv", index=False)
    return queries


def top1(queries: pd.DataFrame, folder: Path) -> float:
    """Return the share of the queries whose first candidate in the folder's found.csv is the right animal."""
    found = pd.read_csv(folder / "found.csv", dtype=str).groupby("query")["identity"].first()
    return (queries["image_id"].map(found) == queries["identity"]).mean()


def scores_on_test_pairs(name: str, scores: Path | str) -> tuple[float, float]:
    """Return the ROC AUC and the recall at 1% false positives of a file of scores on a set's test pairs."""
    figures = python_json(sys.executable, SHARED / "score.py", SHARED / "data" / name / "test_pairs.csv", scores)
    return figures["auc"], figures["recall_at_1pct_fpr"]


def accuracy_of(name: str, scores: Path | str) -> str:
    """Return the `scores_on_test_pairs` as a cell of a table."""
    auc, recall = scores_on_test_pairs(name, scores)
    return f"{auc:.3f} / {recall:.3f}"


def run_parts(description: str | None, *functions: Callable[[Path], None]) -> None:
    """Run the parts of a benchmark that its command line names. Each is a function of the working folder."""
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
    """Run a script with this interpreter, and return the JSON on the last line that it prints."""
    printed = subprocess.run([python, *map(str, arguments)], check=True, stdout=subprocess.PIPE, **options).stdout
    return json.loads(printed.splitlines()[-1])


def print_table(rows: list[dict[str, object]]) -> None:
    """Print rows with the same keys as a Markdown table, ready for docs/."""
    header = list(rows[0])
    lines = [header, ["---"] * len(header), *(row.values() for row in rows)]
    print()
    for cells in lines:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
