"""Contributions are checked on trees that are small enough to work out by hand, and on the stored models."""

import json
import pickle
import re
from dataclasses import asdict, dataclass, fields, replace
from itertools import count

import numpy as np
import pandas as pd
import pytest
from helpers import STORED
from sklearn.ensemble import HistGradientBoostingClassifier

import resight
from resight.features.feature_set import FeatureSet
from resight.features.group import FeatureGroup
from resight.model.calibration import Calibration
from resight.model.contributions import group_contributions, reference_features
from resight.model.decision import Thresholds
from resight.model.forest import LEAF, Forest
from resight.model.model import Model
from resight.vision.description import Extractor

A, B, STRANGER = STORED / "a.jpg", STORED / "b.jpg", STORED / "tray-a.jpg"


@dataclass(frozen=True)
class Named(FeatureGroup):
    """A group whose one feature has the group's name."""

    kind: str

    @property
    def names(self):
        return [self.kind]

    describe = measure = None


def model_of(groups, *trees):
    """A tree is a leaf's `p_positive`, or a column, its tree for values up to 0 or missing, and that for the rest."""
    nodes = {}
    numbers = count()

    def add(tree):
        number = next(numbers)
        if isinstance(tree, tuple):
            nodes[number] = (tree[0], [add(tree[1]), add(tree[2])], [0, 0, 0])
        else:
            nodes[number] = (LEAF, [0, 0], [tree, 1 - tree, 0])
        return number

    roots = np.array([add(tree) for tree in trees], np.int32)
    feature, children, values = zip(*(nodes[number] for number in sorted(nodes)), strict=True)
    forest = Forest(
        roots=roots,
        feature=np.array(feature, np.int32),
        threshold=np.zeros(len(nodes)),
        nan_goes_left=np.ones(len(nodes), bool),
        children=np.array(children, np.int32),
        leaf_values=np.array(values, float),
    )
    features = FeatureSet(Extractor(), tuple(map(Named, groups)))
    return Model(features, tuple(groups), forest, forest, Calibration(), Thresholds(0.9, 0.1, None))


def test_groups_that_need_each_other_share_the_credit_and_an_unused_one_gets_none():
    needs_a_and_b = (0, 0.1, (1, 0.1, 0.9))
    c_speaks_against = (2, 0.5, 0.3)
    model = model_of("abcd", needs_a_and_b, c_speaks_against)
    baseline, contributions = group_contributions(model, pd.Series(1.0, list("dcba")))
    assert baseline["p_positive"] == pytest.approx(0.3, abs=0.002)
    assert contributions["p_positive"].to_dict() == pytest.approx({"a": 0.2, "b": 0.2, "c": -0.1, "d": 0}, abs=0.002)


def test_the_reference_pair_lies_at_each_features_topmost_splits():
    model = model_of("abc", (0, (0, 0.1, 0.2), (1, 0.3, 0.4)), (0, 0.5, 0.6))
    thresholds = np.zeros(10)
    thresholds[[0, 1, 4, 7]] = 4, 1, 9, 6  # the splits, as they are written above
    model = replace(model, match_state=replace(model.match_state, threshold=thresholds))
    np.testing.assert_array_equal(reference_features(model), [5, 9, np.nan])


def test_many_groups_each_get_their_own_part():
    gains = np.linspace(0, 0.5, 20)
    groups = [f"group {k}" for k in range(20)]
    model = model_of(groups, *((k, 0.25, 0.25 + gain) for k, gain in enumerate(gains)))
    _, contributions = group_contributions(model, pd.Series(1.0, groups))
    np.testing.assert_allclose(contributions["p_positive"], gains / 20, atol=1e-4)


