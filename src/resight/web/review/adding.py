"""Adding photos from the browser: it uploads the files one by one, and then asks for the batch to be added.

A request never names a file of this computer. A batch waits in the catalogue's folder `.incoming`, until it is added.
"""

import re
import shutil
import time
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from fastapi import Path as InPath
from starlette.concurrency import run_in_threadpool

from resight.catalogue.catalogue import Catalogue
from resight.catalogue.deployments import stated_deployments
from resight.catalogue.identifying import IdentifyResult
from resight.catalogue.records import station_of
from resight.catalogue.statuses import Status
from resight.data.faults import Faults, log_notes, some
from resight.data.formats.deployment_sheet import read_deployment_sheet
from resight.data.paths import confined_to
from resight.data.reading import Options
from resight.runtime.errors import InputError
from resight.runtime.files import replacing
from resight.web.errors import Refused
from resight.web.review.session import Reviewer, ReviewSession

Batch = Annotated[str, InPath(pattern=r"^[0-9a-f]{8,64}$")]
Part = Literal["photos", "table", "sheet"]
#: A batch that was never added is deleted once it is this old, when another is.
ABANDONED_SECONDS = 24 * 3600
#: In the words of the page, for the annotations of each status.
OUTCOMES = {
    Status.MATCHED: "matched a known animal",
    Status.NEW: "showed a new animal",
    Status.REVIEW: "need your answer",
    Status.SET_ASIDE: "were set aside, as empty or unclear",
    Status.EXCLUDED: "are excluded",
}


class ReadingChoices(Reviewer):
    """How a batch is to be read."""

    folders: Literal["", "stations", "individuals"] = ""  # what the folders of photos stand for
    find_animals: bool = False
    find_sides: bool = False
    dates: Literal["dmy", "mdy", "ymd"] | None = None


def routes(session: ReviewSession) -> APIRouter:
    """The routes for uploading and adding."""
    router = APIRouter()
    incoming = session.catalogue.store.folder / ".incoming"

    @router.post("/uploads/{batch}/{part}")
    async def upload(batch: Batch, part: Part, name: str, request: Request) -> dict[str, Any]:
        with replacing(incoming / batch / part / _safe_path(name)) as file:
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
        return {}

    @router.post("/add/{batch}")
    def add(batch: Batch, choices: ReadingChoices) -> dict[str, Any]:
        if not (incoming / batch).is_dir():
            raise Refused("request", "Choose some photos, or a station sheet, first.")
        work = partial(_add, session.catalogue, incoming / batch, choices, session.name_of(choices))
        session.job.start(work, reworded=partial(_as_uploaded, incoming / batch))
        return session.progress(choices)

    return router


def _safe_path(name: str) -> Path:
    """The relative path that a browser gave a file, which must stay below the batch's folder on any system."""
    parts = PurePosixPath(name).parts
    if not parts or len(name) > 1000 or any(part in ("/", "..") or set(part) & set("\\:\0") for part in parts):
        raise Refused("request", f"{name!r} cannot be a file's name here. Rename it.")
    return Path(*parts)


def _add(catalogue: Catalogue, batch: Path, choices: ReadingChoices, by: str) -> str:
    """Add a batch, delete it, and return a sentence on what came of it. After a fault it stays, for another try."""
    photos, table, sheet = (_only_entry(batch / part) for part in ("photos", "table", "sheet"))
    if data := table or photos:
        options = _reading_options(choices, sheet, images=photos if table else None)
        with confined_to(batch):
            outcome = _outcome(catalogue.identify(data, None, (), options, by=by))
    else:
        outcome = _add_deployments(catalogue, sheet, choices, by)
    for other in batch.parent.iterdir():
        if other == batch or time.time() - other.stat().st_mtime > ABANDONED_SECONDS:
            shutil.rmtree(other, ignore_errors=True)
    return outcome


def _only_entry(folder: Path) -> Path | None:
    """The one file or folder that was chosen or, if several were, the folder that they are in. None if none was."""
    entries = [entry for entry in folder.glob("*") if not entry.name.endswith(".partial")]
    return entries[0] if len(entries) == 1 else folder if entries else None


def _reading_options(choices: ReadingChoices, sheet: Path | None, images: Path | None) -> Options:
    return Options(
        format="individuals" if choices.folders == "individuals" and not images else None,
        images=images if images is None or images.is_dir() else images.parent,
        boxes="auto" if choices.find_animals else None,
        sides="auto" if choices.find_sides else None,
        stations=sheet or ("folders" if choices.folders == "stations" else None),
        dates=choices.dates,
        skip_bad=True,
    )


def _add_deployments(catalogue: Catalogue, sheet: Path | None, choices: ReadingChoices, by: str) -> str:
    if sheet is None or not catalogue.store.exists():
        raise InputError("There are no photos yet. Choose them too, and add them together with the sheet.")
    faults = Faults(str(sheet), skippable=False)
    stations = read_deployment_sheet(sheet, choices.dates, faults)
    faults.settle()
    state = catalogue.change(lambda now: stated_deployments(now, stations.deployments), by)
    log_notes(stations.notes)
    if unlisted := sorted(set(state.index(station_of)) - set(stations.of_rows)):
        log_notes([f"The sheet does not list these stations of the photos: {some(unlisted)}."])
    return f"The catalogue now has the sheet's {len(stations.deployments):,} deployments."


def _outcome(identified: IdentifyResult) -> str:
    log_notes(identified.notes)
    counts = [f"{identified.named:,} had a name already"] if identified.named else []
    counts += [f"{count:,} {OUTCOMES[status]}" for status, count in identified.unnamed.items()]
    return f"Of {len(identified.listing):,} photos or boxes, {', '.join(counts)}."


def _as_uploaded(batch: Path, text: str) -> str:
    """The text with the uploaded files under the names that their owner knows."""
    folders = "|".join(re.escape(str(folder)) for folder in (batch.resolve(), batch.absolute(), batch))
    return re.sub(rf"(?:{folders})[/\\](?:(?:photos|table|sheet)[/\\])?", "", text)
