"""How often `--sides auto` is right, what the guard on opposite sides does, and what both cost.

Run `python benchmarks/sides.py [accuracy] [no_flanks] [guard] [training]`. The first two take about two minutes, and
the others train on nyala. Where PyTorch is installed, `accuracy` downloads the network that `--sides auto` can use.
docs/results.md has the figures.
"""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from common import SHARED, print_table, run_parts, train, trained

import resight
from resight.data.encounters import ENCOUNTER_GAP
from resight.data.reading import Dataset
from resight.model.guards.sides import guard_sides
from resight.runtime.cache import Cache
from resight.runtime.workers import computing
from resight.training.labels import population_of
from resight.training.sides import fit_side_model
from resight.vision.backbone import fetch_backbone
from resight.vision.reading import read_dataset
from resight.vision.side_filling import with_inferred_sides
from resight.vision.side_network import NETWORK, find_network
from resight.vision.sides import SideModel, side_signs

#: How many sides are given for the snow leopards, and how often those are drawn afresh.
GIVEN = 20
DRAWS = 20
#: The guard is measured on at most so many pairs of each kind.
PAIRS_OF_A_KIND = 400
DECISIONS = ("positive", "negative", "incomparable", "review")
#: The default of `budget.missed_match`.
MISSED_MATCH = 0.05

Result = TypeVar("Result")


def accuracy(work: Path) -> None:
    """Print the shares of right, wrong and unknown sides, among the photos whose side was withheld."""
    os.environ["RESIGHT_CACHE"] = str(work / "cache")
    if find_spec("torch") and not find_network():
        fetch_backbone(NETWORK)
    nyala = _table("nyala", "test.csv")
    cats = _table("snow_leopard", "truth.csv").dropna(subset=["bbox", "viewpoint"])
    draws = [cats.sample(GIVEN, random_state=seed).index for seed in range(DRAWS)]

    runs_by_case = {("nyala, by the side model of train.csv", False): [_outcomes(nyala, stored=_side_model("nyala"))]}
    for network in (False, True) if find_network() else (False,):
        runs_by_case |= {
            ("nyala, no labels (target: 95%)", network): [_outcomes(nyala, network=network)],
            ("snow_leopard, no labels", network): [_outcomes(cats, network=network)],
            (f"snow_leopard, {GIVEN} given (target: 90%)", network): [
                _outcomes(cats, given, network=network) for given in draws
            ],
        }
    rows: list[dict[str, object]] = []
    for (name, network), runs in runs_by_case.items():
        shares = pd.DataFrame(runs)
        spread = f"{shares['Right'].min():.1%} to {shares['Right'].max():.1%}" if len(runs) > 1 else ""
        means = shares.mean().map("{:.1%}".format)
        rows.append({"Photos": name, "Network": "yes" if network else "no", **means, "Right, over the draws": spread})
    print_table(rows)


def no_flanks(work: Path) -> None:
    """Print how many photos of newts get a side, and whether training on them stores a side model. None should."""
    os.environ["RESIGHT_CACHE"] = str(work / "cache")
    rows: list[dict[str, object]] = []
    for name in ("newt_belly", "newt_body"):
        table = read_dataset(_table(name, "test.csv"), sides="auto").table
        given_a_side = table["viewpoint"].notna().sum()
        stores = "yes" if _side_model(name) else "no"
        rows.append({"Set": name, "Photos": len(table), "Given a side": given_a_side, "Side model stored": stores})
    print_table(rows)


def guard(work: Path) -> None:
    """Print the decisions on nyala's test photos with no viewpoints, without and with the guard, and its CPU time."""
    model = resight.load(trained("nyala", work)).model
    cache = _empty_cache(work)
    table = _table("nyala", "test.csv")
    annotations = list(_withheld(table).annotations.values())
    places = _pairs_by_kind(table)
    pairs = [(annotations[i], annotations[j]) for i, j in zip(places["i"], places["j"], strict=True)]

    without_guard = resight.Verifier(replace(model, sides=None), cache)
    before, scoring_seconds = _timed(lambda: without_guard.verify_pairs(pairs))
    after, guard_seconds = _timed(lambda: guard_sides(before, pairs, model.sides, cache))
    rows: list[dict[str, object]] = []
    for kind, of_kind in places.groupby("kind", sort=False):
        for name, verdicts in {"off": before, "on": after}.items():
            decisions = verdicts.loc[of_kind.index, "decision"]
            shares = {decision: f"{(decisions == decision).mean():.1%}" for decision in DECISIONS}
            rows.append({"Pairs": kind, "Count": len(decisions), "Guard": name, **shares})
    print_table(rows)
    print(f"\nThe guard adds {guard_seconds:.1f} CPU s, or {guard_seconds / scoring_seconds:.1%}, to scoring them.")


