"""Either learner, from its settings to flat arrays in a verifier file."""

import numpy as np
import pytest
from helpers import standard_features
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from resight.data.pairs import STATES
from resight.model.calibration import Calibration
from resight.model.decision import Thresholds
from resight.model.file_format import load_model, save_model
from resight.model.model import Model
from resight.runtime.cache import Cache
from resight.training.fitting import Examples, Learner
from resight.training.learners import LearnerSettings, fit_trees
from resight.vision.description import Extractor

COLUMNS = np.arange(8)
ROUNDS = {"max_iter": 6, "min_samples_leaf": 5, "max_features": 0.7}


def examples(seed, classes, dtype=np.float32):
    """300 vectors and labels. Columns 0 and 1 tell the label by their values, and column 2 by being missing."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, 300)
    vectors = rng.normal(size=(300, len(COLUMNS)))
    vectors[:, :2] += 2 * labels[:, None]
    vectors[:, 1] = vectors[:, 1].round(1)  # with ties, a threshold may be one of the values
    vectors[rng.random(300) < 0.1 + 0.35 * labels, 2] = np.nan
    return vectors.astype(dtype), labels


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32 - 1), dtype=st.sampled_from([np.float32, np.float64]), bins=st.integers(2, 255))
@pytest.mark.parametrize("classes", [[0, 1, 2], [0, 1], [0, 2], [1, 2]], ids=str)
def test_boosted_trees_predict_as_scikit_learn(classes, seed, dtype, bins):
    vectors, labels = examples(seed, classes, dtype)
    vectors[250:, 0] = np.nan  # missing only after training
    vectors[:200, 3] = np.nan  # present only after training
    parameters = ROUNDS | {"max_bins": bins}
    forest, _ = fit_trees(LearnerSettings("boosting", parameters), vectors[:200], labels[:200], STATES, COLUMNS, seed)

    theirs = vectors.astype(np.float32)
    theirs[:, 3] = 0
    boosting = HistGradientBoostingClassifier(**parameters, random_state=seed).fit(theirs[:200], labels[:200])
    expected = np.zeros((300, 3))
    expected[:, classes] = boosting.predict_proba(theirs)
    np.testing.assert_allclose(forest.predict(vectors), expected, rtol=1e-10)


@pytest.mark.parametrize("label", [0, 2])
def test_boosting_on_a_single_class_is_sure_of_it(label):
    vectors, labels = examples(0, [label])
    forest, importances = fit_trees(LearnerSettings("boosting", ROUNDS), vectors, labels, STATES, COLUMNS, 0)
    assert (forest.predict(vectors) == np.eye(3)[label]).all()
    assert not importances.any()


def test_pruned_boosted_trees_use_the_telling_features_and_survive_a_file_and_any_batch(tmp_path):
    vectors, labels = examples(0, [0, 1])
    vectors = vectors[:, ::-1]  # so that the kept columns are not the first
    taught = Examples(list("abcdefgh"), vectors, labels, np.zeros(300, int), tuple(STATES))
    fitted = Learner(taught, LearnerSettings("boosting", ROUNDS, dimensions=2), 0, Cache(tmp_path)).fit([0])
    assert set(fitted.forest.feature) == {-1, 6, 7}
    assert fitted.importances[6:].sum() == pytest.approx(1)

    features = standard_features(Extractor(), (0.8,))
    model = Model(features, features.names, fitted.forest, fitted.forest, Calibration(), Thresholds(None, None, None))
    save_model(model, tmp_path / "m")
    stored = load_model(tmp_path / "m").match_state
    one_by_one = np.concatenate([stored.predict(vector[None]) for vector in vectors])
    np.testing.assert_array_equal(one_by_one, fitted.forest.predict(vectors))
    assert (one_by_one.argmax(axis=1) == labels).mean() > 0.85


def test_a_forests_settings_reach_scikit_learn():
    vectors, labels = examples(0, [0, 1, 2])
    parameters = {"n_estimators": 4, "max_depth": 3, "bootstrap": False, "class_weight": "balanced"}
    forest, _ = fit_trees(LearnerSettings("forest", parameters), vectors, labels, STATES, COLUMNS, 5)
    expected = RandomForestClassifier(**parameters, random_state=5).fit(vectors, labels).predict_proba(vectors)
    np.testing.assert_allclose(forest.predict(vectors), expected)


@pytest.mark.parametrize(
    ("kind", "parameters"), [("forest", {"n_estimators": 4, "max_depth": 1}), ("boosting", ROUNDS | {"max_bins": 4})]
)
def test_a_class_weight_goes_to_the_class_that_it_names(kind, parameters):
    vectors, labels = examples(0, [1, 2])

    def mean_incomparable(weights):
        learner = LearnerSettings(kind, parameters | {"class_weight": weights})
        return fit_trees(learner, vectors, labels, STATES, COLUMNS, 0)[0].predict(vectors)[:, 2].mean()

    assert mean_incomparable({"negative": 9}) < mean_incomparable({"photobomb": 9}) - 0.1
    assert mean_incomparable({"incomparable": 9}) > mean_incomparable({"photobomb": 9}) + 0.1
