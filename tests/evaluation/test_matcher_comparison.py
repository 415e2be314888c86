from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import resight
from resight.data.table import annotations_of
from resight.evaluation.matcher_comparison import compare_matchers, rank_cdf
from resight.ops.store import Store


def test_a_smaller_database_loses_rivals_at_random():
    """One of 99 rivals beats the match, and is among 33 of them a third of the time."""
    cdf = rank_cdf(np.ones(200, int), np.full(200, 99), 33, np.random.default_rng(0))
    np.testing.assert_allclose(cdf[:2], [2 / 3, 1], atol=0.02)


def test_the_study_tells_a_perfect_matcher_from_a_useless_one(herd):
    table = resight.read_annotations(herd.table)
    name = dict(zip(annotations_of(table), table["identity"], strict=True))
    table.loc[table["identity"] == "striped-00", "identity"] = None

    def perfect(search):
        return np.equal.outer(*([name[each] for each in side] for side in (search.queries, search.database))) * 1.0

    study = compare_matchers(table, {"tied": lambda search: np.zeros(search.allowed.shape), "perfect": perfect}, 20)
    best, worst = study.summary.itertuples()
    assert (best.matcher, best.top1, best.ranks_to_review) == ("perfect", 1, 1)
    assert best.review_hours == pytest.approx(len(table) * 3 / 3600)
    assert (worst.top10, study.photos) == (0, len(table))  # ties count against, and unnamed photos distract
    assert worst.ranks_to_review > 0.85 * len(table)


def test_compare_recommends_draws_and_logs(cli, project, herd):
    arguments = "--matcher", "verifier", "--matcher", "i3s", "--queries", 6, "--where", "species=spotted", "--json"
    result = cli("compare", herd.table, "-o", "out", *arguments).json
    assert result["recommended"]["matcher"] == "verifier"
    assert "flatters the verifier" in result["notes"][0]
    assert {path.name for path in Path("out").glob("*.png")} == {"rank_cdf.png", "database_size.png"}
    assert (
        pd.read_csv("out/rank_curves.csv").groupby(["matcher", "size", "matches"])["cdf"].is_monotonic_increasing.all()
    )
    logged = Store.locate().client.get_run(result["run_id"]).data
    assert logged.metrics["verifier/top1"] == result["recommended"]["top1"]


def test_compare_needs_no_model_but_needs_recaptures(cli, herd):
    done = cli("compare", herd.table, "-o", "out", "--queries", 1, "--where", "species=spotted")
    assert "The verifier was left out" in done.out
    assert "amphident" in done.out
    done = cli("compare", herd.table, "-o", "none", "--where", "identity=striped-00")
    assert (done.code, "known recaptures" in done.err, Path("none").exists()) == (2, True, False)


def test_a_matcher_that_often_wins_beats_chance_though_its_misses_come_last(herd):
    table = resight.read_annotations(herd.table)
    name, rng = dict(zip(annotations_of(table), table["identity"], strict=True)), np.random.default_rng(0)

    def often(search):
        same = np.equal.outer(*([name[each] for each in side] for side in (search.queries, search.database)))
        return same * (rng.random(same.shape) < 0.7) * 1.0

    study = compare_matchers(table, {"chance": lambda search: rng.random(search.allowed.shape), "often": often}, 40)
    assert study.facts()["recommended"]["matcher"] == "often"
