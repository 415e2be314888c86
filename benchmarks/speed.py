"""The cascade and the fast matcher beside IBEIS, and what a second core gives.

real_photos.py runs these as its parts `cascade`, `all_pairs`, `fast` and `cores`. Each prints a table for docs/.
"""

import os
import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from common import (
    ROOT,
    SHARED,
    Measured,
    accuracy_of,
    print_table,
    python_json,
    resight,
    score,
    search_task,
    top1,
    trained,
)

#: The photo sets whose times are also added up, in a last row.
TOTALLED_SETS = ("zebra", "tiger", "nyala")
TOTALLED_COLUMNS = ["IBEIS, CPU s", "Full", "Cascade", "Accepted in full", "Lost"]
#: IBEIS is slow, so it is timed on a sample of this size.
IBEIS_SAMPLE = 30


@cache
def ibeis_timings(name: str) -> dict[str, float]:
    """Return IBEIS's `cpu_ms_per_photo` and `cpu_ms_per_pair` on a set. It gets its own environment."""
    environment = ROOT / "build" / "peer"
    python = environment / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, environment], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, "-r", SHARED / "peer" / "requirements.txt"], check=True)
    return python_json(python, SHARED / "peer" / "ibeis_pairs.py", SHARED / "data" / name, "--sample", IBEIS_SAMPLE)


def cascade(names: list[str], work: Path) -> None:
    """Print the time that each set's test pairs take from an empty cache, in full and through the cascade."""
    rows = {}
    for name in names:
        rows[name] = cascade_row(name, trained(name, work))
        print(name, rows[name], file=sys.stderr)
    table = pd.DataFrame.from_dict(rows, orient="index", dtype=object)
    totalled = table.loc[table.index.isin(TOTALLED_SETS), TOTALLED_COLUMNS]
    if len(totalled):
        table.loc[", ".join(totalled.index)] = totalled.sum().reindex(table.columns, fill_value="")
    speed_ups = table["IBEIS, CPU s"] / table["Cascade"]
    table.insert(3, "Ratio", [f"1 / {speed_up:.1f}" for speed_up in speed_ups])
    print_table(table.reset_index(names="Set").to_dict("records"))


def cascade_row(name: str, model: Path) -> dict[str, object]:
    """Return one set's times, and the true matches that the cascade loses for its speed."""
    pairs = pd.read_csv(SHARED / "data" / name / "test_pairs.csv")
    full = score_from_empty_cache(name, model, [])
    full_verdicts = pairs.merge(pd.read_csv(full.result["output"]))  # before the next run writes the same file
    cascaded = score_from_empty_cache(name, model, ["--cascade"])
    cascade_verdicts = pairs.merge(pd.read_csv(cascaded.result["output"]))

    accepted_in_full = is_accepted_match(full_verdicts)
    stages_of_negatives = cascade_verdicts.loc[cascade_verdicts["label"] != "positive", "stage"]
    ibeis = ibeis_timings(name)
    photos = len({*pairs["a"], *pairs["b"]})
    ibeis_ms = photos * ibeis["cpu_ms_per_photo"] + len(pairs) * ibeis["cpu_ms_per_pair"]
    return {
        "IBEIS, CPU s": round(ibeis_ms / 1000),
        "Full": round(full.cpu_seconds),
        "Cascade": round(cascaded.cpu_seconds),
        "Accepted in full": accepted_in_full.sum(),
        "Lost": (accepted_in_full & ~is_accepted_match(cascade_verdicts)).sum(),
        "Negatives stopped": f"{(stages_of_negatives != 'full').mean():.0%}",
        "AUC / recall": accuracy_of(name, cascaded.result["output"]),
    }


def all_pairs(work: Path) -> None:
    """Print the time for every pair of the tiger test photos, in full and through the cascade, once described."""
    model = trained("tiger", work)
    table = SHARED / "data" / "tiger" / "test.csv"
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        score_table = partial(resight, "score", table, folder=folder)
        options = "-o", "all.csv", "--model", model

        # Scoring each photo against itself caches every description, and none of the pairs.
        ids = pd.read_csv(table)["image_id"]
        pd.DataFrame({"a": ids, "b": ids}).to_csv(folder / "selves.csv", index=False)
        described = folder / "described"
        score_table("selves.csv", *options, cache=described)

        cascaded = score_table(*options, "--cascade", cache=shutil.copytree(described, folder / "cascade"))
        full = score_table(*options, cache=shutil.copytree(described, folder / "full"))
    row = {
        "Pairs": full.result["pairs"],
        "Full, CPU s": round(full.cpu_seconds),
        "Cascade": round(cascaded.cpu_seconds),
        "CPU": f"× {full.cpu_seconds / cascaded.cpu_seconds:.1f}",
        "Wall": f"× {full.wall_seconds / cascaded.wall_seconds:.1f}",
        **cascaded.result["stages"],
        "Accepted": [run.result["decisions"]["positive"] for run in (full, cascaded)],
    }
    print_table([row])


def fast(names: list[str]) -> None:
    """Print the accuracy of the matcher `fast` on each set, and its time per new photo in a whole `search` command."""
    print_table([fast_row(name) for name in names])


def fast_row(name: str) -> dict[str, object]:
    """Return one set's figures, once its gallery is indexed and the program has started."""
    script = Path(__file__).with_name("warm_search.py")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        queries = search_task(name, folder)
        options = "--in", folder / "gallery.csv", "-o", folder / "found.csv", "--matcher", "fast"
        environment = os.environ | {"RESIGHT_CACHE": str(folder / "cache")}
        timed = python_json(sys.executable, script, folder / "queries.csv", *options, env=environment)
        accuracy = top1(queries, folder)
    ms_per_query = 1000 * timed["cpu_seconds"] / len(queries)
    ibeis_ms = ibeis_timings(name)["cpu_ms_per_photo"]
    return {
        "Set": name,
        "Top-1": f"{accuracy:.3f}",
        "CPU ms a query": f"{ms_per_query:.1f}",
        "IBEIS, ms a photo": round(ibeis_ms),
        "Ratio": f"1 / {ibeis_ms / ms_per_query:.0f}",
    }


def cores(work: Path) -> None:
    """Print the wall time for the tiger test pairs from an empty cache, with one and two workers: best of two runs."""
    model = trained("tiger", work)
    seconds = {1: [], 2: []}
    for workers in (1, 2, 2, 1):  # in this order, so that a drift in the machine's load favours neither
        seconds[workers].append(score_from_empty_cache("tiger", model, ["--workers", workers]).wall_seconds)
    one = min(seconds[1])
    two = min(seconds[2])
    print_table([{"One core, s": round(one), "Two": round(two), "Ratio": f"× {one / two:.2f}"}])


def score_from_empty_cache(name: str, model: Path, flags: list[object]) -> Measured:
    """Score a set's test pairs with nothing cached."""
    with TemporaryDirectory() as empty:
        return score(name, model, Path(empty), flags=flags)


def is_accepted_match(verdicts: pd.DataFrame) -> pd.Series:
    """Return whether each pair is a true match that was decided so."""
    return (verdicts["label"] == "positive") & (verdicts["decision"] == "positive")
