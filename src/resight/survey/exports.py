"""What `resight histories` does: make capture histories, and write them with the files that go beside them."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from resight.data.annotation import Annotation
from resight.data.cells import as_text
from resight.data.reading import Options
from resight.data.sheets import write_sheet
from resight.data.table import COLUMNS
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.survey.discovery_plot import plot_discovery
from resight.survey.histories import Histories, HistorySettings, capture_histories, encounters_of
from resight.survey.history_formats import WRITERS
from resight.survey.occasion_file import format_end, format_start
from resight.survey.secr import spatial_files
from resight.survey.sources import read_source
from resight.vision.chip import cut_chip

#: Exported chips are for people to look at, so they keep more detail than matching needs, at some cost in disk.
CHIP_SIZE = 800
JPEG_QUALITY = 92
#: Keeps the paths of chips short enough for Windows.
MAX_FILE_NAME_LENGTH = 50
#: Windows allows no folder of these names.
RESERVED_NAMES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


class Outputs(NamedTuple):
    """Where to write each thing that is wanted."""

    histories: Path | None = None  # its suffix chooses the format
    sightings: Path | None = None
    chips: Path | None = None
    secr: Path | None = None


def export_histories(data: Path, reading: Options, settings: HistorySettings, outputs: Outputs) -> dict[str, Any]:
    """Write the capture histories of a catalogue or table, and return the summary that `--json` prints."""
    output, sightings, chips, secr = outputs
    beside = files_beside(output) if output else ()
    if chips and chips.exists() and (chips.is_file() or any(chips.iterdir())):
        raise InputError(f"{chips} is not empty. Give --chips a new folder, so that no old chip stays among them.")
    source = read_source(data, reading)
    histories = capture_histories(source, settings)
    spatial = spatial_files(histories, source.effort, settings.day_start) if secr else None

    if output and beside:
        # The histories come after these two, so that they never stand beside another run's occasions.
        occasions = occasion_table(histories)
        write_sheet(occasions, beside[0])
        write_whole(beside[1], plot_discovery(occasions))
        WRITERS[output.suffix.lower()](histories, output)
    if sightings:
        write_sheet(sighting_table(histories), sightings)
    if chips:
        write_chips(histories, source.annotations, chips)
    if secr and spatial:
        spatial.write(secr)

    return {
        "individuals": len(histories.seen),
        "resighted": int((histories.seen.sum(axis=1) > 1).sum()),
        "occasions": len(histories.occasions),
        "empty_occasions": int((histories.seen.sum() == 0).sum()),
        "station_days": list(histories.station_days) or None,
        "set_aside": len(source.effort.set_aside),
        "intervals": histories.intervals.lengths,
        "unit": histories.intervals.unit,
        "groups": sorted(set(histories.group_names()) - {""}),
        "estimate": asdict(source.estimate) if source.estimate else None,
        "remaining_errors": str(source.estimate or ""),
        "secr": {"projection": spatial.projection, "command": spatial.command} if spatial else None,
        "warnings": histories.warnings + (spatial.warnings if spatial else []),
        "written": [str(path) for path in (output, *beside, sightings, chips, secr) if path],
    }


def files_beside(output: Path) -> tuple[Path, Path]:
    """Return the paths of the table of occasions and of the plot. Refuse an `output` of no known format."""
    if output.suffix.lower() not in WRITERS:
        raise InputError(f"Give -o a name that ends in .inp (MARK), .txt (RMark) or .csv, and not {output.name!r}.")
    return output.with_suffix(".occasions.csv"), output.with_suffix(".discovery.png")


def occasion_table(histories: Histories) -> pd.DataFrame:
    """Return a row per occasion, with its dates, the interval to the next, and its counts. `--occasions` reads it."""
    occasions = histories.occasions
    seen = histories.seen.to_numpy()
    intervals = [f"{length:g}" for length in histories.intervals.lengths or ()]
    table = pd.DataFrame(
        {
            "number": range(1, len(occasions) + 1),
            "occasion": [occasion.name for occasion in occasions],
            "start": [format_start(occasion.start) for occasion in occasions],
            "end": [format_end(occasion.stop) for occasion in occasions],
            "interval": intervals + [""] * (len(occasions) - len(intervals)),
            "unit": histories.intervals.unit,
            "individuals": seen.sum(axis=0),
            "new": np.bincount(seen.argmax(axis=1), minlength=len(occasions)),
        }
    )
    if histories.station_days:
        table["station_days"] = pd.array(histories.station_days, "Int64")
    return table


def sighting_table(histories: Histories) -> pd.DataFrame:
    """Return a row for each encounter of an individual on an occasion, or for each photo of no known encounter.

    Each column has the first value that the sighting's photos give. The user's own columns are kept.
    """
    occasion_numbers = histories.photos.index + 1
    photos = histories.photos.reset_index(drop=True)
    users_columns = [column for column in photos if column not in COLUMNS]
    station = ["station"] if photos["station"].notna().any() else []
    cells = (
        photos[["image_id", "time", "latitude", "longitude", *station, *users_columns]].map(as_text).replace("", None)
    )
    cells = cells.rename(columns={"individual": "original_individual", "occasion": "original_occasion"})
    encounter = encounters_of(photos)
    own_code = -1 - np.arange(len(photos))  # negative, and so unlike any encounter's
    sighting = pd.factorize(np.where(encounter >= 0, encounter, own_code))[0]  # numbered in the table's order
    sightings = cells.groupby([photos["identity"], occasion_numbers, sighting]).first()
    return sightings.droplevel(2).rename_axis(["individual", "occasion"]).reset_index()


def write_chips(histories: Histories, annotations: Mapping[str, Annotation], folder: Path) -> None:
    """Write the chip of each photo that counts, in a folder per individual. Lost photos are passed over."""
    folder_of = _folder_names(histories.seen.index)
    photos = histories.photos[histories.photos["image_id"].isin(annotations)]
    for number, (individual, image_id) in enumerate(zip(photos["identity"], photos["image_id"], strict=True), 1):
        chip = cut_chip(annotations[image_id], CHIP_SIZE)
        jpeg = io.BytesIO()
        Image.fromarray(chip.pixels).save(jpeg, "JPEG", quality=JPEG_QUALITY)
        file_name = f"{number}_{_safe_name(Path(image_id).stem)}.jpg"
        write_whole(folder / folder_of[individual] / file_name, jpeg.getvalue())


def _folder_names(individuals: Iterable[str]) -> dict[str, str]:
    """Return a folder name for each individual that is valid and distinct, even where a file system ignores case."""
    names = {}
    taken = set()
    for individual in individuals:
        name = _safe_name(individual)
        while name.casefold() in taken or RESERVED_NAMES.fullmatch(name):
            name += "_"
        taken.add(name.casefold())
        names[individual] = name
    return names


def _safe_name(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)[:MAX_FILE_NAME_LENGTH]
