"""Declaring the options that name something to write, so that the output guard sees every one of them.

Before a command runs, `main` hands its outputs to `runtime.outputs`, which refuses any that would replace something of
the user's. Every other argument that names an existing file is taken for an input.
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
    is_export: bool  # it is a model or, given `--catalogue`, a catalogue file


def add_output(
    parser: ArgumentParser,
    *flags: str,
    companions: Callable[[Path], Sequence[Path]] | None = None,
    is_export: bool = False,
    **options: Any,
) -> Action:
    """Add an option that names a file or folder to write. `options` are those of `add_argument`."""
    action = parser.add_argument(*flags, type=Path, **options)
    declared = parser.get_default("output_options") or ()
    parser.set_defaults(output_options=(*declared, OutputOption(action.dest, companions, is_export)))
    return action


def guarding_outputs(args: Namespace) -> AbstractContextManager[None]:
    """Return a block that refuses the command if it would write over something of the user's.

    The refusal comes on entry, or within the block if an output turns out to be a file that the data lists.
    """
    output_options: Sequence[OutputOption] = getattr(args, "output_options", ())
    output_names = {option.dest for option in output_options}
    other_values = [value for name, value in vars(args).items() if name not in output_names]
    return guarding(
        list(_outputs(args, output_options)),
        inputs=list(_as_paths(other_values)),
        catalogue=getattr(args, "catalogue", None),
    )


def _outputs(args: Namespace, options: Sequence[OutputOption]) -> Iterator[Output]:
    """Yield the path given to each of the options, and the paths of its companions."""
    for option in options:
        path = getattr(args, option.dest)
        if path is None:
            continue
        exported = "catalogue" if getattr(args, "catalogue", None) else "model"
        yield Output(path, exported if option.is_export else "")
        if option.companions:
            yield from map(Output, option.companions(path))


def _as_paths(values: Sequence[object]) -> Iterator[Path]:
    """Yield each argument that could be a path, including those of repeated options."""
    for value in values:
        if isinstance(value, list):
            yield from _as_paths(value)
        elif isinstance(value, str | Path):
            yield Path(value)
