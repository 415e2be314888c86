"""From unlabelled photos to individuals, with a reviewer who answers from the truth."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
from common import SETS, SHARED, TRAINED_ON, print_table, run_parts, trained

import resight
from resight.catalogue.events import Source
from resight.data.reading import read_data
from resight.features.pairs import Pair
from resight.retrieval.lnbnn import SHORTLIST
from resight.retrieval.scoring import lnbnn_scores
from resight.retrieval.search import search
from resight.runtime.cache import Cache
from resight.runtime.union_find import UnionFind

#: Each seed gives another order of arrival, and other slips.
SEEDS = range(5)
#: The share of a careless reviewer's answers that are wrong.
SLIPS = 0.03
#: In how many tables a set's photos arrive.
BATCHES = 5
#: How many candidates the person of the baseline compares with each photo.
TOP = 10
#: Model-labelled: two published identities whose flanks show the same stripes.
RELABELLED = {"tiger": {"t271": "t259"}}
#: Model-labelled: newt_belly's photos that show the belly of another published identity than their own.
RELABELLED_NEWTS = {
    **dict.fromkeys(["n301e1213", "n3a78fe2f"], "karelin54"),
    **dict.fromkeys(["n5819689f", "nb42d0bb0"], "ribbed16"),
    **dict.fromkeys(["n86cba3d5", "nfa00a436"], "karelin87"),
    "nab3c6ef9": "karelin25",
}


@dataclass
class Reviewer:
    """Answers a catalogue's questions from the truth, but slips at some rate."""

    catalogue: resight.Catalogue
    rows: pd.DataFrame  # the truth, by image id
    slip_rate: float = 0
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    asked: Counter[str] = field(default_factory=Counter)  # by the questions' kind
    wrong_sames: int = 0

    def review(self) -> None:
        """Answer until no question is worth asking. A slip misses the match, or else takes the first candidate."""
        identity = self.rows["identity"]
        while question := self.catalogue.next_question(by="truth"):
            same = next((each for each in question.candidates if identity[each] == identity[question.subject]), None)
            if question.candidates and self.rng.random() < self.slip_rate:
                self.wrong_sames += same is None
                same = None if same else question.candidates[0]
            self.catalogue.answer(question, same=same, by="truth")
            self.asked[question.kind] += 1

    def merge_two_animals(self) -> None:
        """Take a random photo for the animal of another, as a wrong "same" does."""
        present = self.rows.loc[self.catalogue.table()["image_id"], "identity"]
        first = self.rng.choice(present.index)
        self.catalogue.merge(first, self.rng.choice(present.index[present != present[first]]), by="truth")
        self.wrong_sames += 1
        self.asked["merging"] += 1

    def outcome(self) -> dict[str, float]:
        """The reviewer's work, and how well the individuals agree with the truth."""
        identity = self.rows["identity"]
        found = self.catalogue.table().set_index("image_id")["individual"]
        duplicates = len(set(zip(found, identity[found.index], strict=True))) - identity.nunique()
        estimate = self.catalogue.estimate()
        state = self.catalogue.store.state()
        links = [event for event in state.history if event.is_link_from(Source.MODEL)]
        ends = [[identity[state.entries[end].image_id] for end in (link.a, link.b)] for link in links]
        return {
            "Questions": self.asked.total(),
            "Optional": self.asked.total() - self.asked["placing"] - self.asked["merging"],
            **agreement(self.rows, found),
            "Duplicates": duplicates,
            "Range from": estimate.duplicates.low if estimate else np.nan,
            "To": estimate.duplicates.high if estimate else np.nan,
            "Range holds": bool(estimate and estimate.duplicates.low <= duplicates <= estimate.duplicates.high),
            "Links": len(links),
            "Wrong links": sum(first != second for first, second in ends),
        }


def photos(name: str, *tables: str) -> pd.DataFrame:
    """The rows of a data set's tables by image id, with absolute paths."""
    rows = pd.concat(pd.read_csv(SHARED / "data" / name / table, dtype=str) for table in tables).set_index("image_id")
    return rows.assign(path=[SHARED / "data" / name / path for path in rows["path"]])


def sightings(rows: pd.DataFrame) -> pd.Series:
    """Each photo's encounter or, in a set that names none, its image id."""
    return rows["encounter"] if "encounter" in rows else rows.index.to_series()


def equal_pairs(values: pd.Series) -> np.ndarray:
    """Whether each two of n values are equal, shape (n, n)."""
    codes = pd.factorize(values)[0]
    return codes[:, None] == codes


def agreement(rows: pd.DataFrame, found: pd.Series) -> dict[str, float]:
    """Precision and recall of the individuals `found`, over all pairs of photos from different encounters."""
    true = equal_pairs(rows["identity"])
    said = equal_pairs(found[rows.index])
    together = equal_pairs(sightings(rows))
    both = (true & said & ~together).sum()
    animals = rows["identity"].nunique()
    return {
        "Precision": both / (said & ~together).sum(),
        "Recall": both / (true & ~together).sum(),
        "Animals": animals,
        "Count's error": abs(found.nunique() - animals),
    }


