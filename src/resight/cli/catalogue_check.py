"""`resight check CATALOGUE`: verify a catalogue, and repair it if asked."""

from argparse import Namespace
from itertools import groupby
from pathlib import Path
from typing import Any

from resight.cli.options import Result
from resight.runtime.errors import InputError

#: How many lines of one kind are printed, so that the advice stays on the screen. The JSON result has them all.
MAX_LINES = 20


def check_catalogue(args: Namespace) -> Result:
    """Check or repair the catalogue, and return the findings. They have an exit code of 2 if any damage is left."""
    from resight.catalogue import checking
    from resight.catalogue.exchange import readable_folder
    from resight.catalogue.store import CatalogueStore

    if args.output or args.preview:
        raise InputError("-o and --preview do not apply to a catalogue. `resight identify -o` lists its annotations.")
    if args.repair and not Path(args.data).is_dir():
        raise InputError("--repair mends a catalogue's folder. Restore the file first, with `resight identify`.")
    catalogue = CatalogueStore(readable_folder(Path(args.data)))
    found = checking.repair_catalogue(catalogue, args.images) if args.repair else checking.check_catalogue(catalogue)
    state = found.state
    result = {
        "catalogue": str(args.data),
        "damaged": bool(found.faults),
        "annotations": len(state.entries) if state else None,
        "decisions": len(state.history) if state else None,
        "copies": len(catalogue.backups.copies()),
        "faults": [vars(fault) | {"path": str(fault.path)} for fault in found.faults],
        "repaired": found.repaired,
        "notes": found.notes if Path(args.data).is_dir() else [],
    }
    text = _as_text(result)
    if found.faults:
        result |= {"error": text, "exit_code": InputError.exit_code}
    return result, text


def _as_text(result: dict[str, Any]) -> str:
    lines = _shortened(result["repaired"])
    if result["damaged"]:
        lines.append(f"The catalogue {result['catalogue']} is damaged.")
    else:
        lines.append(
            "The catalogue {catalogue} is sound: {annotations:,} annotations, {decisions:,} decisions, and "
            "{copies:,} copies of its database.".format(**result)
        )
    for advice, faults in groupby(result["faults"], lambda fault: fault["advice"]):
        problems = [f"{fault['path']} {fault['problem']}." for fault in faults]
        lines += [f"  {line}" for line in _shortened(problems)]
        lines.append(advice)
    lines += [f"Note: {note}" for note in result["notes"]]
    return "\n".join(lines)


def _shortened(lines: list[str]) -> list[str]:
    """The first `MAX_LINES` lines, and a count of any others."""
    if len(lines) <= MAX_LINES:
        return list(lines)
    return [*lines[:MAX_LINES], f"There are {len(lines) - MAX_LINES:,} more, which --json lists."]
