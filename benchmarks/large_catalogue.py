"""How the time to open a review, to answer, to list the individuals and to add a photo grows with the catalogue.

Describing so many photos would take hours, so the log, the scores and the index are fabricated. Each annotation is a
box of its own on one of a few synthetic photos, so that the candidates of a photo that is added can really be verified.
"""

import argparse
import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
from common import ROOT, print_table
from fastapi.testclient import TestClient

import resight
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.linking import link_automatically
from resight.catalogue.looking_again import _looks_to_take
from resight.catalogue.records import Entry, Score, Search, SearchResults
from resight.catalogue.searcher import Searcher
from resight.catalogue.store import CatalogueStore
from resight.data.herd.survey import Herd, write_herd
from resight.data.photos import Photo, open_photo
from resight.model.likeness import USUAL_WEIGHTS
from resight.model.linking import Linking
from resight.retrieval import index
from resight.runtime.cache import Cache
from resight.runtime.workers import computing
from resight.web.review.app import create_review

SIZES = (2_000, 100_000)
#: About what training finds for nyala.
LINKING = Linking(0.01, 250, 50.0, start=-2.0, scale=1.0, new=0.01, recaptured=50, weights=USUAL_WEIGHTS)
PHOTOS_PER_ANIMAL = 3.3
UNPLACED_SHARE = 0.05
ANSWERED_SHARE = 0.2  # of the resightings. The others are the model's links
SCORES_PER_SEARCH = 10
#: A real annotation has up to 800. A look-up in the inverted index reads a fixed number, however many there are.
KEYPOINTS = 40
ANSWERS = 80
PHOTOS_ADDED = 9
#: What a person asks of the list of individuals.
LISTINGS = [{}, {"page": 2}, {"page": 400}, {"find": "R-01"}, {"find": "img_77"}, {"order": "latest"}]


