"""The ranges that `tuning=optuna` searches, read from the syntax of Hydra's sweeps."""

from dataclasses import dataclass
from itertools import islice
from math import isfinite
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from hydra.errors import HydraException

from resight.ops.config import OptunaTuning
from resight.runtime.errors import InputError

RATIOS = "features.ratio_thresholds"
#: Each option is checked before the search, and the sampler learns nothing about one from its neighbours.
MAX_OPTIONS = 50

_EXAMPLES = (
    "Write a range as interval(0.1,0.5), int(interval(2,20)), range(2,20,2), "
    "tag(log,interval(0.01,1)), or options with commas between them."
)


@dataclass(frozen=True)
class Interval:
    """The numbers from `low` to `high`, both included. They are whole if `low` is an int."""

    low: Any
    high: Any
    log: bool = False  # whether they are drawn on a logarithmic scale
    step: int = 1  # between whole numbers

    @property
    def extremes(self) -> tuple[Any, ...]:
        """The values to check. If they are valid settings, so are the rest."""
        return self.low, self.high


@dataclass(frozen=True)
class Options:
    """Values in no order."""

    values: tuple[Any, ...]

    @property
    def extremes(self) -> tuple[Any, ...]:
        """The values to check, which are all of them."""
        return self.values


Range = Interval | Options


def search_space(tuning: OptunaTuning) -> dict[str, Range]:
    """Return the range of each setting that is searched, by its dotted key. Raises `InputError` for a bad one."""
    space: dict[str, Range] = {}
    if tuning.ratio_thresholds:
        space[RATIOS] = Options(tuple(tuning.ratio_thresholds))
    for name, text in tuning.ranges.items():
        if text is None:
            continue
        try:
            if name == "kind":
                raise ValueError("A search has one learner. To search each, use -m model=forest,boosting")
            space[f"model.{name}"] = _parse_range(text)
        except (HydraException, ValueError) as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(f"Bad setting: tuning.ranges.{name}={text!r}: {cause}. {_EXAMPLES}") from error
    if not space:
        raise InputError(f"tuning=optuna has nothing left to search. Add tuning.ranges.NAME=RANGE. {_EXAMPLES}")
    return space


def _parse_range(text: str) -> Range:
    override = _parse(text)
    sweep = override.value()
    if isinstance(sweep, list | dict):
        raise ValueError("That is one value, and not a range")
    if not override.is_sweep_override():
        return Options((sweep,))
    if isinstance(sweep, IntervalSweep):
        return _checked(Interval(sweep.start, sweep.end, log="log" in sweep.tags))
    if isinstance(sweep, RangeSweep) and isinstance(numbers := sweep.range(), range):
        if not numbers:
            raise ValueError("It is empty")
        low, high = sorted([numbers[0], numbers[-1]])
        return _checked(Interval(low, high, log="log" in sweep.tags, step=abs(numbers.step)))

    texts = list(islice(override.sweep_string_iterator(), MAX_OPTIONS + 1))
    if not 0 < len(texts) <= MAX_OPTIONS:
        raise ValueError(f"It must have from 1 to {MAX_OPTIONS} options")
    return Options(tuple(_parse(option).value() for option in texts))


def _parse(text: str) -> Override:
    return OverridesParser.create().parse_override(f"key={text}")


def _checked(interval: Interval) -> Interval:
    if not all(map(isfinite, interval.extremes)) or interval.low > interval.high:
        raise ValueError("It must go from a lower number to a higher one")
    if interval.log and (interval.low <= 0 or interval.step != 1):
        raise ValueError("On a log scale, it must start above 0 and have no step")
    return interval
