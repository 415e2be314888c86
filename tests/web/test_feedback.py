"""What the service keeps, the labels that come back, the error rates that they show, and training on them."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from helpers import STORED, metric_values, save, survey, texture
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resight.data.reading import read_data
from resight.data.rows import read_row
from resight.ops.feedback import with_labelled_pairs
from resight.runtime.cache import digest
from resight.training.labels import population_of
from resight.training.split import split_animals
from resight.verifier import Verdict
from resight.web.feedback.app import create_feedback_review
from resight.web.feedback.rates import error_rates
from resight.web.feedback.store import ROW_BYTES, FeedbackStore, Full
from resight.web.service import create_app
from resight.web.service.keeping import Keeper, is_sampled
from resight.web.settings import Settings

FILES = {"a": (STORED / "a.jpg").read_bytes(), "b": (STORED / "b.jpg").read_bytes()}
REVIEW = Verdict(0.5, 0.5, 0, 0, "review", "", "full", "m:1")
CARD = {"config": {"budget": {"false_match": 0.01, "missed_match": 0.05}}}


@pytest.fixture
def store():
    made = FeedbackStore(Path("kept"))
    made.create()
    return made


def annotation(seed, **cells):
    """One of a few small photos."""
    return read_row({"path": save(f"{seed}.png", texture(seed, (30, 40))), **cells})


def keep(store, first, second, sampled=False, max_bytes=1e9):
    """Keep the pair of two such photos, and return its id."""
    store.keep(f"{first}-{second}", (annotation(first), annotation(second)), REVIEW, sampled, max_bytes)
    return f"{first}-{second}"


def test_by_default_a_label_is_counted_and_logged_and_no_photo_is_kept(client, log):
    verdict = client.post("/verify", files=FILES).json()

    taken = client.post("/feedback", data={"id": verdict["id"], "label": "negative"})

    of_verdict, of_label = map(json.loads, log.read_text().splitlines()[-2:])
    assert taken.json() == {"kept": False}
    assert (of_verdict["id"], of_label["label"]) == (of_label["id"], "negative")
    assert metric_values(client)["resight_feedback_total", "negative"] == 1
    assert [*log.parent.iterdir(), *Path().iterdir()] == [log]


@pytest.mark.parametrize(
    ("form", "field"), [({"id": "../x", "label": "positive"}, "id"), ({"id": "0" * 32, "label": "yes"}, "label")]
)
def test_bad_feedback_names_its_field(client, form, field):
    assert client.post("/feedback", data=form).json()["field"] == field


@pytest.mark.slow
def test_kept_pairs_take_labels_which_the_metrics_and_drift_measure(photo, cli):
    stored = STORED / "format-4.resight"
    settings = Settings(workers=1, feedback=Path("kept").absolute(), feedback_sample=1, log=Path("log").absolute())
    with TestClient(create_app(stored, settings)) as client:
        match = client.post("/verify", files=FILES).json()
        ranked = client.post(
            "/rank", files=[("query", FILES["b"]), ("candidates", FILES["a"]), ("candidates", photo.read_bytes())]
        ).json()
        for label in ("positive", "negative"):  # the second corrects the first
            assert client.post("/feedback", data={"id": match["id"], "label": label}).json() == {"kept": True}
        client.post("/explain", files=FILES)
        metrics = metric_values(client)

    assert ranked["candidates"][0]["verdict_id"] == match["id"]
    assert (metrics["resight_error_rate", "false_match"], metrics["resight_error_budget", "false_match"]) == (1, 0.05)
    assert metrics[("resight_sample_unlabelled",)] == 1
    drift = cli("drift", "log", "--model", stored, "--feedback", "kept", "-o", "drift.html")
    assert "False matches: 1 of 1 sampled non-matches (100.00%), against a budget of 5.00%." in drift.out
    assert drift.out.startswith("2 pairs")
    assert "unreadable" not in drift.out
    assert "1 of 1 pairs in the random sample" in Path("drift.html").read_text()


def test_every_review_is_kept_but_only_the_random_sample_is_measured(store):
    keeper = Keeper(Settings(feedback=store.folder, feedback_sample=0.25))
    pair = annotation(1), annotation(2)
    ids = {decision: [digest(decision, k) for k in range(40)] for decision in ("review", "positive")}

    for decision, pair_ids in ids.items():
        for pair_id in pair_ids:
            keeper.keep_if_wanted(pair_id, pair, replace(REVIEW, decision=decision))
            store.label(pair_id, "negative", None)

    drawn = {decision: sum(is_sampled(each, 0.25) for each in pair_ids) for decision, pair_ids in ids.items()}
    assert 12 < sum(drawn.values()) < 28
    assert store.counts() == (40 + drawn["positive"], 0)
    assert store.sample_of("m:1") == {(decision, "negative"): count for decision, count in drawn.items()}
    assert not store.sample_of("m:2")


def test_the_rates_are_of_the_pairs_that_could_have_had_the_error():
    decisions = {("positive", "negative"): 3, ("review", "negative"): 97, ("positive", None): 50}
    decisions |= {("incomparable", "positive"): 2, ("negative", "positive"): 1, ("positive", "positive"): 7}

    false_match, missed_match = error_rates(Counter(decisions), CARD)

    # Within these budgets, 3 or more of 100 have a chance of 7.9%, and 3 or more of 10 have one of 1.2%.
    assert (false_match.rate, false_match.over_budget) == (0.03, False)
    assert (missed_match.rate, missed_match.over_budget) == (0.3, True)
    assert [(each.rate, each.over_budget) for each in error_rates(Counter(), CARD)] == [(None, False)] * 2


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(4, 7), st.booleans(), st.booleans()), max_size=10))
def test_the_cap_holds_and_costs_no_label_and_no_kept_pairs_photo(tmp_path_factory, steps):
    store = FeedbackStore(tmp_path_factory.mktemp("kept"))
    store.create()
    labelled = set()
    for first, second, sampled, gets_a_label in steps:
        try:
            pair_id = keep(store, first, second, sampled, max_bytes=5000)
        except Full:
            continue
        if gets_a_label and store.label(pair_id, "positive", None):
            labelled.add(pair_id)

    files = set(store.folder.glob("photos/*"))
    assert sum(file.stat().st_size for file in files) <= 5000
    assert {pair.id for pair in store.labelled()} == labelled
    assert {Path(row["path"]) for pair in store.labelled() + store.unlabelled(99) for row in pair.rows} == files


def test_a_review_never_pushes_out_the_sample(store):
    sampled = keep(store, 0, 1, sampled=True)
    one_pair = ROW_BYTES + sum(file.stat().st_size for file in store.folder.glob("photos/*"))
    keep(store, 2, 3)

    newest = keep(store, 4, 5, max_bytes=2.5 * one_pair)

    assert [pair.id for pair in store.unlabelled(9)] == [sampled, newest]
    with pytest.raises(Full):
        keep(store, 6, 7, max_bytes=1.5 * one_pair)


def test_a_folder_of_other_things_is_not_taken_for_feedback(cli, stored):
    survey("photos/t.csv", "1a")

    assert "holds other things" in cli("serve", "--model", stored, "--feedback", "photos").err
    assert "holds no feedback" in cli("review", "--feedback", "photos").err


def test_reviewers_get_their_own_pairs_the_sample_first_and_undo_their_own_answers(store):
    hard, drawn = keep(store, 0, 1), keep(store, 2, 3, sampled=True)
    client = TestClient(create_feedback_review(store, "root"), "http://127.0.0.1:8000")

    def act(browser, path, **fields):
        return client.post(path, json={"browser": browser, **fields}).json()

    assert [client.get("/progress", params={"browser": each}).json()["pair"]["id"] for each in "xy"] == [drawn, hard]
    act("x", "/answer", pair=drawn, label="positive")
    assert act("y", "/answer", pair=hard, label="negative", photobomb=True)["pair"] is None
    assert "their answer stays" in act("x", "/answer", pair=hard, label="positive")["detail"]
    assert [pair[2:] for pair in store.labelled()] == [("negative", True), ("positive", None)]
    assert act("x", "/undo")["pair"]["id"] == drawn
    assert act("x", "/skip", pair=drawn)["pair"]["id"] == drawn  # since no other is left
    store.label(hard, "incomparable", None)  # as a client would
    assert "another label since" in act("y", "/undo")["detail"]
    assert [pair.label for pair in store.labelled()] == ["incomparable"]


def test_training_takes_the_labelled_pairs_with_their_boxes_and_keeps_each_in_one_fold(store, herd):
    dataset = read_data(herd.table).report_or_raise()
    known_id, known = next(iter(dataset.annotations.items()))
    new = annotation(0, bbox="[2, 2, 30, 20]", time="31/05/2024 10:00", viewpoint="L", identity="Ada", length="7")
    store.keep("mixed", (known, new), REVIEW, False, 1e9)
    store.label("mixed", "positive", None)
    for first in range(1, 13, 2):
        store.label(keep(store, first, first + 1), "negative", None)
    keep(store, 20, 21)

    merged, (pairs,) = with_labelled_pairs(dataset, [store.folder])

    mixed = pairs.iloc[-1]
    assert (len(merged.table) - len(dataset.table), len(pairs), mixed["a"]) == (13, 7, known_id)
    found = merged.annotations[mixed["b"]]
    assert (found.key, found.time, found.viewpoint, dict(found.other_cells)["length"]) == (
        new.key,
        new.time,
        "left",
        "7",
    )
    assert "Ada" not in set(merged.table["identity"])
    assert split_animals(population_of(merged, [pairs], 1)).straddling == 0
