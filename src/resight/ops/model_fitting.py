"""From a cross-validated config to the model that ships: its forests, its cascade, its guards and its link thresholds.

A training run and a catalogue that teaches itself both end with this step.
"""

from dataclasses import replace
from datetime import UTC, datetime

from resight.model.card import ModelCard
from resight.model.linking import Linking
from resight.model.model import Model
from resight.ops.config import Config
from resight.ops.experiment import Experiment
from resight.ops.stages import Stage
from resight.training.cascade import Detectors, fit_cascade, fit_detectors
from resight.training.cross_validation import CrossValidation
from resight.training.familiarity import fit_familiarity
from resight.training.final_model import fit_final_model
from resight.training.linking import fit_linking
from resight.training.pair_table import PairTable
from resight.training.shortlists import held_out_shortlists
from resight.training.sides import fit_side_model


def fit_model(
    experiment: Experiment, config: Config, pair_table: PairTable, cv: CrossValidation, *, review_is_finished: bool
) -> tuple[Model, Detectors]:
    """Return the model, and the detectors that its cascade's stages were chosen from. Its card has no run yet."""
    split = experiment.split
    experiment.progress.start(Stage.CASCADE)
    detectors = fit_detectors(cv, pair_table, config.data.encounter_gap, config.cascade.non_matches)
    cascade = fit_cascade(cv, detectors, config.cascade.alpha)

    experiment.progress.start(Stage.FINAL_FIT)
    card = ModelCard(
        trained=datetime.now(UTC).isoformat(timespec="seconds"),
        fingerprint=split.fingerprint,
        config=config.model_dump(),
        linking=_linking(experiment, config, pair_table, cv, review_is_finished),
        budget_rests_on=cv.rule.rests_on,
    )
    model = replace(
        fit_final_model(cv),
        card=card,
        cascade=cascade,
        sides=fit_side_model(split.population, cv.budget.missed_match, experiment.cache),
        familiarity=fit_familiarity(split, cv.features.extractor, experiment.cache),
    )
    return model, detectors


def _linking(
    experiment: Experiment, config: Config, pair_table: PairTable, cv: CrossValidation, review_is_finished: bool
) -> Linking | None:
    """The thresholds for a catalogue, or None if no budget holds for a user's animals.

    Drawn animals say nothing about real ones. An unfinished review lacks the hard matches, as provisional animals do,
    so neither shows how low a match can score, and then every new animal is left to a person.
    """
    is_provisional = experiment.split.population.provisional
    if experiment.is_demo or (is_provisional and not cv.decoys):
        return None
    has_hard_matches = review_is_finished and not is_provisional
    missed_link = config.budget.missed_link if has_hard_matches else 0
    shortlists = held_out_shortlists(experiment.split, pair_table.ranking, cv)
    linking = fit_linking(shortlists, config.budget.false_link, missed_link, learn=has_hard_matches)
    return replace(linking, rests_on="decoys") if is_provisional else linking
