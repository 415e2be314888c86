"""From unlabelled photos to individuals, with a reviewer who answers from the truth."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from common import NO_ANALYSES, SETS, SHARED, print_table, resight, run_parts, trained
from fastapi.testclient import TestClient

from resight import load
from resight.catalogue.events import Source
from resight.catalogue.statuses import standings
from resight.catalogue.store import Catalogue
from resight.data.reading import read_data
from resight.retrieval.lnbnn import SHORTLIST
from resight.retrieval.scoring import lnbnn_scores
from resight.retrieval.search import search
from resight.runtime.cache import Cache
from resight.runtime.union_find import UnionFind
from resight.web.review.app import create_review

BATCHES, TOP = 5, 10
#: Model-labelled: two published identities whose flanks show the same stripes.
RELABELLED = {"tiger": {"t271": "t259"}}


@dataclass
class Survey:
    """A catalogue in `folder`, fed through the commands and reviewed through the page's routes."""

    rows: pd.DataFrame  # the truth, by image id
    folder: Path
    cache: Path
    slips: float = 0  # the share of answers that are wrong
    questions: int = 0
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def run(self, *arguments: object) -> dict[str, Any]:
        return resight(*arguments, folder=self.folder, cache=self.cache).result

    def add(self, rows: pd.DataFrame, model: Path) -> None:
        rows.to_csv(self.folder / "batch.csv")
        self.run("identify", "batch.csv", "--catalogue", "catalogue", "--model", model)

    def review(self, until_told: bool = False) -> bool:
        """Answer every question, or stop when told to retrain, and say which."""
        catalogue = Catalogue(self.folder / "catalogue")
        truth = {each.id: self.rows["identity"][each.cells["image_id"]] for each in catalogue.state().added}
        client = TestClient(create_review(catalogue, "truth"), "http://localhost")
        progress = client.get("/progress").json()
        while (question := progress["question"]) and not (until_told and progress["retrain"]):
            shown = [
                [truth[each[side]["photos"][0]["id"]] for side in ("subject", "other")]
                for each in question["candidates"]
            ]
            right = [k for k, (a, b) in enumerate(shown) if a == b]
            if self.rng.random() < self.slips and shown:
                right = [] if right else [0]
            given = {"word": "same", "candidate": right[0]} if right else {"word": "none"}
            given |= {"revision": progress["revision"], "subject": question["id"]}
            progress = client.post("/answer", json=given).raise_for_status().json()
            self.questions += 1
        return until_told and progress["retrain"]

    def outcome(self) -> dict[str, object]:
        state = Catalogue(self.folder / "catalogue").state()
        ids = {each.id: each.cells["image_id"] for each in state.added}
        found = pd.Series({ids[k]: name for k, (name, _) in standings(state).items()})
        links = [each for each in state.history if (each.kind, each.source) == ("positive", Source.MODEL)]
        wrong = sum(self.rows["identity"][ids[each.a]] != self.rows["identity"][ids[each.b]] for each in links)
        asked = f"{self.questions} ({self.questions / len(self.rows):.2f})"
        return {
            "Questions (per photo)": asked,
            **agreement(self.rows, found),
            "Wrong automatic links": f"{wrong} of {len(links)}",
        }


def photos(name: str, *tables: str) -> pd.DataFrame:
    rows = pd.concat(pd.read_csv(SHARED / "data" / name / table, dtype=str) for table in tables).set_index("image_id")
    return rows.assign(path=[SHARED / "data" / name / path for path in rows["path"]])


def sightings(rows: pd.DataFrame) -> pd.Series:
    return rows["encounter"] if "encounter" in rows else rows.index.to_series()


def agreement(rows: pd.DataFrame, found: pd.Series) -> dict[str, str]:
    """Over all pairs of photos from different encounters."""
    true, said, together = (
        (codes := pd.factorize(each)[0])[:, None] == codes
        for each in (rows["identity"], found[rows.index], sightings(rows))
    )
    both, animals = (true & said & ~together).sum(), rows["identity"].nunique()
    return {
        "Precision": f"{both / (said & ~together).sum():.3f}",
        "Recall": f"{both / (true & ~together).sum():.3f}",
        "Animals": f"{animals} {found.nunique() - animals:+}",
    }


def hidden(work: Path, slips: float = 0, merged: dict[str, dict[str, str]] | None = None) -> None:
    """Whole encounters arrive in random order, and each batch is reviewed before the next."""
    table = []
    for name, names in (merged or {name: {} for name in SETS}).items():
        rows, model = photos(name, "test.csv").replace({"identity": names}), trained(name, work)
        encounter = pd.factorize(sightings(rows))[0]
        batch = np.random.default_rng(0).permutation(encounter.max() + 1)[encounter] % BATCHES
        with TemporaryDirectory() as folder:
            survey = Survey(rows, Path(folder), work / "cache", slips)
            for _, part in rows.drop(columns="identity").groupby(batch):
                survey.add(part, model)
                survey.review()
            table.append({"Set": name, "Photos": len(rows), **survey.outcome()})
    print_table(table)


def careless(work: Path) -> None:
    hidden(work, slips=0.02)


def relabelled(work: Path) -> None:
    hidden(work, merged=RELABELLED)


def top_ten(work: Path) -> None:
    """A person who looks at each photo's ten best by LNBNN, and never errs."""
    table = []
    for name in SETS:
        rows, verifier = photos(name, "test.csv"), load(trained(name, work))
        everything = read_data(SHARED / "data" / name / "test.csv").settled()
        matcher = partial(lnbnn_scores, verifier.model.features.extractor, Cache(work / "cache", 30e9), SHORTLIST)
        found = search(everything, everything, matcher, TOP)
        right = found[found["identity"] == found["query"].map(rows["identity"])]
        sets = UnionFind(zip(sightings(rows)[right["query"]], sightings(rows)[right["image_id"]], strict=True))
        table.append({"Set": name, "Looks": len(found), **agreement(rows, sightings(rows).map(sets.find))})
    print_table(table)


def cold(work: Path) -> None:
    """Only the files are given. Then again, with every other animal cut down to one photo."""
    everything, table = photos("newt_belly", "train.csv", "test.csv"), []
    everything = everything.sample(frac=1, random_state=0)
    once = everything["identity"].isin(sorted(set(everything["identity"]))[::2])
    fewer = everything[~(once & everything["identity"].duplicated())]
    for title, rows in {"All": everything, "Half seen once": fewer}.items():
        with TemporaryDirectory() as folder:
            survey, retrained = Survey(rows, Path(folder), work / "cache"), []
            survey.add(rows[["path"]], trained("demo", work))
            while survey.review(until_told=True):
                retrained.append(str(survey.questions))
                survey.run("train", "catalogue", *NO_ANALYSES)
                survey.run("identify", "--catalogue", "catalogue")
            table.append({"": title, "Photos": len(rows), **survey.outcome(), "Retrained after": ", ".join(retrained)})
    print_table(table)


if __name__ == "__main__":
    run_parts(__doc__, hidden, careless, relabelled, top_ten, cold)
