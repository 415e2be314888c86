"""The sentences with which a report opens, in each situation."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from resight.evaluation.advice import Situation, next_steps
from resight.training.budget import Budget, Cut, cut

GOOD = Situation(
    average_precision=0.96,
    accepted=0.88,
    budget=Budget(false_match=0.005, missed_match=0.05),
    accepting=Cut(0.7, pairs=4000, pairs_needed=900),
    rejecting=Cut(0.9, pairs=400, pairs_needed=80),
    overspent={},
    looser={0.01: 0.9, 0.02: 0.93},
    recaptures=None,
    divided=None,
    suspects=0,
)
#: What differs from `GOOD`, and words that must then stand together in one sentence.
OBSTACLES = {
    "weak": ({"average_precision": 0.31}, ["0.31", "--preview"]),
    "no encounters": ({"recaptures": 0.12}, ["`encounter`", "12%"]),
    "no viewpoints": ({"divided": (7, 20)}, ["`viewpoint`", "7 of 20"]),
    "few pairs": ({"accepting": Cut(None, 200, 600)}, ["600 non-matching", "are 200", "budget.false_match=0.02`"]),
    "no pairs": ({"accepting": Cut(None, 0, 600)}, ["named animals: no pair is accepted"]),
    "over budget": ({"overspent": {"missed_match": 0.11}}, ["11.0% of true matches were rejected", "allows 5.0%"]),
}
IMPROVEMENTS = {
    "suspects": ({"suspects": 14}, ["14 labels", "suspects.csv"]),
    "one suspect": ({"suspects": 1}, ["the label that"]),
    "few recaptures": ({"rejecting": Cut(None, 61, 67)}, ["67 recapture pairs", "budget.missed_match=0.06`"]),
    "tight budget": ({"accepted": 0.6, "looser": {0.01: 0.65, 0.02: 0.75, 0.04: 0.9}}, ["false_match=0.02`", "75%"]),
}


def test_a_good_model_is_to_be_used_and_tested_before_it_travels():
    use, caution = next_steps(GOOD)
    assert "`resight identify`: it accepts 88%" in use
    assert "resight evaluate" in caution


def test_a_model_that_accepts_little_means_reviewing():
    use, _ = next_steps(replace(GOOD, accepted=0.3, looser={}))
    assert "`resight review`, because it accepts only 30%" in use


@pytest.mark.parametrize("name", OBSTACLES)
def test_an_obstacle_comes_first_and_the_model_is_not_recommended(name):
    changes, words = OBSTACLES[name]
    first, second = next_steps(replace(GOOD, **changes))
    assert [word for word in words if word not in first] == []
    assert "Train again" in second


@pytest.mark.parametrize("name", IMPROVEMENTS)
def test_an_improvement_follows_how_to_use_the_model(name):
    changes, words = IMPROVEMENTS[name]
    first, second = next_steps(replace(GOOD, **changes))
    assert "resight identify" in first
    assert [word for word in words if word not in second] == []


def test_the_demo_leads_to_ones_own_photos():
    advice = " ".join(next_steps(replace(GOOD, is_demo=True)))
    assert "resight train DATA" in advice
    assert "identify" not in advice


def test_a_weak_model_is_not_believed_about_labels():
    assert "suspects" not in " ".join(next_steps(replace(GOOD, average_precision=0.2, suspects=50)))


def test_a_decision_that_the_user_turned_off_needs_no_more_pairs():
    turned_off = replace(GOOD, budget=Budget(0, 0), accepting=Cut(None, 4000, 0), rejecting=Cut(None, 400, 0))
    assert "Add photos" not in " ".join(next_steps(turned_off))


def test_the_suggested_budget_can_be_kept_with_the_pairs_that_there_are():
    scores = np.linspace(0, 1, 200)
    animals = np.arange(400).reshape(200, 2)
    advice = next_steps(replace(GOOD, accepting=cut(scores, animals, GOOD.budget.false_match)))[0]
    suggested = float(advice.partition("false_match=")[2].partition("`")[0])
    assert cut(scores, animals, suggested).score is not None


def test_any_mix_of_troubles_gives_two_or_three_sentences():
    troubles = [changes for changes, _ in (OBSTACLES | IMPROVEMENTS).values()]
    for a, b, c, d in combinations(troubles, 4):
        steps = next_steps(replace(GOOD, **(a | b | c | d)))
        assert len(steps) in (2, 3)
        assert all(step.endswith(".") and ". " not in step for step in steps)
