"""What `resight survey` does: write a survey's findings as one page, which needs no other file and prints well."""

import io
from dataclasses import asdict
from datetime import date, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from PIL import Image

from resight.catalogue.traits import TRAITS
from resight.data.annotation import Annotation
from resight.data.cells import as_text
from resight.data.portraits import portraits
from resight.data.reading import Options
from resight.data.sheets import squash
from resight.evaluation.pages import write_page
from resight.runtime.text import natural_order
from resight.survey.discovery_plot import plot_discovery
from resight.survey.effort import days_by_station
from resight.survey.exports import occasion_table, sighting_table
from resight.survey.findings import Dates, Findings, survey_findings
from resight.survey.histories import UNEQUAL_INTERVALS, HistorySettings
from resight.survey.occasions import clock_times
from resight.survey.sources import read_source
from resight.survey.station_plot import COARSE_DEGREES, plot_stations
from resight.survey.stations import station_places
from resight.vision.chip import cut_chip

#: A card's pictures are large enough to recognise the animal by in print, at about 30 kB each.
CHIP_SIZE = 360
MAX_STATIONS_LISTED = 8


class Places(StrEnum):
    """How much a report shows of where the animals were."""

    EXACT = "exact"
    COARSE = "coarse"
    NONE = "none"


class Card(NamedTuple):
    """An individual's ID card."""

    name: str
    is_new: bool
    pictures: list[tuple[str, bytes]]  # the best of each side: its name, which may be empty, and a JPEG
    sightings: int
    history: list[int]
    dates: tuple[date, date] | None  # of its first and last sighting
    stations: list[str]
    traits: dict[str, str]


def write_survey(
    data: Path, reading: Options, period: Dates, settings: HistorySettings, places: Places, output: Path
) -> dict[str, Any]:
    """Write the report on a catalogue or a table, and return the summary that `--json` prints."""
    findings = survey_findings(read_source(data, reading), period, settings)
    histories = findings.histories
    stations = _stations(findings, settings.day_start)
    station_plot = None
    if places != Places.NONE:
        known = station_places(findings.source.effort, histories)
        station_plot = plot_stations(
            histories.photos, {each: known.get(each) for each in stations}, places == Places.COARSE
        )
    occasions = occasion_table(histories)
    if places != Places.EXACT and findings.occasion not in ("day", "week", "month", "year"):
        occasions["occasion"] = occasions["number"].astype(str)  # a folder, say, may be named after its place
    cards = _cards(findings, places)
    span = findings.span
    write_page(
        "survey.html",
        output,
        __package__,
        title=data.resolve().stem,
        findings=findings,
        first=max(filter(None, [period.first, span.first]), default=None),
        last=min(filter(None, [period.last, span.last]), default=None),
        selection=reading.get("where") if places == Places.EXACT else _selected_side(reading),
        summary=summarise_survey(findings),
        occasions=occasions.to_dict("records"),
        discovery=plot_discovery(occasions),
        stations=len(stations),
        station_plot=station_plot,
        places=places,
        coarse_degrees=COARSE_DEGREES,
        cards=cards,
        today=date.today(),
    )
    return summarise_survey(findings) | {"output": str(output)}


def summarise_survey(findings: Findings) -> dict[str, Any]:
    """Return the findings' figures as plain data."""
    histories = findings.histories
    errors = findings.source.estimate
    return {
        "individuals": len(histories.seen),
        "new": len(findings.new),
        "resighted": len(findings.resighted),
        "missing": len(findings.missing),
        "recaptured": int((histories.seen.sum(axis=1) > 1).sum()),
        "photos": len(histories.photos),
        "set_aside": len(findings.source.effort.set_aside),
        "occasion": findings.occasion,
        "occasions": len(histories.occasions),
        "station_days": findings.station_days or None,
        "abundance": findings.abundance._asdict() if findings.abundance else None,
        "why_no_abundance": findings.why_no_abundance,
        "estimate": asdict(errors) if errors else None,
        "remaining_errors": str(errors or ""),
        "warnings": [warning for warning in histories.warnings if warning != UNEQUAL_INTERVALS],
    }


def _selected_side(reading: Options) -> dict[str, str]:
    """The conditions that can be shown without giving a place away."""
    where = reading.get("where") or {}
    return {column: value for column, value in where.items() if squash(column) in ("viewpoint", "species")}


def _stations(findings: Findings, day_start: timedelta) -> list[str]:
    """Every station that worked or has a photo, in order."""
    effort = findings.source.effort
    return sorted({*days_by_station(effort, day_start), *effort.photos["station"].dropna()}, key=natural_order)


def _cards(findings: Findings, places: Places) -> list[Card]:
    histories = findings.histories
    sightings = sighting_table(histories)["individual"].value_counts()
    new = set(findings.new)
    cards: list[Card] = []
    for name, photos in histories.photos.groupby("identity"):
        times = clock_times(photos).dropna()
        stations = sorted(photos["station"].dropna().unique(), key=natural_order) if places == Places.EXACT else []
        annotations = [findings.source.annotations.get(image_id) for image_id in photos["image_id"]]
        card = Card(
            name=f"unreviewed {len(cards) + 1}"
            if photos["image_id"].isin(findings.source.unreviewed).all()
            else str(name),
            is_new=name in new,
            pictures=list(map(_picture, portraits(filter(None, annotations), lambda annotation: annotation))),
            sightings=int(sightings[name]),
            history=histories.seen.loc[name].tolist(),
            dates=(times.min().date(), times.max().date()) if len(times) else None,
            stations=stations[:MAX_STATIONS_LISTED] + ["…"] * (len(stations) > MAX_STATIONS_LISTED),
            traits=_traits(findings.source.with_other_times(photos), times.max(), with_notes=places == Places.EXACT),
        )
        cards.append(card)
    return sorted(cards, key=lambda card: natural_order(card.name))


def _traits(photos: pd.DataFrame, last_seen: datetime, with_notes: bool) -> dict[str, str]:
    """The value of each trait in the latest row that gives one, but for an age from later on. Notes may name places."""
    times = clock_times(photos.reset_index(drop=True)).sort_values(na_position="first", kind="stable")
    photos = photos.iloc[times.index]
    is_later = (times > last_seen).to_numpy()
    traits = {}
    for column in photos.columns:
        cells = photos[column][~is_later] if squash(column) == "age" else photos[column]
        values = list(filter(None, map(as_text, cells))) if squash(column) in TRAITS else []
        if values and (with_notes or squash(column) != "notes"):
            traits[squash(column)] = values[-1]
    return {trait: traits[trait] for trait in TRAITS if trait in traits}


def _picture(annotation: Annotation) -> tuple[str, bytes]:
    jpeg = io.BytesIO()
    Image.fromarray(cut_chip(annotation, CHIP_SIZE).pixels).save(jpeg, "JPEG", quality=82)
    return annotation.viewpoint or "", jpeg.getvalue()
