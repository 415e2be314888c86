"""The first step of the train journey: from Hydra's files and overrides to the validated configs that a run tries.

Hydra only composes the settings here. It launches nothing, so this module expands a sweep into its combinations itself.
Each source of settings goes over the ones before it:

1. the bundled files in `conf/`
2. the settings of a stored model (`--like`)
3. the user's own YAML file (`--config`)
4. an experiment (`experiment=NAME`)
5. the overrides on the command line
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations, islice, product
from math import prod
from pathlib import Path
from typing import Any

import yaml
from hydra import compose
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from resight.ops.config import Config, GridTuning, ModelConfig, OptunaTuning
from resight.ops.hydra_state import own_hydra
from resight.ops.ranges import RATIOS, search_space
from resight.runtime.errors import InputError
from resight.runtime.files import bundled
from resight.training.learners import WEIGHTED_CLASSES, LearnerSettings, check_settings

Settings = Mapping[str, Any]
#: For each key, one override per value to try: `{"seed": ["seed=1", "seed=2"]}`.
Choices = dict[str, list[str]]

#: Each candidate is a whole cross-validation, so a larger sweep is more likely a slip than a plan.
MAX_CANDIDATES = 500

#: What a label calls the settings that are swept most often.
_SHORT_NAMES = {
    "model.n_estimators": "trees",
    "model.min_samples_leaf": "leaf",
    "features.ratio_thresholds": "ratios",
    **{f"model.class_weight.{name}": f"{name}_weight" for name in WEIGHTED_CLASSES},
}
#: The groups whose options have different keys, each with its default. There, a section's `kind` picks the option.
_DEFAULT_KINDS = {"model": "forest", "tuning": "none"}
_RANGES = "tuning.ranges."
#: Any key may follow these, with or without Hydra's `+`, since which keys exist is checked later.
_OPEN_SECTIONS = ("model.", "tuning.")
_SEARCH_KEYS = (
    f"tuning=grid has the keys {', '.join(GridTuning.model_fields)}, "
    f"and tuning=optuna has {', '.join(OptunaTuning.model_fields)}."
)
_SWEEP_KEY = "hydra.sweeper.params"
_EMPTY_SWEEP: Settings = {"hydra": {"sweeper": {"params": {}}}}  # OmegaConf cannot merge into Hydra's default, None
_HYDRA_ADVICE = (
    f"Hydra only composes resight's settings, so of its own only {_SWEEP_KEY} and hydra.searchpath apply. "
    "Use -m to sweep, compute.workers or compute=dask to spread the work, and MLFLOW_TRACKING_URI to move the results."
)


def load_configs(
    overrides: Sequence[str], *, multirun: bool = False, like: Settings | None = None, user: Settings | None = None
) -> dict[str, Config]:
    """Return the configs to try, each under a short label: one, or in a sweep every combination.

    `like` holds a stored model's settings, and `user` those of the user's file. An override may list several values
    only with `multirun`. An experiment or the user's file can always sweep, through `hydra.sweeper.params`.
    """
    user = user or {}
    like = _with_kinds(like or {})
    try:
        with own_hydra(bundled("conf")):
            typed = _parse_choices([*_kind_overrides(like), *_group_overrides(user), *overrides])
            if not multirun:
                _refuse_several_values(typed)
            slots = [
                _fill_slot("like", {**_EMPTY_SWEEP, **like}, typed),
                _fill_slot("user", user, typed),
            ]
            configs = _compose_all(slots, typed)
    except (HydraException, OmegaConfBaseException) as error:
        known = ", ".join(load_config().flat())
        raise InputError(f"Bad setting: {_without_hydras_advice(error)}\nThe settings are: {known}.") from error
    if any(config.data != configs[0].data for config in configs):
        raise InputError(
            "A sweep compares runs on the same pairs, so it cannot vary data.* settings. Train once for each."
        )
    _check_learners(configs)
    return _by_label(configs)


def load_config(overrides: Sequence[str] = ()) -> Config:
    """Return the default config with these overrides. If they name an experiment that sweeps, return its first."""
    return next(iter(load_configs(overrides).values()))


def read_settings(path: Path) -> dict[Any, Any]:
    """Return the settings in a user's own YAML file. They are validated later, by `load_configs`."""
    try:
        with path.open("rb") as file:
            settings = OmegaConf.to_container(OmegaConf.load(file))
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror or error}.") from error
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold settings, such as `model: {{n_estimators: 64}}`.")
    return settings


