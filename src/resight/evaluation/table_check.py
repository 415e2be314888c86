"""What `resight check DATA` does before any training: summarise the data, and write a clean table or a preview."""

from pathlib import Path
from typing import Any

from resight.data.deployments import days_worked, deployments_in
from resight.data.reading import Dataset, Options
from resight.data.set_aside import SET_ASIDE
from resight.data.sheets import write_sheet
from resight.data.table import write_annotations
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.training.table_summary import summarise_table
from resight.vision.reading import read_dataset


class BadRows(InputError):
    """The data has bad rows, which the message lists. `summary` describes the remaining rows."""

    def __init__(self, report: str, summary: dict[str, Any]) -> None:
        super().__init__(report)
        self.summary = summary


def check_table(data: str, reading: Options, output: Path | None, preview: Path | None, pose: str) -> dict[str, Any]:
    """Return the summary of `summarise_table`, with `stations`, `effort`, `set_aside` and the tables `written`.

    `output` is where to write the clean table. `preview` is where to draw a contact sheet of chips in the given
    `pose`, and adds the keys `pose` and `preview`. Bad rows raise `BadRows`, unless `reading` says to skip them.
    """
    dataset = read_dataset(data, **reading)
    if dataset.table.empty and dataset.set_aside.empty:
        dataset.report_or_raise()  # raises, with the reason why no row is usable
    summary = summarise_table(dataset, Cache.default()) | _summarise_stations(dataset)
    summary["written"] = []
    if dataset.faults.rows and not reading.get("skip_bad"):
        raise BadRows(dataset.faults.report(), summary)
    dataset.faults.settle(skip_bad=True)

    if output:
        summary["written"] = [str(path) for path in _write_clean_tables(dataset, output)]
    if preview and not dataset.table.empty:
        summary["pose"] = _draw_preview(dataset, pose, preview)
        summary["preview"] = str(preview)
    return summary


def pair_file_beside(table: Path) -> Path:
    """Return the path for the reviewed pairs that go with a clean table."""
    return table.parent / f"{table.stem}.pairs.csv"


def _summarise_stations(dataset: Dataset) -> dict[str, Any]:
    """Count each station's photos and days of work, their sum, and the rows that are set aside for each reason."""
    rows = dataset.all_rows()
    photos = rows.groupby("station")["path"].nunique()
    days_by_station = days_worked(deployments_in(dataset.deployments), rows)
    stations = {
        station: {"photos": int(photos.get(station, 0)), "days": len(days_by_station.get(station, ())) or None}
        for station in sorted({*photos.index, *dataset.deployments["station"]})
    }
    days = [day for own_days in days_by_station.values() for day in own_days]
    effort = {"station_days": len(days), "first": str(min(days)), "last": str(max(days))} if days else None
    return {"stations": stations, "effort": effort, "set_aside": dataset.set_aside[SET_ASIDE].value_counts().to_dict()}


def _write_clean_tables(dataset: Dataset, output: Path) -> list[Path]:
    """Write the annotation table and, if the data came with reviewed pairs, those too. Return the paths written."""
    write_annotations(dataset.all_rows(), output)
    if dataset.reviews is None or len(dataset.reviews) == 0:
        return [output]
    write_sheet(dataset.reviews, pair_file_beside(output))
    return [output, pair_file_beside(output)]


def _draw_preview(dataset: Dataset, pose: str, path: Path) -> str:
    """Write the contact sheet, and return the pose that it shows, which is never `auto`."""
    from resight.evaluation.preview import contact_sheet  # Matplotlib is slow to import
    from resight.retrieval.poses import extractor_for

    extractor = extractor_for(list(dataset.annotations.values()), pose)
    write_whole(path, contact_sheet(dataset.annotations, extractor, Cache.default()))
    return extractor.pose
