"""The commands of a catalogue. Each imports what it needs, and returns its result as JSON and as text."""

import os
import shlex
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import resight
from resight.cli import text
from resight.cli.arguments import Output, dataset_of, reading_options, spare
from resight.runtime.errors import InputError

if TYPE_CHECKING:
    from resight.catalogue.state import State


def identify(args: Namespace) -> Output:
    import pandas as pd

    from resight.catalogue import adding, identifying
    from resight.catalogue.deciding import standings
    from resight.catalogue.store import Catalogue
    from resight.data.sheets import write_sheet
    from resight.learning.doubts import doubts

    catalogue = Catalogue(args.catalogue)
    source, rows, notes = Path(args.data or "").resolve().name, [], []
    if args.data:
        table = dataset_of(args).table
        rows, notes = adding.rows_of(table, args.same, source), doubts(table, catalogue.cache)
    verifier = resight.load(args.model) if args.model else None
    if not rows:
        catalogue.state()
    elif not catalogue.exists() and not verifier:
        from resight.ops.training import usual_verifier

        verifier = usual_verifier()
    notes += identifying.identify(catalogue, rows, verifier, source)

    state = catalogue.state()
    found, ids = standings(state), {each.key: each.id for each in state.added}
    listed = [(each.cells["image_id"], *found[ids[each.key]]) for each in rows or state.added]
    if args.output:
        write_sheet(pd.DataFrame(listed, columns=["image_id", "individual", "status"]), args.output)
    statuses = dict.fromkeys(("matched", "new", "review"), 0) | Counter(status for *_, status in listed)
    result = {"annotations": len(listed), "statuses": statuses, "output": args.output and str(args.output)}
    result |= _progress(state) | {"notes": notes}
    return result, text.identification(result, shlex.quote(str(args.catalogue)))


def review(args: Namespace) -> Output:
    import uvicorn

    from resight.catalogue.identifying import search_soon
    from resight.catalogue.store import Catalogue, user_name
    from resight.runtime.ports import announce
    from resight.web.review import create_review

    catalogue, key = Catalogue(args.catalogue), os.environ.get("RESIGHT_API_KEY", "").strip()
    if unsearched := catalogue.state().unsearched:
        search_soon(catalogue, unsearched)
    app = create_review(catalogue, args.by or user_name(), args.host, key)
    uvicorn.run(app, host=announce(args.host, args.port, bool(key)), port=args.port, log_level="warning")
    result = _progress(catalogue.state())
    return result, text.next_step(result, shlex.quote(str(args.catalogue)))


def histories(args: Namespace) -> Output:
    from resight.catalogue import exports
    from resight.catalogue.histories import capture_histories
    from resight.catalogue.sources import read_source

    written = [args.output, *exports.beside(args.output), *filter(None, [args.sightings])]
    spare(written, [args.data, args.occasions])
    if args.chips and args.chips.exists() and (args.chips.is_file() or any(args.chips.iterdir())):
        raise InputError(f"{args.chips} is not empty. Give --chips a new folder, so that no old chip stays among them.")
    source, treatment = read_source(Path(args.data), **reading_options(args)), ("undated", "unreviewed", "dates")
    made = capture_histories(source, args.occasion, args.occasions, args.group, **{n: vars(args)[n] for n in treatment})
    exports.write_histories(made, args.output)
    if args.sightings:
        exports.write_sightings(made, args.sightings)
    if args.chips:
        exports.write_chips(made, args.chips)
    result = {
        "individuals": len(made.seen),
        "resighted": int((made.seen.sum(axis=1) > 1).sum()),
        "occasions": len(made.occasions),
        "intervals": made.intervals,
        "unit": made.unit,
        "groups": sorted(set(exports.group_names(made)) - {""}),
        "warnings": made.warnings,
        "written": [str(path) for path in [*written, args.chips] if path],
    }
    return result, text.histories(result)


def _progress(state: "State") -> dict[str, Any]:
    from resight.catalogue.reviewing import progress

    shown = ("individuals", "questions", "model_version", "budget_holds", "retrain")
    linking = {"link_above": state.levels.link if state.levels.link <= 1 else None, "new_below": state.levels.new}
    return {name: value for name, value in progress(state).items() if name in shown} | linking