def grid(config: Config) -> dict[str, Config]:
    """Return the candidates of a config with `tuning=grid`, by label. Each is a plain config with no tuning."""
    tuning = config.tuning.model_dump()
    axes = [tuning["ratio_thresholds"], tuning["n_estimators"], tuning["min_samples_leaf"]]
    _check_sweep_size([len(axis) for axis in axes])
    keys = [RATIOS, "model.n_estimators", "model.min_samples_leaf"]
    return _by_label([untuned(config, dict(zip(keys, values, strict=True))) for values in product(*axes)])


def untuned(config: Config, changes: Settings) -> Config:
    """Return a candidate of a search: the config with no tuning, and with these values under keys `section.name`."""
    settings = config.model_dump() | {"tuning": {"kind": "none"}}
    for key, value in changes.items():
        section, _, name = key.partition(".")
        settings[section][name] = value
    return _validate(settings)


def learner_settings(model: ModelConfig) -> LearnerSettings:
    """Return the `model` section as the `training` package takes it."""
    return LearnerSettings(model.kind, model.parameters, model.dimensions)


def describe(config: Config) -> str:
    """Return how a config differs from the defaults, such as `trees=8 tuning=grid`, for a run's name."""
    defaults = _default_config(config.model.kind).flat() | {"model.kind": _DEFAULT_KINDS["model"]}
    changed = {}
    for key, value in config.flat().items():
        is_comparable = key in defaults or key.startswith("model.")
        if is_comparable and defaults.get(key) != value:
            changed[key] = value
    return short_label(changed)


def _with_kinds(stored: Settings) -> dict[str, Any]:
    """Return a stored model's settings with the `kind` of its learner, which older models do not name."""
    if "model" not in stored:
        return dict(stored)
    return {**stored, "model": {"kind": _DEFAULT_KINDS["model"], **stored["model"]}}


def _kind_overrides(stored: Settings) -> list[str]:
    """Return an override for each group in which stored settings are not of the default kind."""
    defaults = [f"{group}={kind}" for group, kind in _DEFAULT_KINDS.items()]
    return [override for override in _group_overrides(stored) if override not in defaults]


@cache
def _default_config(learner: str) -> Config:
    return load_config([f"model={learner}"])


def _group_overrides(user: Settings) -> list[str]:
    """Return an override for each line of a user's file that picks an option of a config group.

    That is `tuning: grid`, or a section that names its kind, as in `model: {kind: boosting, max_iter: 50}`.
    """
    overrides = []
    for key, value in user.items():
        if isinstance(value, str) and (bundled("conf") / str(key)).is_dir():
            overrides.append(f"{key}={value}")
        elif key in _DEFAULT_KINDS and isinstance(value, dict) and "kind" in value:
            overrides.append(f"{key}={value['kind']}")
    return overrides


def _parse_choices(overrides: Sequence[str]) -> Choices:
    """Split overrides such as `seed=1,2` into overrides with one value each. The last override of a key wins."""
    choices = {}
    for override in OverridesParser.create().parse_overrides(list(overrides)):
        key = override.key_or_group
        if key.startswith("hydra/"):  # a launcher, say, whose plugin may not even be installed
            raise InputError(f"Bad setting: {override.input_line} would have no effect. {_HYDRA_ADVICE}")
        # Setting the kind alone would leave the other learner's settings in place.
        if key == "model.kind" or (key == "model" and override.value() is None):
            raise InputError(f"Bad setting: {override.input_line}. Choose with model=forest or model=boosting.")
        start = _key_element(override)
        _, equals, text = str(override.input_line).partition("=")
        if key.startswith(_RANGES) and not isinstance(override.value(), str | None):
            # A range is written as a sweep is, and so is kept from Hydra as text.
            choices[key] = [f"{start}={QuotedString(text, Quote.double).with_quotes()}"]
        elif not override.is_sweep_override():
            choices[key] = [f"{start}{equals}{text}"]
        elif override.is_discrete_sweep():
            # One value more than is allowed is enough to refuse a huge range.
            values = islice(override.sweep_string_iterator(), MAX_CANDIDATES + 1)
            choices[key] = [f"{start}={value}" for value in values]
        else:
            raise InputError(
                f"{override.input_line} has no list of values to try. Use commas, or range(start,stop,step). "
                f"tuning=optuna can search an interval of a model setting, given as {_RANGES}NAME=interval(low,high)."
            )
    return choices


