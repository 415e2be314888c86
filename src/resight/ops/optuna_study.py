"""Letting Optuna propose settings, one trial after another."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import optuna

from resight.ops.config import OptunaTuning
from resight.ops.ranges import RATIOS, Options, Range, search_space

#: Real numbers are rounded to so many significant digits, so that a run's name shows just what was tried.
DIGITS = 3


def run_study(tuning: OptunaTuning, seed: int, score: Callable[[int, Mapping[str, Any]], float]) -> None:
    """Call `score` for each trial, with its number from 1 and its settings by dotted key. Higher scores are better.

    The trials depend on nothing but the ranges, the seed and the scores so far. The startup trials do not even depend
    on the scores, so studies with one seed share them.
    """
    space = search_space(tuning)
    with _quietly():
        sampler = optuna.samplers.TPESampler(n_startup_trials=tuning.n_startup_trials, seed=seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        # Each set of ratio thresholds gets a turn first. By chance alone, a short search may draw only one that fails.
        for place in range(len(tuning.ratio_thresholds or ())):
            study.enqueue_trial({RATIOS: place})
        for number in range(1, tuning.n_trials + 1):
            trial = study.ask()
            settings = {key: _suggest(trial, key, values) for key, values in space.items()}
            study.tell(trial, score(number, settings))


def _suggest(trial: optuna.Trial, key: str, values: Range) -> Any:
    if isinstance(values, Options):  # Optuna chooses a place, since it takes no lists or dicts as options
        return values.values[trial.suggest_categorical(key, range(len(values.values)))]
    if isinstance(values.low, int):
        return trial.suggest_int(key, values.low, values.high, step=values.step, log=values.log)
    exact = trial.suggest_float(key, values.low, values.high, log=values.log)
    rounded = float(f"{exact:.{DIGITS}g}")
    return min(max(rounded, values.low), values.high)


@contextmanager
def _quietly() -> Iterator[None]:
    """Within the block, Optuna logs only its errors."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