def training(work: Path) -> None:
    """Print the share of a training's CPU time that goes into its side model. Both start with an empty cache."""
    folder = work / "timed training"
    shutil.rmtree(folder, ignore_errors=True)
    whole_seconds = train("nyala", folder).cpu_seconds
    cache = _empty_cache(work)
    population = population_of(read_dataset(_table("nyala", "train.csv")), [], ENCOUNTER_GAP)
    _, seconds = _timed(lambda: fit_side_model(population, MISSED_MATCH, cache))
    print(f"\nnyala's side model takes {seconds:.1f} CPU s, which is {seconds / whole_seconds:.1%} of its training.")


def _table(name: str, file: str) -> pd.DataFrame:
    folder = SHARED / "data" / name
    table = pd.read_csv(folder / file, dtype=str)
    return table.assign(path=[str(folder / path) for path in table["path"]])


def _side_model(name: str) -> SideModel | None:
    """The side model that training on a set would store."""
    population = population_of(read_dataset(_table(name, "train.csv")), [], ENCOUNTER_GAP)
    return fit_side_model(population, MISSED_MATCH, Cache.default())


def _withheld(table: pd.DataFrame, given: pd.Index | None = None) -> Dataset:
    """The photos and their boxes, with no other label than the viewpoints of the `given` rows."""
    viewpoints = None if given is None else table["viewpoint"][given]
    return read_dataset(table.filter(["path", "bbox"]).assign(viewpoint=viewpoints))


def _outcomes(
    table: pd.DataFrame, given: pd.Index | None = None, stored: SideModel | None = None, network: bool = False
) -> dict[str, float]:
    """The shares of the withheld sides that come out right, wrong and unknown. No swap is allowed for."""
    inferred = with_inferred_sides(_withheld(table, given), stored, use_network=network).table["viewpoint"]
    agreement = side_signs(inferred) * side_signs(table["viewpoint"])
    if given is not None:
        agreement = agreement[~table.index.isin(given)]
    return {"Right": np.mean(agreement > 0), "Wrong": np.mean(agreement < 0), "Unknown": np.mean(agreement == 0)}


def _pairs_by_kind(table: pd.DataFrame) -> pd.DataFrame:
    """A random sample of the table's pairs of each `kind`, as the places `i` and `j`."""
    i, j = np.array(list(combinations(range(len(table)), 2))).T
    same_side, same_animal, same_encounter = (
        table[column].to_numpy(object)[i] == table[column].to_numpy(object)[j]
        for column in ("viewpoint", "identity", "encounter")
    )
    kinds = {
        "One animal, opposite sides": same_animal & ~same_side,
        "One animal, one side": same_animal & same_side & ~same_encounter,
        "Two animals, one side": ~same_animal & same_side,
    }
    samples = [
        pd.DataFrame({"kind": kind, "i": i, "j": j})[chosen].sample(frac=1, random_state=0).head(PAIRS_OF_A_KIND)
        for kind, chosen in kinds.items()
    ]
    return pd.concat(samples, ignore_index=True)


def _empty_cache(work: Path) -> Cache:
    folder = work / "empty cache"
    shutil.rmtree(folder, ignore_errors=True)
    os.environ["RESIGHT_CACHE"] = str(folder)
    return Cache.default()


def _timed(compute: Callable[[], Result]) -> tuple[Result, float]:
    """The result of `compute`, and the CPU seconds that it took with no workers."""
    start = time.process_time()
    with computing(workers=1):
        result = compute()
    return result, time.process_time() - start


if __name__ == "__main__":
    run_parts(__doc__, accuracy, no_flanks, guard, training)
