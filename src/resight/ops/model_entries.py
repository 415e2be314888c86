"""What MLflow shows for each of a run's two models: its own settings, figures and links."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from mlflow.entities import LoggedModel

from resight.ops.config import Config
from resight.training.cross_validation import CrossValidation

MATCH_STATE = "match-state"
PHOTOBOMB = "photobomb"

HEADLINE_METRICS = ("average_precision", "auc", "mcc")
#: The prefix of the photobomb model's headline metrics, by the kind of examples that they were measured on.
PHOTOBOMB_PREFIXES = {"real": "photobomb/", "made": "photobomb_made/"}
#: These count the run's data and work, and describe neither model.
RUN_PREFIXES = ("data/", "computed/")


def model_params(config: Config, trial: CrossValidation) -> dict[str, dict[str, Any]]:
    """Each model's settings, by its kind. In a sweep the two forests may come from different candidates."""
    features = {key: value for key, value in config.flat().items() if key.startswith("features.")}
    params = {}
    for kind, learner in {MATCH_STATE: trial.match_state.learner, PHOTOBOMB: trial.photobomb.learner}.items():
        forest = {f"model.{key}": value for key, value in asdict(learner.settings).items()}
        params[kind] = {**features, **forest, "seed": learner.seed}
    return params


def own_metrics(kind: str, metrics: Mapping[str, float]) -> dict[str, float]:
    """Those of a run's metrics that describe one of its models. They keep their names, which the run shares."""
    if kind == PHOTOBOMB:
        return {name: value for name, value in metrics.items() if name.startswith(PHOTOBOMB)}
    return {name: value for name, value in metrics.items() if not name.startswith((PHOTOBOMB, *RUN_PREFIXES))}


def version_figures(kind: str, metrics: Mapping[str, float]) -> dict[str, str]:
    """The tags that give a registered version's headline figures. A model that could not be measured has none."""
    if kind == MATCH_STATE:
        return {name: repr(metrics[name]) for name in HEADLINE_METRICS}
    for examples, prefix in PHOTOBOMB_PREFIXES.items():
        if f"{prefix}mcc" in metrics:
            figures = {name: repr(metrics[prefix + name]) for name in HEADLINE_METRICS}
            return figures | {"photobomb_examples": examples}
    return {"photobomb_examples": "none"}


def version_description(name: str, kind: str, versions: Mapping[str, str], model: LoggedModel) -> str:
    """Markdown for a version's page, with links to its logged model and to the other kind's version."""
    other = PHOTOBOMB if kind == MATCH_STATE else MATCH_STATE
    question = "two photos show the same animal" if kind == MATCH_STATE else "a pair matches on a second animal"
    logged_page = f"#/experiments/{model.experiment_id}/models/{model.model_id}"
    other_page = f"#/models/{name}-{other}/versions/{versions[other]}"
    return (
        f"Tells whether {question}. Its [logged model]({logged_page}) has all its metrics and settings. "
        f"It goes with [{name}-{other} version {versions[other]}]({other_page})."
    )
