"""What MLflow shows for each of a run's two models: its own settings, metrics and links.

One verifier appears in MLflow as two kinds of model, match-state and photobomb, so that each forest has its own page.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # loading a model needs the names in this module, and none of these
    from mlflow.entities import LoggedModel

    from resight.ops.config import Config
    from resight.training.cross_validation import CrossValidation

MATCH_STATE = "match-state"
PHOTOBOMB = "photobomb"

HEADLINE_METRICS = ("average_precision", "auc", "mcc")
#: The prefix of the photobomb model's headline metrics, by the examples that they were measured on: real ones if there
#: were enough, and else synthetic ones. The keys are stored, as the tag `photobomb_examples`.
PHOTOBOMB_PREFIXES = {"real": "photobomb/", "made": "photobomb_made/"}
#: These metrics count the run's data and work, and describe neither model.
RUN_PREFIXES = ("data/", "computed/")


def entry_name(name: str, kind: str) -> str:
    """Return the name under which MLflow registers one kind of model, such as `zebra-match-state`."""
    return f"{name}-{kind}"


def model_params(config: "Config", result: "CrossValidation") -> dict[str, dict[str, Any]]:
    """Return each model's settings, by its kind. In a sweep, the two forests may come from different candidates."""
    feature_params = {key: value for key, value in config.flat().items() if key.startswith("features.")}
    learners = {MATCH_STATE: result.match_state.learner, PHOTOBOMB: result.photobomb.learner}
    params = {}
    for kind, learner in learners.items():
        settings = learner.settings
        named = {"kind": settings.kind, **settings.parameters, "dimensions": settings.dimensions}
        forest_params = {f"model.{key}": value for key, value in named.items()}
        params[kind] = {**feature_params, **forest_params, "seed": learner.seed}
    return params


def model_metrics(kind: str, metrics: Mapping[str, float]) -> dict[str, float]:
    """Return those of a run's metrics that describe one kind of model, under the names that they have in the run."""
    if kind == PHOTOBOMB:
        return {name: value for name, value in metrics.items() if name.startswith(PHOTOBOMB)}
    return {name: value for name, value in metrics.items() if not name.startswith((PHOTOBOMB, *RUN_PREFIXES))}


def headline_tags(kind: str, metrics: Mapping[str, float]) -> dict[str, str]:
    """Return the tags with a registered version's headline metrics. A model that could not be measured has none."""
    if kind == MATCH_STATE:
        return {name: repr(metrics[name]) for name in HEADLINE_METRICS}
    for examples, prefix in PHOTOBOMB_PREFIXES.items():
        if f"{prefix}mcc" in metrics:
            tags = {name: repr(metrics[prefix + name]) for name in HEADLINE_METRICS}
            return tags | {"photobomb_examples": examples}
    return {"photobomb_examples": "none"}


def version_description(name: str, kind: str, versions: Mapping[str, str], model: "LoggedModel") -> str:
    """Return Markdown for a version's page, which links to its logged model and to the other kind's version.

    `versions` has the version number of each kind.
    """
    if kind == MATCH_STATE:
        question = "two photos show the same animal"
        other_kind = PHOTOBOMB
    else:
        question = "a pair matches on a second animal"
        other_kind = MATCH_STATE
    other_entry = entry_name(name, other_kind)
    logged_page = f"#/experiments/{model.experiment_id}/models/{model.model_id}"
    other_page = f"#/models/{other_entry}/versions/{versions[other_kind]}"
    return (
        f"Tells whether {question}. Its [logged model]({logged_page}) has all its metrics and settings. "
        f"It goes with [{other_entry} version {versions[other_kind]}]({other_page})."
    )
