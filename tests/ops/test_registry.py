import json
from functools import partial

import pytest
from nominees import nominee, skilled_record, split_of
from sklearn.metrics import average_precision_score

from resight.evaluation.gain import chance_gain
from resight.ops import registry, registry_lock
from resight.ops.registry_lock import locked
from resight.ops.store import Store


@pytest.fixture
def store(project):
    store = Store.locate()
    store.prepare()
    return store


@pytest.fixture
def nominate(store, verifier, herd):
    return partial(nominee, store, verifier, herd)


@pytest.fixture
def register(store):
    return lambda entrant: registry.register(store, "contest", entrant, may_promote=True)


def test_each_model_has_its_own_figures_and_links(store, trained):
    metrics = trained.result.metrics
    run = store.client.get_run(trained.result.run_id)
    logged = [store.client.get_logged_model(output.model_id) for output in run.outputs.model_outputs]
    assert sorted(model.name for model in logged) == ["match-state", "photobomb"]
    headline = {"match-state": "average_precision", "photobomb": "photobomb_made/average_precision"}
    for model in logged:
        name = headline[model.name]
        own = {metric.key: metric.value for metric in model.metrics}
        assert own.keys() & set(headline.values()) == {name}
        assert model.params["model.n_estimators"] == "16"
        (link,) = json.loads(model.tags["mlflow.modelVersions"])
        assert link == {"name": f"herd-{model.name}", "version": 1}
        version = store.client.get_model_version(link["name"], "1")
        assert float(version.tags["average_precision"]) == own[name] == metrics[name]
        assert model.model_id in version.description
        assert [point.value for point in store.client.get_metric_history(run.info.run_id, name)] == [metrics[name]]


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
    (lost,) = project.glob(f"mlruns/**/{champion.logged['match-state'].model_id}/**/*.resight")
    lost.unlink()
    outcome = register(nominate(0.99, skill=6))
    assert outcome.alias == "challenger"
    assert "cannot be read" in outcome.why


def test_the_best_of_equal_candidates_seldom_passes_for_better(herd):
    split = split_of(herd.table, herd.pairs)

    def score(record):
        return average_precision_score(split.pairs["label"] == "positive", record["p_positive"])

    gains, needed = [], []
    for contest in range(10):
        champion, *candidates = (skilled_record(split, skill=2, seed=[contest, k]) for k in range(9))
        best = max(candidates, key=score)
        gains.append(score(best) - score(champion))
        needed.append(chance_gain(split, best, champion, len(candidates)))
    assert sum(gain > 0 for gain in gains) >= 7
    assert all(gain < limit for gain, limit in zip(gains, needed, strict=True))
    assert chance_gain(split, best, champion, 1) < needed[-1]


def test_a_stalled_writer_leaves_its_successors_lock(store, monkeypatch):
    monkeypatch.setattr(registry_lock, "LOCK_SECONDS", 0.1)
    stalled_turn = locked(store, "herd")
    stalled = stalled_turn.__enter__()
    with locked(store, "herd") as successor:
        assert not stalled.is_held()
        stalled_turn.__exit__(None, None, None)
        assert successor.is_held()
    assert successor.holder() is None
