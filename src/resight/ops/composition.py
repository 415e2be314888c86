"""From Hydra's files and overrides to the configs that a command tries."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice, product
from math import prod
from pathlib import Path
from typing import Any

import yaml
from hydra import compose
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from resight.ops.config import Config
from resight.ops.hydra_state import own_hydra
from resight.runtime.errors import InputError
from resight.runtime.files import bundled

Settings = Mapping[str, Any]

MAX_CANDIDATES = 500
_SHORT = {"model.n_estimators": "trees", "model.min_samples_leaf": "leaf", "features.ratio_thresholds": "ratios"}
_SWEEP = "hydra.sweeper.params"
_NO_SWEEP: Settings = {"hydra": {"sweeper": {"params": {}}}}  # OmegaConf cannot merge into Hydra's default, None
_ONLY_COMPOSES = (
    f"Hydra only composes resight's settings, so of its own only {_SWEEP} and hydra.searchpath apply. "
    "Use -m to sweep, compute.workers or compute=dask to spread the work, and MLFLOW_TRACKING_URI to move the results."
)


def load_configs(
    overrides: Sequence[str], *, multirun: bool = False, like: Settings | None = None, user: Settings | None = None
) -> dict[str, Config]:
    """Each config to try, under a short label: one, or in a sweep every combination.

    Over the bundled files go a model's settings (`like`), the `user`'s own, an experiment, and the `overrides`.
    An experiment or the user's settings may sweep too, through Hydra's `hydra.sweeper.params`.
    """
    try:
        with own_hydra(bundled("conf")):
            groups = {
                key: value
                for key, value in (user or {}).items()
                if isinstance(value, str) and (bundled("conf") / str(key)).is_dir()
            }
            typed = _choices([*(f"{group}={option}" for group, option in groups.items()), *overrides])
            if not multirun and (several := [key for key, values in typed.items() if len(values) > 1]):
                raise InputError(
                    f"{several[0]} has several values. Add -m to sweep them, or write a list as [0.8,1.0]."
                )
            base = {**_NO_SWEEP, **(like or {})}
            stacked = [_stack("like", base, typed), _stack("user", user or {}, typed)]
            configs = _compose_all(stacked, typed)
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error).partition("\nConfig search path")[0].partition("\nTo append")[0].strip()
        raise InputError(f"Bad setting: {cause}\nThe settings are: {', '.join(load_config().flat())}.") from error
    if any(config.data != configs[0].data for config in configs):
        raise InputError(
            "A sweep compares runs on the same pairs, so it cannot vary data.* settings. Train once for each."
        )
    return _labelled(configs)


def load_config(overrides: Sequence[str] = ()) -> Config:
    return next(iter(load_configs(overrides).values()))


def read_settings(path: Path) -> dict[Any, Any]:
    """A user's own YAML file of settings."""
    try:
        with path.open("rb") as file:
            loaded = OmegaConf.to_container(OmegaConf.load(file))
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror or error}.") from error
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(loaded, dict):
        raise InputError(f"{path} must hold settings, such as `model: {{n_estimators: 64}}`.")
    return loaded


def grid(config: Config) -> dict[str, Config]:
    """The candidates of a config's grid search."""
    axes, configs = config.tuning.model_dump(exclude={"kind"}).values(), []
    _limit([len(axis) for axis in axes])
    for ratios, trees, leaf in product(*axes):
        changes = {"features": {"ratio_thresholds": ratios}, "model": {"n_estimators": trees, "min_samples_leaf": leaf}}
        configs.append(_validate(OmegaConf.merge(config.model_dump() | {"tuning": {"kind": "none"}}, changes)))
    return _labelled(configs)


def describe(config: Config) -> str:
    """How a config differs from the defaults, for a run's name."""
    default = load_config().flat()
    return _label({key: value for key, value in config.flat().items() if default.get(key, value) != value})


def _stack(slot: str, settings: Settings, typed: Mapping[str, list[str]]) -> str:
    """The override that puts settings in a slot of train.yaml, less those of a group that was chosen otherwise."""
    kept = {
        key: value
        for key, value in settings.items()
        if key not in typed
        or (isinstance(value, dict) and ("kind" not in value or typed[key] == [f"{key}={value['kind']}"]))
    }
    ConfigStore.instance().store("given", kept, group=slot, package="_global_")
    return f"{slot}=given"