def _key_element(override: Override) -> str:
    """Return the key of an override for Hydra. In an open section, `++` sets it whether it exists or not."""
    if override.key_or_group.startswith(_OPEN_SECTIONS) and not override.is_delete():
        return f"++{override.key_or_group}"
    return override.get_key_element()


def _refuse_several_values(choices: Choices) -> None:
    for key, values in choices.items():
        if len(values) > 1:
            raise InputError(f"{key} has several values. Add -m to sweep them, or write a list as [0.8,1.0].")


def _fill_slot(slot: str, settings: Settings, typed: Choices) -> str:
    """Hand `settings` to Hydra as an option of an empty group of conf/train.yaml. Return the override that picks it."""
    kept = {key: value for key, value in settings.items() if not _is_superseded(key, value, typed)}
    ConfigStore.instance().store("given", kept, group=slot, package="_global_")
    return f"{slot}=given"


def _is_superseded(key: str, value: object, typed: Choices) -> bool:
    """Whether an override replaces a stored top-level setting: a plain value, or a section of another `kind`."""
    if key not in typed:
        return False
    if not isinstance(value, dict):
        return True
    return "kind" in value and typed[key] != [f"{key}={value['kind']}"]


def _compose_all(slots: Sequence[str], typed: Choices) -> list[Config]:
    """Return a config for each combination of the typed values and of the values that the files sweep."""

    @cache
    def composed(*overrides: str) -> DictConfig:
        return compose("train", list(overrides), return_hydra_config=True)

    # What the files sweep is known only once they are composed, so one combination goes ahead of the rest.
    first = composed(*slots, *(values[0] for values in typed.values()))
    file_sweep = first.hydra.sweeper.params or {}
    choices = _parse_choices([f"{key}={values}" for key, values in file_sweep.items()]) | typed
    _check_sweep_size([len(values) for values in choices.values()])

    allowed = _hydra_settings(composed()) | {_SWEEP_KEY: _hydra_settings(first)[_SWEEP_KEY]}
    configs = []
    for overrides in product(*choices.values()):
        candidate = composed(*slots, *overrides)
        _refuse_changes_to_hydra(_hydra_settings(candidate), allowed)
        our_keys = [str(key) for key in candidate if key != "hydra"]
        settings: Any = OmegaConf.to_container(OmegaConf.masked_copy(candidate, our_keys), resolve=True)
        if "model.max_iter" in choices:  # which then goes over its other name, from an experiment say
            settings["model"].pop("n_estimators", None)
        configs.append(_with_typed_settings_pinned(_validate(settings), choices))
    return configs


def _with_typed_settings_pinned(config: Config, typed: Choices) -> Config:
    """Return a config whose Optuna search leaves alone each setting that was typed, unless its range was typed too."""
    tuning = config.tuning
    if not isinstance(tuning, OptunaTuning):
        return config
    pinned = {name: None for name in tuning.ranges if f"model.{name}" in typed and _RANGES + name not in typed}
    changes: dict[str, Any] = {"ranges": tuning.ranges | pinned}
    if RATIOS in typed and "tuning.ratio_thresholds" not in typed:
        changes["ratio_thresholds"] = None
    return config.model_copy(update={"tuning": tuning.model_copy(update=changes)})


def _check_learners(configs: Sequence[Config]) -> None:
    """Raise if scikit-learn would refuse the `model` settings of any config, or any that its search may try."""

    def check_once_each(candidates: Sequence[Config]) -> None:
        distinct = {repr(candidate.model): candidate.model for candidate in candidates}
        for model in distinct.values():
            check_settings(learner_settings(model))

    check_once_each(configs)
    trials = [trial for config in configs for trial in _extreme_trials(config)]
    try:
        check_once_each(trials)
    except InputError as error:
        raise InputError(
            f"{error}\nThat value comes from tuning.ranges. For whole numbers, write int(interval(2,20))."
        ) from error


