"""From unlabelled photos to individuals, with a reviewer who answers from the truth."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from common import SETS, SHARED, print_table, resight, run_parts, trained
from fastapi.testclient import TestClient

from resight import load
from resight.catalogue.events import Source
from resight.catalogue.statuses import standings
from resight.catalogue.store import Catalogue
from resight.data.reading import read_data
from resight.ops.teaching import teach
from resight.retrieval.lnbnn import SHORTLIST
from resight.retrieval.scoring import lnbnn_scores
from resight.retrieval.search import search
from resight.runtime.cache import Cache
from resight.runtime.union_find import UnionFind
from resight.web.review.app import create_review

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
class Survey:
    """A catalogue in `folder`, fed through the commands and reviewed through the page's routes."""

    rows: pd.DataFrame  # the truth, by image id
    folder: Path
    cache: Path
    error_rate: float = 0  # the fraction of answers that are wrong
    questions: int = 0
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def run(self, *arguments: object) -> dict[str, Any]:
        """Run a command in the folder, and return its JSON result."""
        return resight(*arguments, folder=self.folder, cache=self.cache).result

    def add(self, rows: pd.DataFrame, model: Path | None) -> None:
        """Add these rows to the catalogue, with this model or with none."""
        rows.to_csv(self.folder / "batch.csv")
        self.run("identify", "batch.csv", "--catalogue", "catalogue", *(["--model", model] if model else []))

    def review(self) -> None:
        """Answer every question. If the catalogue starts to learn again, wait for that."""
        catalogue = Catalogue(self.folder / "catalogue", Cache(self.cache))
        truth = {entry.id: self.rows["identity"][entry.image_id] for entry in catalogue.state().added}
        app = create_review(catalogue, "truth", teacher=teach)
        client = TestClient(app, "http://localhost")
        progress = client.get("/progress").json()
        while progress["question"] or progress["learning"]:
            if progress["learning"]:
                app.state.learning.finish()
                progress = client.get("/progress").json()
                continue
            given = self._reply(progress["question"]["candidates"], truth)
            given |= {"revision": progress["revision"], "subject": progress["question"]["id"]}
            progress = client.post("/answer", json=given).raise_for_status().json()
            self.questions += 1

    def _reply(self, candidates: list[dict[str, Any]], truth: dict[int, str]) -> dict[str, object]:
        """The right reply, or at the error rate a wrong one."""
        matches = []
        for position, candidate in enumerate(candidates):
            first, second = (truth[candidate[side]["photos"][0]["id"]] for side in ("subject", "other"))
            if first == second:
                matches.append(position)
        if self.rng.random() < self.error_rate and candidates:
            matches = [] if matches else [0]
        return {"word": "same", "candidate": matches[0]} if matches else {"word": "none"}

    def outcome(self) -> dict[str, object]:
        """The cells of a result row: the reviewer's work, and how well the individuals agree with the truth."""
        state = Catalogue(self.folder / "catalogue").state()
        ids = {entry.id: entry.image_id for entry in state.added}
        found = pd.Series({ids[k]: name for k, (name, _) in standings(state).items()})
        links = [event for event in state.history if event.is_link_from(Source.MODEL)]
        wrong = sum(self.rows["identity"][ids[link.a]] != self.rows["identity"][ids[link.b]] for link in links)
        asked = f"{self.questions} ({self.questions / len(self.rows):.2f})"
        return {
            "Questions (per photo)": asked,
            **agreement(self.rows, found),
            "Wrong automatic links": f"{wrong} of {len(links)}",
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


def agreement(rows: pd.DataFrame, found: pd.Series) -> dict[str, str]:
    """Precision and recall of the individuals `found`, over all pairs of photos from different encounters."""
    true = equal_pairs(rows["identity"])
    said = equal_pairs(found[rows.index])
    together = equal_pairs(sightings(rows))
    both = (true & said & ~together).sum()
    animals = rows["identity"].nunique()
    return {
        "Precision": f"{both / (said & ~together).sum():.3f}",
        "Recall": f"{both / (true & ~together).sum():.3f}",
        "Animals": f"{animals} {found.nunique() - animals:+}",
    }


def hidden(work: Path, error_rate: float = 0, merged: dict[str, dict[str, str]] | None = None) -> None:
    """Whole encounters arrive in random order, and each batch is reviewed before the next."""
    table = []
    for name, names in (merged or {name: {} for name in SETS}).items():
        rows = photos(name, "test.csv").replace({"identity": names})
        model = trained(name, work)
        encounter = pd.factorize(sightings(rows))[0]
        batch = np.random.default_rng(0).permutation(encounter.max() + 1)[encounter] % BATCHES
        with TemporaryDirectory() as folder:
            survey = Survey(rows, Path(folder), work / "cache", error_rate)
            for _, part in rows.drop(columns="identity").groupby(batch):
                survey.add(part, model)
                survey.review()
            table.append({"Set": name, "Photos": len(rows), **survey.outcome()})
    print_table(table)


def careless(work: Path) -> None:
    """As `hidden`, with a reviewer who gives 2% of answers wrong."""
    hidden(work, error_rate=0.02)


def relabelled(work: Path) -> None:
    """As `hidden`, with the identities in `RELABELLED` merged."""
    hidden(work, merged=RELABELLED)


def top_ten(work: Path) -> None:
    """A person who looks at each photo's ten best by LNBNN, and never errs."""
    table = []
    for name in SETS:
        rows = photos(name, "test.csv")
        verifier = load(trained(name, work))
        everything = read_data(SHARED / "data" / name / "test.csv").report_or_raise()
        matcher = partial(lnbnn_scores, verifier.model.features.extractor, Cache(work / "cache", 30e9), SHORTLIST)
        found = search(everything, everything, matcher, TOP)
        right = found[found["identity"] == found["query"].map(rows["identity"])]
        animals = UnionFind(zip(sightings(rows)[right["query"]], sightings(rows)[right["image_id"]], strict=True))
        table.append({"Set": name, "Looks": len(found), **agreement(rows, sightings(rows).map(animals.find))})
    print_table(table)


def cold(work: Path) -> None:
    """Only the files are given, and no model. Then again, with every other animal cut down to one photo."""
    table = []
    everything = photos("newt_belly", "train.csv", "test.csv")
    everything = everything.sample(frac=1, random_state=0)
    once = everything["identity"].isin(sorted(set(everything["identity"]))[::2])
    fewer = everything[~(once & everything["identity"].duplicated())]
    for title, rows in {"All": everything, "Half seen once": fewer}.items():
        relabelled_rows = rows.assign(identity=rows.index.to_series().map(RELABELLED_NEWTS).fillna(rows["identity"]))
        with TemporaryDirectory() as folder:
            published = Survey(rows, Path(folder, "published"), work / "cache")
            published.folder.mkdir()
            published.add(rows[["path"]], model=None)
            corrected = Survey(relabelled_rows, Path(copytree(published.folder, Path(folder, "copy"))), work / "cache")
            for identities, survey in {"Published": published, "Relabelled": corrected}.items():
                survey.review()
                table.append({"": title, "Identities": identities, "Photos": len(rows), **survey.outcome()})
    print_table(table)


if __name__ == "__main__":
    run_parts(__doc__, hidden, careless, relabelled, top_ten, cold)
