"""What the commands share: reading DATA as the flags say, and sparing the files that they read."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.runtime.errors import InputError

if TYPE_CHECKING:
    from resight.data.reading import Dataset, Options

Output = tuple[dict[str, Any], str]


def spare_inputs(args: Namespace) -> None:
    given = vars(args)
    catalogue = given.get("catalogue") and given["catalogue"] / "catalogue.db"
    inputs = [given.get(name) for name in ("data", "queries", "pairs", "boxes", "log", "model")]
    spare([given["output"]] if given.get("output") else [], [*inputs, catalogue])


def spare(outputs: Sequence[Path], inputs: Sequence[object]) -> None:
    """Refuse an output that would replace a file that the command reads or writes, or that is no name for CSV."""
    files = [Path(each) for each in inputs if isinstance(each, str | Path) and Path(each).is_file()]
    for k, output in enumerate(outputs):
        if output.is_file() and any(map(output.samefile, files)):
            raise InputError(f"{output} is being read, and would be overwritten. Give -o another name.")
        if output.resolve() in [each.resolve() for each in outputs[:k]]:
            raise InputError(f"Two results would be written to {output}. Give one of them another name.")
        if output.suffix.lower() in (".xlsx", ".xls"):
            raise InputError(f"resight writes CSV. Give -o {output.with_suffix('.csv')}.")


def dataset_of(args: Namespace) -> "Dataset":
    from resight.data.reading import read_data

    return read_data(args.data, **reading_options(args)).settled()


def reading_options(args: Namespace) -> "Options":
    for flag, pairs in (("--where", args.where), ("--column", args.column)):
        if len(dict(pairs)) < len(pairs):
            raise InputError(f"{flag} takes one value per column.")
    return {
        "format": args.format,
        "columns": dict(args.column),
        "images": args.images,
        "boxes": args.boxes,
        "confidence": args.confidence,
        "dates": args.dates,
        "where": dict(args.where),
        "skip_bad": args.skip_bad,
    }