def _choices(overrides: Sequence[str]) -> dict[str, list[str]]:
    """For each key, its overrides with one value each."""
    choices = {}
    for override in OverridesParser.create().parse_overrides(list(overrides)):
        if override.key_or_group.startswith("hydra/"):  # a launcher, say, whose plugin may not even be installed
            raise InputError(f"Bad setting: {override.input_line} would have no effect. {_ONLY_COMPOSES}")
        if override.is_sweep_override() and not override.is_discrete_sweep():
            raise InputError(
                f"{override.input_line} has no list of values to try. Use commas, or range(start,stop,step)."
            )
        if override.is_sweep_override():
            values = islice(override.sweep_string_iterator(), MAX_CANDIDATES + 1)
            choices[override.key_or_group] = [f"{override.get_key_element()}={value}" for value in values]
        else:
            choices[override.key_or_group] = [str(override.input_line)]
    return choices


def _compose_all(stacked: Sequence[str], typed: dict[str, list[str]]) -> list[Config]:
    """A config for each combination of the typed values, and of those that the files sweep."""

    @cache
    def composed(*overrides: str) -> DictConfig:
        return compose("train", list(overrides), return_hydra_config=True)

    first = composed(*stacked, *(values[0] for values in typed.values()))
    filed = _choices([f"{key}={value}" for key, value in (first.hydra.sweeper.params or {}).items()])
    choices = filed | typed
    _limit([len(values) for values in choices.values()])
    expected = _hydra_settings(composed()) | {_SWEEP: _hydra_settings(first)[_SWEEP]}
    configs = []
    for overrides in product(*choices.values()):
        candidate = composed(*stacked, *overrides)
        _refuse_ignored(_hydra_settings(candidate), expected)
        ours = [str(key) for key in candidate if key != "hydra"]
        configs.append(_validate(OmegaConf.masked_copy(candidate, ours)))
    return configs


def _hydra_settings(composed: DictConfig) -> dict[str, Any]:
    """Hydra's own settings under dotted keys, less the search path and what Hydra records about the call."""
    settings: Any = OmegaConf.to_container(composed.hydra)
    for section in ("searchpath", "runtime", "overrides"):
        settings.pop(section, None)
    settings["job"].pop("override_dirname", None)
    sweep = settings["sweeper"].pop("params", None)
    return {f"hydra.{section}": value for section, value in settings.items()} | {_SWEEP: sweep}


def _refuse_ignored(settings: Settings, expected: Settings) -> None:
    """Raise if a run changes any of Hydra's own settings, wherever the change came from: it would have no effect."""
    changed = [key for key in {**expected, **settings} if settings.get(key) != expected.get(key)]
    if changed == [_SWEEP]:
        raise InputError(f"A sweep cannot vary {_SWEEP}, nor try experiments that differ in it. Train once for each.")
    if changed:
        raise InputError(f"Bad setting: {changed[0]} would have no effect. {_ONLY_COMPOSES}")


def _limit(sizes: list[int]) -> None:
    if not 0 < prod(sizes) <= MAX_CANDIDATES:
        raise InputError(f"A sweep or grid must have from 1 to {MAX_CANDIDATES} combinations.")


def _validate(composed: DictConfig | Any) -> Config:
    try:
        return Config.model_validate(OmegaConf.to_container(composed, resolve=True))
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}={fault['input']!r}: {fault['msg']}" for fault in error.errors()]
        raise InputError("Bad setting: " + "\nBad setting: ".join(faults)) from error


def _labelled(configs: list[Config]) -> dict[str, Config]:
    flats = [config.flat() for config in configs]
    varied = {key for flat in flats for key in flat if any(other.get(key) != flat[key] for other in flats)}
    return {
        _label({key: value for key, value in flat.items() if key in varied}): config
        for flat, config in zip(flats, configs, strict=True)
    }


def _label(settings: dict[str, Any]) -> str:
    words = [
        f"{_SHORT.get(key, key.removesuffix('.kind').rpartition('.')[2])}={value}".replace(" ", "")
        for key, value in settings.items()
    ]
    return " ".join(words) or "defaults"
