"""The cascade and the fast matcher beside IBEIS, and what a second core gives."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from common import ROOT, SHARED, accuracy_of, print_table, python_json, resight, score, search_task, top1, trained

TIMED = ("zebra", "tiger", "nyala")


@cache
def peer(name: str) -> dict[str, float]:
    """IBEIS's `cpu_ms_per_photo` and `cpu_ms_per_pair`, on a sample."""
    python = ROOT / "build" / "peer" / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, python.parents[1]], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, "-r", SHARED / "peer" / "requirements.txt"], check=True)
    return python_json(python, SHARED / "peer" / "ibeis_pairs.py", SHARED / "data" / name, "--sample", 30)


def cascade(names: list[str], work: Path) -> None:
    """The test pairs from an empty cache, in full and through the cascade."""
    rows = {}
    for name in names:
        model, pairs, seconds, accepted = (
            trained(name, work),
            pd.read_csv(SHARED / "data" / name / "test_pairs.csv"),
            [],
            [],
        )
        for flags in ([], ["--cascade"]):
            with TemporaryDirectory() as empty:
                run = score(name, model, Path(empty), flags=flags)
            scores = pairs.merge(pd.read_csv(run.result["output"]))
            seconds.append(run.cpu_seconds)
            accepted.append((scores["label"] == "positive") & (scores["decision"] == "positive"))
        each, photos = peer(name), len({*pairs["a"], *pairs["b"]})
        rows[name] = {
            "IBEIS, CPU s": round((photos * each["cpu_ms_per_photo"] + len(pairs) * each["cpu_ms_per_pair"]) / 1000),
            "Full": round(seconds[0]),
            "Cascade": round(seconds[1]),
            "Accepted in full": accepted[0].sum(),
            "Lost": (accepted[0] & ~accepted[1]).sum(),
            "Negatives stopped": f"{(scores.loc[scores['label'] != 'positive', 'stage'] != 'full').mean():.0%}",
            "AUC / recall": accuracy_of(name, run.result["output"]),
        }
        print(name, rows[name], file=sys.stderr)
    table = pd.DataFrame.from_dict(rows, orient="index", dtype=object)
    timed = table[table.index.isin(TIMED)].iloc[:, :5]
    if len(timed):
        table.loc[", ".join(timed.index)] = timed.sum().reindex(table.columns, fill_value="")
    table.insert(3, "Ratio", [f"1 / {ratio:.1f}" for ratio in table["IBEIS, CPU s"] / table["Cascade"]])
    print_table(table.reset_index(names="Set").to_dict("records"))


def all_pairs(work: Path) -> None:
    """Of the tiger test photos, whose descriptions are cached."""
    model, table, rows = trained("tiger", work), SHARED / "data" / "tiger" / "test.csv", []
    with TemporaryDirectory() as temporary:
        folder, ids = Path(temporary), pd.read_csv(table)["image_id"]
        pd.DataFrame({"a": ids, "b": ids}).to_csv(folder / "selves.csv", index=False)
        resight("score", table, "selves.csv", "-o", "all.csv", "--model", model, folder=folder, cache=folder / "warm")
        for k, flags in enumerate((["--cascade"], [])):
            warm = shutil.copytree(folder / "warm", folder / str(k))
            run = resight("score", table, "-o", "all.csv", "--model", model, *flags, folder=folder, cache=warm)
            rows.append(run)
    lazy, full = rows
    ratios = {"CPU": full.cpu_seconds / lazy.cpu_seconds, "Wall": full.wall_seconds / lazy.wall_seconds}
    shown = {"Pairs": full.result["pairs"], "Full, CPU s": round(full.cpu_seconds), "Cascade": round(lazy.cpu_seconds)}
    shown |= {name: f"× {ratio:.1f}" for name, ratio in ratios.items()} | lazy.result["stages"]
    print_table([shown | {"Accepted": [each.result["decisions"]["positive"] for each in (full, lazy)]}])


def fast(names: list[str]) -> None:
    """A whole `search` command on new photos, per query, once the gallery is indexed and the program has started."""
    rows = []
    for name in names:
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            queries = search_task(name, folder)
            options = "--in", folder / "gallery.csv", "-o", folder / "found.csv", "--matcher", "fast"
            script, environment = Path(__file__).with_name("warm_search.py"), {"RESIGHT_CACHE": str(folder / "cache")}
            timed = python_json(sys.executable, script, folder / "queries.csv", *options, env=os.environ | environment)
            ours, theirs = 1000 * timed["cpu_seconds"] / len(queries), peer(name)["cpu_ms_per_photo"]
            rows.append(
                {
                    "Set": name,
                    "Top-1": f"{top1(queries, folder):.3f}",
                    "CPU ms a query": f"{ours:.1f}",
                    "IBEIS, ms a photo": round(theirs),
                    "Ratio": f"1 / {theirs / ours:.0f}",
                }
            )
    print_table(rows)


def cores(work: Path) -> None:
    """Wall time for the tiger test pairs from an empty cache, as the best of two turns each."""
    model, seconds = trained("tiger", work), {1: [], 2: []}
    for workers in (1, 2, 2, 1):
        with TemporaryDirectory() as empty:
            seconds[workers].append(score("tiger", model, Path(empty), flags=["--workers", workers]).wall_seconds)
    one, two = map(min, seconds.values())
    print_table([{"One core, s": round(one), "Two": round(two), "Ratio": f"× {one / two:.2f}"}])
