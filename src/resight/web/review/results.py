"""The results that the app offers: the survey's figures, and each file that the commands can write of a catalogue."""

import shutil
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from resight.catalogue.catalogue import Catalogue
from resight.catalogue.exchange import export_catalogue
from resight.data.reading import Options
from resight.data.sheets import write_sheet
from resight.runtime.files import write_whole
from resight.survey.exports import occasion_table, sighting_table
from resight.survey.findings import Dates, Findings, survey_findings
from resight.survey.histories import HistorySettings, Treatment
from resight.survey.history_formats import WRITERS
from resight.survey.report import Places, summarise_survey, write_survey
from resight.survey.secr import spatial_files
from resight.survey.sources import read_source
from resight.web.review.session import Reviewer, ReviewSession

Result = Literal["survey.html", "histories.zip", "secr.zip", "photos.csv", "catalogue.zip"]
#: The report has its pictures and styles inside it, and no script.
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
NOON = timedelta(hours=12)


class SurveyChoices(Reviewer):
    """What the results are to cover."""

    first: date | None = None
    last: date | None = None
    occasion: Literal["day", "week", "month", "year", "added_from"] | None = None
    side: Literal["left", "right"] | None = None
    at_night: bool = False  # so that a day runs from noon to noon
    places: Places = Places.EXACT

    @property
    def reading(self) -> Options:
        """The options that select the photos."""
        return Options(where={"viewpoint": self.side} if self.side else {})

    @property
    def period(self) -> Dates:
        """The days that count."""
        return Dates(self.first, self.last)

    @property
    def settings(self) -> HistorySettings:
        """Photos with no individual or no date are left out, and a warning says so."""
        day_start = NOON if self.at_night else timedelta()
        return HistorySettings(self.occasion, undated=Treatment.SKIP, unreviewed=Treatment.SKIP, day_start=day_start)


FromQuery = Annotated[SurveyChoices, Query()]


def routes(session: ReviewSession) -> APIRouter:
    """The routes of the results."""
    router = APIRouter()
    catalogue = session.catalogue

    @router.get("/results")
    def figures(choices: FromQuery) -> dict[str, Any]:
        return session.show(choices, lambda _: summarise_survey(_findings(catalogue, choices)))

    @router.get("/results/{name}")
    def download(name: Result, choices: FromQuery) -> FileResponse:
        folder = Path(mkdtemp(prefix="resight-"))
        try:
            _WRITERS[name](catalogue, choices, folder / name)
        except BaseException:
            shutil.rmtree(folder)
            raise
        return FileResponse(
            folder / name,
            filename=name,
            content_disposition_type="inline" if name == "survey.html" else "attachment",
            headers={"Content-Security-Policy": REPORT_POLICY},
            background=BackgroundTask(shutil.rmtree, folder),
        )

    return router


def _findings(catalogue: Catalogue, choices: SurveyChoices) -> Findings:
    return survey_findings(read_source(catalogue.store.folder, choices.reading), choices.period, choices.settings)


def _write_report(catalogue: Catalogue, choices: SurveyChoices, path: Path) -> None:
    write_survey(catalogue.store.folder, choices.reading, choices.period, choices.settings, choices.places, path)


def _write_histories(catalogue: Catalogue, choices: SurveyChoices, path: Path) -> None:
    histories = _findings(catalogue, choices).histories
    folder = path.with_suffix("")
    for suffix, write in WRITERS.items():
        write(histories, folder / f"histories{suffix}")
    write_sheet(occasion_table(histories), folder / "occasions.csv")
    if choices.places == Places.EXACT:
        write_sheet(sighting_table(histories), folder / "sightings.csv")
    shutil.make_archive(str(folder), "zip", folder)


def _write_secr(catalogue: Catalogue, choices: SurveyChoices, path: Path) -> None:
    findings = _findings(catalogue, choices)
    files = spatial_files(findings.histories, findings.source.effort, choices.settings.day_start)
    folder = path.with_suffix("")
    files.write(folder)
    comments = [
        f"# {' '.join(line.split())}\n" for line in (f"The stations are in {files.projection}.", *files.warnings)
    ]
    write_whole(folder / "read.R", "".join([*comments, f"captures <- {files.command}\n"]).encode())
    shutil.make_archive(str(folder), "zip", folder)


def _write_listing(catalogue: Catalogue, _: SurveyChoices, path: Path) -> None:
    write_sheet(catalogue.table(), path)


def _write_catalogue(catalogue: Catalogue, choices: SurveyChoices, path: Path) -> None:
    export_catalogue(catalogue.store, path, places=choices.places == Places.EXACT)


_WRITERS: dict[Result, Callable[[Catalogue, SurveyChoices, Path], None]] = {
    "survey.html": _write_report,
    "histories.zip": _write_histories,
    "secr.zip": _write_secr,
    "photos.csv": _write_listing,
    "catalogue.zip": _write_catalogue,
}