def _extreme_trials(config: Config) -> list[Config]:
    """Return trials at the ends of an Optuna search's ranges, two settings at a time, since some clash in pairs."""
    if not isinstance(config.tuning, OptunaTuning):
        return []
    _check_sweep_size([config.tuning.n_trials])
    space = search_space(config.tuning)
    trials = []
    for keys in combinations(space, min(len(space), 2)):
        for values in product(*(space[key].extremes for key in keys)):
            trials.append(untuned(config, dict(zip(keys, values, strict=True))))
    return trials


def _hydra_settings(composed: DictConfig) -> dict[str, Any]:
    """Return Hydra's own settings under dotted keys, less the search path and what Hydra records about the call."""
    sections: Any = OmegaConf.to_container(composed.hydra)
    for name in ("searchpath", "runtime", "overrides"):
        sections.pop(name, None)
    sections["job"].pop("override_dirname", None)
    sweep = sections["sweeper"].pop("params", None)
    return {f"hydra.{name}": section for name, section in sections.items()} | {_SWEEP_KEY: sweep}


def _refuse_changes_to_hydra(settings: Settings, allowed: Settings) -> None:
    """Raise if a run changes any of Hydra's own settings, wherever the change came from: it would have no effect."""
    changed = [key for key in {**allowed, **settings} if settings.get(key) != allowed.get(key)]
    if changed == [_SWEEP_KEY]:
        raise InputError(
            f"A sweep cannot vary {_SWEEP_KEY}, nor try experiments that differ in it. Train once for each."
        )
    if changed:
        raise InputError(f"Bad setting: {changed[0]} would have no effect. {_HYDRA_ADVICE}")


def _check_sweep_size(axis_lengths: list[int]) -> None:
    if not 0 < prod(axis_lengths) <= MAX_CANDIDATES:
        raise InputError(f"A sweep or search must have from 1 to {MAX_CANDIDATES} combinations.")


def _validate(settings: Settings) -> Config:
    """Return composed settings as a `Config`, or raise an error that names every bad one."""
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise InputError("\n".join(map(_describe_fault, error.errors()))) from error


def _describe_fault(fault: Mapping[str, Any]) -> str:
    """Return a line about one of pydantic's errors."""
    path = [str(part) for part in fault["loc"]]
    message = fault["msg"]
    if path[0] == "tuning" and len(path) > 2:
        kind = path.pop(1)  # pydantic puts it in the path
        if fault["type"] == "extra_forbidden":
            message = f"tuning={kind} has no such setting. {_SEARCH_KEYS}"
    return f"Bad setting: {'.'.join(path)}={fault['input']!r}: {message}"


def _without_hydras_advice(error: Exception) -> str:
    """Return an error's message without the search path and the hint to add a key, which would only mislead."""
    message = str(error)
    for start_of_advice in ("\nConfig search path", "\nTo append"):
        message = message.partition(start_of_advice)[0]
    return message.strip()


def _by_label(configs: list[Config]) -> dict[str, Config]:
    """Label each config by the settings that vary among them. Equal configs become one."""
    flat_configs = [config.flat() for config in configs]
    varied = set()
    for settings in flat_configs:
        for key, value in settings.items():
            if any(other.get(key) != value for other in flat_configs if _is_comparable(key, settings, other)):
                varied.add(key)

    labelled = {}
    for config, settings in zip(configs, flat_configs, strict=True):
        distinctive = {key: value for key, value in settings.items() if key in varied}
        labelled[short_label(distinctive)] = config
    return labelled


def _is_comparable(key: str, settings: Settings, other: Settings) -> bool:
    """Whether a key can tell two configs apart. Between two learners or two searches, the kind says it all."""
    if key.startswith(_RANGES) and settings["model.kind"] != other["model.kind"]:
        return False
    section = key.partition(".")[0]
    kind = f"{section}.kind"
    return section not in _DEFAULT_KINDS or key == kind or settings[kind] == other[kind]


def short_label(settings: Settings) -> str:
    """Return settings in short, such as `ratios=[0.8,1.0] trees=64`."""
    words = []
    for key, value in settings.items():
        last_part = key.removesuffix(".kind").rpartition(".")[2]
        name = _SHORT_NAMES.get(key, last_part)
        words.append(f"{name}={value}".replace(" ", ""))
    return " ".join(words) or "defaults"
