from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from resight.data.reading import read_data
from resight.evaluation.matcher_comparison import compare_matchers, rank_cdf
from resight.ops.store import Store


def perfect_matcher(dataset):
    """Return a matcher that scores 1 for two photos of one animal in this dataset, and else 0."""
    identity = dict(zip(dataset.annotations.values(), dataset.table["identity"], strict=True))

    def matcher(search):
        of_queries = [identity[annotation] for annotation in search.queries]
        of_database = [identity[annotation] for annotation in search.database]
        return np.equal.outer(of_queries, of_database).astype(float)

    return matcher


def test_a_smaller_database_loses_rivals_at_random():
    """One of 99 rivals beats the match, and is among 33 of them a third of the time."""
    cdf = rank_cdf(np.ones(200, int), np.full(200, 99), 33, np.random.default_rng(0))

    np.testing.assert_allclose(cdf[:2], [2 / 3, 1], atol=0.02)


def test_a_perfect_matcher_is_told_from_a_useless_one(herd):
    dataset = read_data(herd.table)
    matchers = {"tied": lambda search: np.zeros(search.allowed.shape), "perfect": perfect_matcher(dataset)}
    table = dataset.table.copy()
    table.loc[table["identity"] == "striped-00", "identity"] = None

    comparison = compare_matchers(replace(dataset, table=table), matchers, 20)

    best, worst = comparison.summary.itertuples()
    assert (best.matcher, best.top1, best.ranks_to_review) == ("perfect", 1, 1)
    assert best.review_hours == pytest.approx(len(table) * 3 / 3600)
    assert worst.top10 == 0  # a tie counts against the matcher
    assert worst.ranks_to_review > 0.85 * len(table)
    assert comparison.photos == len(table)  # the photos with no identity are distractors


def test_a_matcher_that_often_wins_beats_chance_though_its_misses_come_last(herd):
    dataset = read_data(herd.table)
    perfect = perfect_matcher(dataset)
    rng = np.random.default_rng(0)

    def chance(search):
        return rng.random(search.allowed.shape)

    def often(search):
        return np.where(chance(search) < 0.7, perfect(search), 0.0)

    comparison = compare_matchers(dataset, {"chance": chance, "often": often}, 40)

    assert comparison.as_dict()["recommended"]["matcher"] == "often"


@pytest.mark.slow
def test_compare_recommends_draws_and_logs(cli, project, herd):
    flags = "--matcher", "verifier", "--matcher", "i3s", "--queries", 6, "--where", "species=spotted", "--json"

    result = cli("compare", herd.table, "-o", "out", *flags).json

    assert result["recommended"]["matcher"] == "verifier"
    assert "flatters the verifier" in result["notes"][0]
    assert {path.name for path in Path("out").glob("*.png")} == {"rank_cdf.png", "database_size.png"}
    curves = pd.read_csv("out/rank_curves.csv").groupby(["matcher", "size", "matches"])
    assert curves["cdf"].is_monotonic_increasing.all()
    logged = Store.locate().client.get_run(result["run_id"]).data
    assert logged.metrics["verifier/top1"] == result["recommended"]["top1"]


@pytest.mark.slow
def test_compare_needs_no_model(cli, herd):
    done = cli("compare", herd.table, "-o", "out", "--queries", 1, "--where", "species=spotted")

    assert "The verifier was left out" in done.out
    assert "amphident" in done.out


def test_compare_needs_recaptures_and_other_animals(cli, herd):
    done = cli("compare", herd.table, "-o", "out", "--matcher", "fast", "--where", "identity=striped-00")

    assert done.code == 2
    assert "known recaptures" in done.err
    assert not Path("out").exists()
