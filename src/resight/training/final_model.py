"""The model that ships: both forests fitted on every fold, with the thresholds that cross-validation set."""

from resight.model.model import Model
from resight.training.cross_validation import CrossValidation
from resight.training.fitting import fit_ahead
from resight.training.split import FOLDS


def fit_final_model(cv: CrossValidation) -> Model:
    """The model of a cross-validation's settings, as yet without a card, a record or a cascade."""
    all_folds = range(FOLDS)
    match_state = cv.match_state.learner
    photobomb = cv.photobomb.learner
    fit_ahead([(match_state, all_folds), (photobomb, all_folds)])
    thresholds = cv.rule.thresholds
    return Model(
        features=cv.features,
        feature_names=tuple(match_state.examples.names),
        match_state=match_state.fit(all_folds).forest,
        photobomb=photobomb.fit(all_folds).forest,
        calibration=cv.rule.calibration,
        thresholds=thresholds,
        fold_forests=() if thresholds.reject is None else cv.match_state.fold_forests(),  # they only check rejections
    )