def test_boosted_trees_credit_the_group_that_the_labels_follow():
    vectors = np.random.default_rng(0).normal(size=(300, 2))
    is_no_match = (vectors[:, 1] < 0).astype(int)
    fitted = HistGradientBoostingClassifier(max_iter=20).fit(vectors, is_no_match)
    model = replace(model_of("ab", 0.5), match_state=Forest.from_boosting(fitted, 3, np.arange(2)))
    for pair in ([2.0, -2.0], [2.0, 2.0]):
        baseline, contributions = group_contributions(model, pd.Series(pair, list("ab")))
        moved = baseline["p_positive"] + contributions["p_positive"]["b"]
        assert moved == pytest.approx(fitted.predict_proba([pair])[0, 0], abs=0.01)


@pytest.mark.parametrize("file", ["format-1.resight", "format-3.resight", "b1d552b/model.resight"])
def test_a_stored_models_contributions_add_up_to_its_verdict(file):
    verifier = resight.load(STORED / file)
    verdict = verifier.verify(A, B)
    explanation = verdict.explain()
    total = explanation.baseline + explanation.contributions.sum()
    assert total.to_dict() == pytest.approx({name: getattr(verdict, name) for name in total.index}, abs=1e-9)
    assert explanation.thresholds == verifier.card["thresholds"]
    moves = explanation.contributions["p_positive"]
    assert moves.abs().is_monotonic_decreasing
    assert moves.iloc[0] > 0  # the two photos show one animal
    assert moves["metadata"] == 0  # they have none
    assert verifier.verify(B, A).explain().to_dict() == explanation.to_dict()


def test_a_verdict_is_still_just_its_fields(cascading):
    verdict = cascading.verify(A, B)
    plain = resight.Verdict(**asdict(verdict))
    assert list(vars(verdict)) == [field.name for field in fields(verdict)]
    assert (verdict, hash(verdict), repr(verdict)) == (plain, hash(plain), repr(plain))
    assert pickle.dumps(verdict) == pickle.dumps(plain)
    assert pickle.loads(pickle.dumps(verdict)) == verdict
    for copy in (pickle.loads(pickle.dumps(verdict)), replace(verdict, p_positive=0)):
        with pytest.raises(resight.ResightError, match="Verify the pair again"):
            copy.explain()


def test_a_blank_photo_is_not_explained_by_features(cascading):
    explanation = cascading.verify(A, np.zeros((99, 99))).explain()
    assert explanation.contributions.empty and not explanation.thresholds
    assert "too few keypoints" in str(explanation)


def test_a_stopped_pair_is_explained_by_the_cascade(cascading):
    verdict = cascading.verify(A, STRANGER, cascade=True)
    explanation = verdict.explain()
    assert explanation.contributions.empty
    assert explanation.thresholds == {"reject": cascading.model.cascade.reject}
    assert f"stopped this pair at its stage {verdict.stage!r}" in str(explanation)


def test_the_text_tells_close_numbers_apart_and_says_what_held_a_rejection_back(cascading):
    p_positive = cascading.verify(A, STRANGER).p_positive
    sure_of_a_match = model_of("a", 1.0).match_state
    thresholds = Thresholds(None, p_positive + 1e-5, None)
    model = replace(cascading.model, thresholds=thresholds, fold_forests=(sure_of_a_match,))
    text = str(resight.Verifier(model).verify(A, STRANGER).explain())
    assert text.startswith("review: ")
    assert "accept is off" in text and "at least one did not" in text
    value, threshold = re.search(r"p_positive (\S+) is below reject, (\S+)\.", text).groups()
    assert float(value) < float(threshold)


def test_a_groups_name_stays_text_in_a_notebook(cascading):
    explanation = cascading.verify(A, B).explain()
    renamed = replace(explanation, contributions=explanation.contributions.rename(index={"metadata": "<b>mine"}))
    assert "&lt;b&gt;mine" in renamed._repr_html_()


def test_the_command_explains_only_if_asked(cli, stored, cascading):
    arguments = "verify", A, B, "--model", stored
    explanation = cascading.verify(A, B).explain()
    expected = cli(*arguments, "--json").json | {"explanation": json.loads(json.dumps(explanation.to_dict()))}
    assert cli(*arguments, "--explain", "--json").json == expected
    assert cli(*arguments, "--explain").out == f"{cli(*arguments).out}\n{explanation.details()}\n"
