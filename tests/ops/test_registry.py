"""The champion rule, aliases and the lock, with nominees of a chosen skill in place of training runs."""

from functools import partial

import pytest
from nominees import nominee, skilled_record, split_of
from sklearn.metrics import average_precision_score

import resight
from resight import InputError
from resight.evaluation.gain import chance_gain
from resight.ops import registry, registry_lock
from resight.ops.registry_lock import locked


@pytest.fixture
def nominate(store, verifier, herd):
    return partial(nominee, store, verifier, herd)


@pytest.fixture
def register(store):
    return lambda entrant: registry.register(store, "contest", entrant, may_promote=True)


def test_only_a_gain_beyond_chance_replaces_the_champion(store, nominate, register):
    register(nominate(0.60, skill=2))
    store.client.delete_model_version_tag("contest-match-state", "1", "candidates")  # as in an older store

    lucky = register(nominate(0.63, skill=2, seed=1, candidates=4))
    assert (lucky.alias, lucky.champion) == ("challenger", 1)
    assert "within chance" in lucky.why
    assert "best of 4 candidates" in lucky.why

    better = register(nominate(0.99, skill=6, seed=2))
    assert (better.alias, better.champion) == ("champion", 3)
    assert "best of 5 candidates" in better.why


def test_a_worse_version_is_the_challenger_until_it_is_promoted_by_hand(store, nominate, register):
    register(nominate(0.9, skill=4))
    assert register(nominate(0.2, skill=0)).alias == "challenger"

    registry.promote("contest", 2)

    assert resight.load("contest").version == "contest:2"
    for entry in ("contest-match-state", "contest-photobomb"):
        assert store.client.get_registered_model(entry).aliases == {"champion": 2}


def test_a_model_that_was_not_promoted_must_be_asked_for_in_full(store, nominate):
    outcome = registry.register(store, "other", nominate(0.9, skill=4), may_promote=False)

    assert (outcome.alias, outcome.champion) == ("challenger", None)
    with pytest.raises(InputError, match="several models"):
        resight.load()
    with pytest.raises(InputError, match="other@challenger"):
        resight.load("other")


def test_a_better_score_on_other_terms_does_not_win(nominate, register, verifier):
    register(nominate(0.2, skill=0))
    config = verifier.card["config"]
    looser = config | {"budget": config["budget"] | {"false_match": 0.4}}
    for change, why in (({"fingerprint": "other"}, "other data"), ({"config": looser}, "another error budget")):
        outcome = register(nominate(0.99, skill=6, **change))
        assert outcome.alias == "challenger"
        assert why in outcome.why


def test_a_champion_whose_file_is_lost_does_not_stop_a_run_from_registering(nominate, register, project):
    champion = nominate(0.2, skill=0)
    register(champion)
    model_id = champion.logged["match-state"].model_id
    (lost,) = project.glob(f"mlruns/**/{model_id}/**/*.resight")
    lost.unlink()
    outcome = register(nominate(0.99, skill=6))
    assert outcome.alias == "challenger"
    assert "cannot be read" in outcome.why


def test_the_best_of_equal_candidates_seldom_passes_for_better(herd):
    split = split_of(herd.table, herd.pairs)

    def score(record):
        return average_precision_score(split.pairs["label"] == "positive", record["p_positive"])

    gains = []
    needed = []
    for contest in range(10):
        champion, *candidates = (skilled_record(split, skill=2, seed=[contest, k]) for k in range(9))
        best = max(candidates, key=score)
        gains.append(score(best) - score(champion))
        needed.append(chance_gain(split, best, champion, len(candidates)))
    assert sum(gain > 0 for gain in gains) >= 7
    assert all(gain < limit for gain, limit in zip(gains, needed, strict=True))
    assert chance_gain(split, best, champion, 1) < needed[-1]


def test_the_next_write_repairs_the_mirror_and_outlasts_a_dead_lock(store, monkeypatch):
    client = store.client
    client.delete_registered_model_alias("herd-photobomb", "champion")
    client.create_registered_model("herd-resight-lock")
    monkeypatch.setattr(registry_lock, "LOCK_SECONDS", 0.3)

    registry.promote("herd", 1)

    assert client.get_registered_model("herd-photobomb").aliases == {"champion": 1}
    assert len(client.search_registered_models()) == 2


def test_a_stalled_writer_leaves_its_successors_lock(store, monkeypatch):
    monkeypatch.setattr(registry_lock, "LOCK_SECONDS", 0.1)
    stalled_turn = locked(store, "herd")
    stalled = stalled_turn.__enter__()
    with locked(store, "herd") as successor:
        assert not stalled.is_held()
        stalled_turn.__exit__(None, None, None)
        assert successor.is_held()
    assert successor.holder() is None
