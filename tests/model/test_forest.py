import numpy as np
import pytest
from helpers import standard_features
from sklearn.ensemble import RandomForestClassifier

from resight.model.calibration import Calibration
from resight.model.decision import Thresholds
from resight.model.file_format import load_model, save_model
from resight.model.forest import Forest
from resight.model.model import Model
from resight.model.ranking import rising_tree
from resight.vision.description import Extractor

FEATURES = standard_features(Extractor(), (0.8,))


@pytest.mark.parametrize("classes", [[0, 1, 2], [0, 1], [1, 2]])
def test_stored_trees_predict_exactly_as_scikit_learn(tmp_path, classes):
    rng = np.random.default_rng(0)
    vectors, labels = rng.normal(size=(900, 12)).astype(np.float32), rng.choice(classes, 900)
    vectors[:, :3] += labels[:, None]
    vectors[rng.random(vectors.shape) < np.outer(1 + labels, [0.15, 0, 0.1] * 4)] = np.nan
    vectors[600:, 1] = np.nan  # missing only after training
    fitted = RandomForestClassifier(40, criterion="entropy", min_samples_leaf=5, random_state=0).fit(
        vectors[:600], labels[:600]
    )
    forest = Forest.from_sklearn(fitted, 3, np.arange(12))
    save_model(
        Model(FEATURES, FEATURES.names, forest, forest, Calibration(), Thresholds(None, None, None), ()), tmp_path / "m"
    )
    expected = np.zeros((900, 3))
    expected[:, classes] = fitted.predict_proba(vectors)
    np.testing.assert_array_equal(load_model(tmp_path / "m").match_state.predict(vectors), expected)


def test_a_rising_tree_gives_its_formula_and_mixes_in_by_its_weight():
    x = np.column_stack([np.geomspace(0.01, 50, 40), np.geomspace(50, 0.01, 40)])
    first, second = rising_tree(0, even_at=2.0), rising_tree(1, even_at=1.0)

    mixed = first.mixed_with(second, 0.5).mixed_with(second, 0.2).predict(x)

    np.testing.assert_allclose(mixed[:, 0], 0.4 * x[:, 0] / (x[:, 0] + 2) + 0.6 * x[:, 1] / (x[:, 1] + 1), atol=1e-3)
    np.testing.assert_allclose(mixed.sum(axis=1), 1)
