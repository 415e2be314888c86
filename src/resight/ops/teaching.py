"""Learning a model from a catalogue that was given none. It is the train journey without MLflow and the report."""

from resight.catalogue.store import CatalogueStore
from resight.model.model import Model
from resight.runtime.errors import InputError


def teach(catalogue: CatalogueStore) -> Model:
    """Return the best model that the catalogue's photos and answers allow. With too few matches, it only ranks."""
    # These take seconds to import, and most commands that are given this function never call it.
    from resight.catalogue.tables import read_labelled
    from resight.model.ranking import ranking_model
    from resight.ops.composition import load_config
    from resight.ops.experiment import Experiment
    from resight.ops.model_fitting import fit_model
    from resight.ops.training_job import TooFewMatches, split_dataset
    from resight.retrieval.poses import extractor_for

    config = load_config([])
    dataset = read_labelled(catalogue.folder)
    try:
        split = split_dataset(dataset, [], config, catalogue.cache)
    except TooFewMatches as too_few:
        return ranking_model(too_few.found.extractor, too_few.found.pattern_model)
    except InputError:  # every photo has a name, and too few animals were seen twice
        return ranking_model(extractor_for(list(dataset.annotations.values()), "auto"))
    experiment = Experiment(catalogue.folder.name, split, catalogue.cache, warnings=[])
    features = experiment.fit_features(config)
    pair_table = experiment.build_pair_table(config, features.sets)
    cv = experiment.cross_validate(config, pair_table)
    model, _ = fit_model(experiment, config, pair_table, cv, review_is_finished=not dataset.unreviewed)
    return model