def fabricate(store: CatalogueStore, model: resight.Verifier, photos: list[Photo], size: int) -> None:
    """Fill a new catalogue with so many annotations, which have all been searched for and mostly placed."""
    rng = np.random.default_rng(0)
    store.create(model)
    photos = [store.keep_photo(photo) for photo in photos]
    entries = []
    for number in range(1, size + 1):
        photo = replace(photos[number % len(photos)], picture=f"{number:032x}")
        box = [number % 317 / 100, number // 317 / 100, photo.width - 4, photo.height - 4]
        day = np.datetime64("2020-01-01T12:00:00") + number * 600
        cells = {"image_id": f"IMG_{number}", "path": f"IMG_{number}.jpg", "bbox": json.dumps(box), "time": str(day)}
        entries.append(Entry(number, 2, photo, None, cells | {"viewpoint": "left", "added_from": "fabricated"}))

    events, scores = log_and_scores(entries, rng)
    with store.transaction("fabricated") as transaction:
        transaction.put_entries(entries)
        transaction.append(events)
        transaction.add_results(SearchResults([Search(entry.search_key, entry.id) for entry in entries], scores))
        state = transaction.state
        looks = [record for animal in state.animals for _, record in _looks_to_take(state, animal)]
        transaction.add_results(SearchResults(looks))
    with store.transaction() as transaction:
        link_automatically(transaction)

    extractor = model.model.features.extractor
    real = np.concatenate([index._keypoints_of(extractor, store.cache, entry.annotation) for entry in entries[:60]])

    def random_keypoints(*_: object) -> np.ndarray:
        keypoints = real[rng.integers(len(real), size=KEYPOINTS)]
        noise = rng.integers(-12, 13, keypoints["descriptor"].shape)
        keypoints["descriptor"] = (keypoints["descriptor"] + noise).clip(-128, 127)
        return keypoints

    with mock.patch.object(index, "_keypoints_of", random_keypoints):
        Searcher(store, store.state())


def log_and_scores(entries: list[Entry], rng: np.random.Generator) -> tuple[list[Event], list[Score]]:
    """Each annotation matches earlier ones of its animal, and scores as strangers do with random others."""
    earlier: dict[int, list[Entry]] = {}
    events = []
    scores = []
    for entry, animal in zip(entries, rng.integers(len(entries) / PHOTOS_PER_ANIMAL, size=len(entries)), strict=True):
        own = earlier.setdefault(animal, [])
        is_unplaced = rng.random() < UNPLACED_SHARE
        is_answered = rng.random() < ANSWERED_SHARE
        strangers = [entries[row] for row in rng.integers(len(entries), size=SCORES_PER_SEARCH - len(own[-5:]))]
        log_odds = [*rng.normal(3 if is_unplaced or is_answered else 9, 1, len(own[-5:]))]
        log_odds += [*rng.gumbel(-3, 0.8, len(strangers))]
        for other, p in zip(own[-5:] + strangers, 1 / (1 + np.exp(-np.array(log_odds))), strict=True):
            if other is not entry:
                scores.append(Score(entry.search_key, other.search_key, float(p), linkable=True))
        if is_unplaced:
            continue
        if not own:
            events.append(Event(EventKind.NEW, entry.id, value=f"R-{len(earlier):04}", source=Source.MODEL))
        elif is_answered:
            events.append(Event(EventKind.POSITIVE, entry.id, own[-1].id))
        else:
            events.append(Event(EventKind.POSITIVE, entry.id, own[-1].id, "0.9999", Source.MODEL))
        own.append(entry)
    return events, scores


def measure(folder: Path, new_photos: list[Path]) -> dict[str, float]:
    """Open the review, answer, list and add photos, and return the wall seconds that each took."""
    start = time.perf_counter()
    catalogue = resight.open_catalogue(folder)
    client = TestClient(create_review(catalogue, "benchmark"), "http://localhost")
    progress = client.get("/progress").json()
    opening = time.perf_counter() - start

    answers = []
    for _ in range(1 + ANSWERS):
        question = progress["question"]
        word = "same" if question["candidates"][0]["p"] > 0.001 else "none"
        given = {"revision": progress["revision"], "subject": question["id"], "word": word}
        start = time.perf_counter()
        progress = client.post("/answer", json=given).raise_for_status().json()
        answers.append(time.perf_counter() - start)

    listings = []
    for asked in LISTINGS:
        start = time.perf_counter()
        client.get("/animals", params=asked).raise_for_status()
        listings.append(time.perf_counter() - start)

    additions = []
    for photo in new_photos:
        start = time.perf_counter()
        catalogue.add(pd.DataFrame({"path": [photo], "viewpoint": ["left"]}))
        additions.append(time.perf_counter() - start)
    return {
        "Opening, s": opening,
        "First answer, s": answers[0],
        "Later answers, median ms": 1000 * median(answers[1:]),
        "Mean ms": 1000 * mean(answers[1:]),
        "Individuals": progress["individuals"],
        "First list, ms": 1000 * listings[0],
        "Later lists, mean ms": 1000 * mean(listings[1:]),
        "First photo, s": additions[0],
        "Later photos, median s": median(additions[1:]),
        "Mean s": mean(additions[1:]),
    }


def main() -> None:
    """Print a row for each size, and the ratio of the largest's to the smallest's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and keep the fabricated catalogues")
    args = parser.parse_args()
    with TemporaryDirectory() as temporary, computing(workers=1):
        work = (args.keep or Path(temporary)).resolve() / "large"
        os.environ["RESIGHT_CACHE"] = str(work / "cache")
        table, _ = write_herd(Herd(animals=18, encounters=3), work / "herd", Cache.default())
        paths = [table.parent / path for path in pd.read_csv(table)["path"].unique()]
        stored = resight.load(ROOT / "tests" / "stored" / "format-4.resight").for_any_species()
        model = resight.Verifier(stored.model.with_card(linking=LINKING))

        rows = {}
        for size in args.sizes:
            if not (work / str(size)).exists():
                fabricate(CatalogueStore(work / str(size)), model, list(map(open_photo, paths[:-PHOTOS_ADDED])), size)
            os.environ["RESIGHT_CACHE"] = str(Path(temporary, f"cache {size}"))  # so that no size gains from another
            rows[f"{size:,}"] = measure(
                Path(shutil.copytree(work / str(size), Path(temporary, str(size)))), paths[-PHOTOS_ADDED:]
            )
    times = pd.DataFrame(rows).T
    times.loc["Ratio"] = times.iloc[-1] / times.iloc[0]
    print_table(times.round(2).reset_index(names="Annotations").to_dict("records"))


if __name__ == "__main__":
    main()
