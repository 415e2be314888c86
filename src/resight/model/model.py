"""A trained model: its parts, and the step of verifying that turns feature vectors into predictions."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from resight.features.feature_set import FeatureSet
from resight.model.calibration import Calibration
from resight.model.card import ModelCard
from resight.model.cascade import Cascade
from resight.model.decision import Predictions, Thresholds
from resight.model.familiarity import Familiarity
from resight.model.forest import Forest
from resight.runtime.arrays import Arrays, Floats, Mask
from resight.vision.sides import SideModel


@dataclass(frozen=True)
class Model:
    """All that a verifier file holds."""

    features: FeatureSet
    #: The features that the forests were fitted on, in the order of their columns. They are looked up by name, so a
    #: feature that a group gains later cannot shift them.
    feature_names: tuple[str, ...]
    match_state: Forest
    photobomb: Forest
    calibration: Calibration
    thresholds: Thresholds
    #: The match-state forests of cross-validation, on which the thresholds were set. Pairs with no correspondences all
    #: get one score, and the final forest may put that score on the other side of a threshold. So a pair is rejected
    #: only if these agree.
    fold_forests: tuple[Forest, ...] = ()
    card: ModelCard = field(default_factory=ModelCard)
    #: What it was trained on, for `evaluate` and `drift`. See `evaluation.training_record` and `evaluation.ranges`.
    record: Arrays = field(default_factory=dict)
    cascade: Cascade | None = None
    #: For the guards. Older models have neither.
    familiarity: Familiarity | None = None
    sides: SideModel | None = None  # also None for photos that show no flanks

    def predict(self, features: pd.DataFrame) -> Predictions:
        """What the forests say about each row of `compute_features`."""
        vectors = features[list(self.feature_names)].to_numpy()

        def predict_rows(forest: Forest, rows: Mask) -> Floats:
            return forest.predict(vectors[rows])

        return Predictions(
            match_state=self.match_state.predict(vectors),
            photobomb=self.photobomb.predict(vectors)[:, 1],
            blank=features["blank"].to_numpy() > 0,
            fold_forests=[partial(predict_rows, forest) for forest in self.fold_forests],
        )

    def with_card(self, **changes: Any) -> "Model":
        """A copy, with those fields of its card changed."""
        return replace(self, card=replace(self.card, **changes))