def rounded(cells: dict[str, float]) -> dict[str, str]:
    """The cells as they are printed."""
    return {
        name: f"{value:.3f}" if name in ("Precision", "Recall") else f"{value:.4g}" for name, value in cells.items()
    }


def use_cache_in(work: Path) -> None:
    """Make this process use the benchmark's cache, and a registry with no model."""
    os.environ |= {"RESIGHT_CACHE": str(work / "cache"), "MLFLOW_TRACKING_URI": str(work / "no models")}


def one_survey(rows: pd.DataFrame, model: resight.Verifier, slip_rate: float, seed: int) -> dict[str, float]:
    """Whole encounters arrive in random order, and each batch is reviewed before the next.

    A reviewer who slips, but has given no wrong "same" by the middle batch, then merges two animals by mistake.
    """
    rng = np.random.default_rng(seed)
    encounter = pd.factorize(sightings(rows))[0]
    batches = rng.permutation(encounter.max() + 1)[encounter] % BATCHES
    with TemporaryDirectory() as folder:
        reviewer = Reviewer(resight.open_catalogue(folder), rows, slip_rate, rng)
        for batch, part in rows.drop(columns="identity").groupby(batches):
            reviewer.catalogue.add(part.reset_index(), model=model)
            reviewer.review()
            if slip_rate and batch == BATCHES // 2 and not reviewer.wrong_sames:
                reviewer.merge_two_animals()
        return reviewer.outcome()


@contextmanager
def remembering_verdicts() -> Iterator[None]:
    """Within the block, verify each pair only once. That halves the time, and a verdict depends only on its pair."""
    verify_pairs = resight.Verifier.verify_pairs
    known: dict[tuple[object, ...], dict[str, object]] = {}

    def remembered(verifier: resight.Verifier, pairs: Sequence[Pair], cascade: bool = False) -> pd.DataFrame:
        keys = [(cascade, *sorted((a.key, b.key))) for a, b in pairs]
        new = {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in known}
        if new or not pairs:
            verdicts = verify_pairs(verifier, list(new.values()), cascade)
            known.update(zip(new, verdicts.to_dict("records"), strict=True))
        return pd.DataFrame([known[key] for key in keys]) if pairs else verdicts

    with mock.patch.object(resight.Verifier, "verify_pairs", remembered):
        yield


def hidden(work: Path) -> None:
    """Each set's test photos without their identities, as means over the seeds: first with no slip, then with some."""
    use_cache_in(work)
    tables: dict[float, list[dict[str, object]]] = {0: [], SLIPS: []}
    for name in SETS:
        rows = photos(name, "test.csv").replace({"identity": RELABELLED.get(name, {})})
        model = resight.load(trained(TRAINED_ON.get(name, name), work))
        with remembering_verdicts():
            for slip_rate, table in tables.items():
                runs = pd.DataFrame([one_survey(rows, model, slip_rate, seed) for seed in SEEDS])
                table.append({"Set": name, "Photos": len(rows), **rounded(runs.mean().to_dict())})
                print(f"{name}, slipping at {slip_rate}:\n{runs.to_string()}", file=sys.stderr)  # a set takes minutes
    for table in tables.values():
        print_table(table)


def top_ten(work: Path) -> None:
    """A person who looks at each photo's ten best by LNBNN, and never errs."""
    table = []
    for name in SETS:
        rows = photos(name, "test.csv")
        verifier = resight.load(trained(name, work))
        everything = read_data(SHARED / "data" / name / "test.csv").report_or_raise()
        matcher = partial(lnbnn_scores, verifier.model.features.extractor, Cache(work / "cache", 30e9), SHORTLIST)
        found = search(everything, everything, matcher, TOP)
        right = found[found["identity"] == found["query"].map(rows["identity"])]
        animals = UnionFind(zip(sightings(rows)[right["query"]], sightings(rows)[right["image_id"]], strict=True))
        table.append({"Set": name, "Looks": len(found), **rounded(agreement(rows, sightings(rows).map(animals.find)))})
    print_table(table)


def cold(work: Path) -> None:
    """Only the files are given, and no model. Then again, with every other animal cut down to one photo."""
    use_cache_in(work)
    table = []
    everything = photos("newt_belly", "train.csv", "test.csv")
    everything = everything.sample(frac=1, random_state=0)
    once = everything["identity"].isin(sorted(set(everything["identity"]))[::2])
    fewer = everything[~(once & everything["identity"].duplicated())]
    for title, rows in {"All": everything, "Half seen once": fewer}.items():
        relabelled_rows = rows.assign(identity=rows.index.to_series().map(RELABELLED_NEWTS).fillna(rows["identity"]))
        with TemporaryDirectory() as folder:
            resight.open_catalogue(Path(folder, "Published")).add(rows[["path"]].reset_index())
            copytree(Path(folder, "Published"), Path(folder, "Relabelled"))
            for identities, truth in {"Published": rows, "Relabelled": relabelled_rows}.items():
                reviewer = Reviewer(resight.open_catalogue(Path(folder, identities)), truth)
                reviewer.review()
                table.append({"": title, "Identities": identities, "Photos": len(rows), **rounded(reviewer.outcome())})
                print(table[-1], file=sys.stderr)
    print_table(table)


if __name__ == "__main__":
    run_parts(__doc__, hidden, top_ten, cold)
