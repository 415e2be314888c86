"""The model that ships: both forests fitted on every fold, with the thresholds that cross-validation set."""

import numpy as np

from resight.model.linking import Linking
from resight.model.model import Model
from resight.runtime.arrays import Indices, agree
from resight.training.cross_validation import CrossValidation
from resight.training.fitting import fit_ahead
from resight.training.linking import fit_linking
from resight.training.out_of_fold import GIVEN
from resight.training.pair_table import is_real
from resight.training.split import FOLDS, Split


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


def fit_linking_thresholds(split: Split, cv: CrossValidation, false_link: float, missed_link: float) -> Linking:
    """The thresholds for a catalogue, from the out-of-fold scores of the real pairs."""
    population = split.population
    p_positive = cv.rule.calibration.apply(cv.match_state.uncalibrated[GIVEN])[:, 0]
    real = cv.table.assign(p=p_positive)[is_real(cv.table)]
    pairs = real[["label", "p"]].assign(i=population.positions(real["a"]), j=population.positions(real["b"]))
    return fit_linking(pairs, population.animal, population.sighting, _gallery_sizes(split), false_link, missed_link)


def _gallery_sizes(split: Split) -> Indices:
    """How many annotations each one's search met: those of its fold and species, in a comparable viewpoint."""
    population = split.population
    traits = np.column_stack([split.fold, population.viewpoint, population.species])
    kinds, kind_of_annotation, counts = np.unique(traits, axis=0, return_inverse=True, return_counts=True)
    fold, viewpoint, species = kinds.T
    meet = (
        (fold[:, None] == fold)
        & population.comparable[viewpoint[:, None], viewpoint]
        & agree(species[:, None], species)
    )
    return (meet @ counts)[kind_of_annotation]
