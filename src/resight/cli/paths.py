"""Declaring the options that name something to write, so that the output guard sees every one of them.

Any other argument that names an existing file is taken for an input.
"""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resight.runtime.outputs import Output, guarding


@dataclass(frozen=True)
class OutputOption:
    """An option whose value the command writes to."""

    dest: str
    companions: Callable[[Path], Sequence[Path]] | None  # other files that are written, named after the value
    is_model: bool  # it is a model, and so may replace an earlier export


def add_output(
    parser: ArgumentParser,
    *flags: str,
    companions: Callable[[Path], Sequence[Path]] | None = None,
    is_model: bool = False,
    **options: Any,
) -> Action:
    """Add an option that names a file or folder to write. `options` are those of `add_argument`."""
    action = parser.add_argument(*flags, type=Path, **options)
    declared = parser.get_default("output_options") or ()
    parser.set_defaults(output_options=(*declared, OutputOption(action.dest, companions, is_model)))
    return action


def guarding_outputs(args: Namespace) -> AbstractContextManager[None]:
    """Refuse the command if it would write over something of the user's, now or once it has read its data."""
    options: Sequence[OutputOption] = getattr(args, "output_options", ())
    outputs = []
    for option in options:
        if path := getattr(args, option.dest):
            outputs.append(Output(path, option.is_model))
            if option.companions:
                outputs += map(Output, option.companions(path))
    written = {option.dest for option in options}
    others = [value for dest, value in vars(args).items() if dest not in written]
    return guarding(outputs, inputs=list(_as_paths(others)), catalogue=getattr(args, "catalogue", None))


def _as_paths(values: Sequence[object]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, list):
            yield from _as_paths(value)
        elif isinstance(value, str | Path):
            yield Path(value)
