"""Write what a release stores, so that later releases can be tested against it.

Run it with that release installed, and give it a new folder: `python write_release.py FOLDER`. It trains a model on
a small synthetic herd, fills and reviews a catalogue, and serves some pairs with a log. `expected.json` then holds the
release's verdicts, individuals and drift result.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pandas as pd

import resight

#: The features are the defaults. The budgets are loose, so that so small a herd still gets automatic decisions.
SETTINGS = [
    "data.herd.animals=20",
    "data.herd.encounters=3",
    "model.n_estimators=48",
    "budget.false_match=0.05",
    "budget.missed_match=0.2",
    "budget.false_link=0.1",
    "budget.missed_link=0.1",
    "report.queries=0",
    "report.gallery=0",
]
CATALOGUED_ANIMALS = 6
NAMED_ANIMALS = 2
SCORED_PHOTOS = 12
PORT = 8741


def run(*arguments):
    """Run a command, and return its JSON result."""
    command = [sys.executable, "-m", "resight", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


@contextmanager
def serving(ready, *arguments):
    """Run one of the servers, and yield a client for it once the route `ready` answers."""
    command = [sys.executable, "-m", "resight", *arguments, "--port", str(PORT)]
    client = httpx.Client(base_url=f"http://127.0.0.1:{PORT}", timeout=300, trust_env=False)
    with subprocess.Popen(command) as server, client:
        try:
            while not is_ready(client, ready):
                time.sleep(1)
            yield client
        finally:
            server.terminate()


def is_ready(client, route):
    try:
        return client.get(route).is_success
    except httpx.TransportError:
        return False


def train():
    """Draw the herd, and train on its table as a user would. A model of the demo itself would link nothing."""
    run("train", *SETTINGS)
    run("train", "demo/annotations.csv", "--pairs", "demo/pairs.csv", "--name", "herd", *SETTINGS)
    run("export", "--model", "herd", "-o", "model.resight")


def fill_catalogue():
    """Add a table of named photos, and then one of unnamed photos. Returns the rows of both, with their true names."""
    herd = pd.read_csv("demo/annotations.csv", dtype=str)
    animals = herd["identity"].unique()
    rows = herd[herd["identity"].isin(animals[:CATALOGUED_ANIMALS])]
    named = rows["identity"].isin(animals[:NAMED_ANIMALS]) & rows["encounter"].str.endswith("-0")
    rows[named].to_csv("demo/named.csv", index=False)
    rows[~named].drop(columns="identity").to_csv("demo/unnamed.csv", index=False)
    run("identify", "demo/named.csv", "--catalogue", "catalogue", "--model", "model.resight")
    run("identify", "demo/unnamed.csv", "--catalogue", "catalogue")
    return pd.concat([rows[named], rows[~named]], ignore_index=True)


def review(rows):
    """Record every kind of action that the review page has."""
    with serving("/progress", "review", "--catalogue", "catalogue", "--by", "Ada") as client:

        def act(route, **fields):
            revision = client.get("/progress").json()["revision"]
            return client.post(route, json={"revision": revision, **fields}).raise_for_status().json()

        def true_name(animal):
            return rows["identity"][animal["photos"][0]["id"] - 1]

        def answer(word=None):
            question = client.get("/progress").json()["question"]
            if question is None:
                return
            names = [true_name(candidate["other"]) for candidate in question["candidates"]]
            subject = true_name(question["subject"])
            if word and names:
                act("/answer", subject=question["id"], word=word, candidate=len(names) - 1)
            elif subject in names:
                act("/answer", subject=question["id"], word="same", candidate=names.index(subject))
            else:
                act("/answer", subject=question["id"], word="none")

        for word in ("unsure", "photobomb", "different", None, None):
            answer(word)
        act("/exclude", photos=[3])
        act("/undo")
        act("/exclude", photos=[len(rows)])
        act("/box", photo=len(rows) - 2, box=[0.1, 0.1, 0.8, 0.8])
        largest = max(client.get("/animals").json()["animals"], key=lambda animal: animal["count"])
        dossier = client.get(f"/animals/{largest['cover']['id']}").json()
        act("/split", photos=[dossier["photos"][-1]["id"]])
        act("/revoke", decision=dossier["decisions"][0]["id"])
        answer()


def serve(rows):
    """Log the verdicts on every pair of the rows."""
    arguments = ["serve", "--model", "model.resight", "--workers", "1", "--log", "service.jsonl"]
    with serving("/readyz", *arguments) as client:
        for a, b in combinations(rows.itertuples(), 2):
            files = {"a": Path("demo", a.path).read_bytes(), "b": Path("demo", b.path).read_bytes()}
            meta = {"meta_a": json.dumps({"bbox": a.bbox}), "meta_b": json.dumps({"bbox": b.bbox})}
            client.post("/verify", files=files, data=meta).raise_for_status()


def keep(rows, folder):
    """Copy the stored files to `folder`, and write there what the release makes of them."""
    (folder / "photos").mkdir(parents=True)
    for path in rows["path"]:
        shutil.copy(Path("demo", path), folder / path)
    rows.to_csv(folder / "annotations.csv", index=False)
    shutil.copy("model.resight", folder)
    shutil.copy("service.jsonl", folder)
    shutil.copytree("catalogue", folder / "catalogue", ignore=shutil.ignore_patterns(".lock"))

    verifier = resight.load("model.resight")
    table = resight.read_annotations(folder / "annotations.csv")
    summary = run("identify", "--catalogue", "catalogue", "-o", "individuals.csv")
    expected = {
        "verdicts": verifier.score(table).to_dict("records"),
        "cascade_verdicts": verifier.score(table, cascade=True).to_dict("records"),
        "individuals": pd.read_csv("individuals.csv", dtype=str, keep_default_na=False).to_dict("records"),
        "summary": {name: summary[name] for name in ("statuses", "individuals", "questions", "model_version")},
        "drift": run("drift", "service.jsonl", "--model", "model.resight"),
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


def main(folder):
    os.environ["LOGNAME"] = "Ada"
    with TemporaryDirectory(prefix="herd-") as work:
        os.chdir(work)
        train()
        rows = fill_catalogue()
        review(rows)
        scored = rows.sort_values("image_id")[:SCORED_PHOTOS]
        serve(scored)
        keep(scored, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
