"""From a camera trap's whole frames to individuals, with a reviewer who answers from the truth.

The reviewer compares the two photos that a question shows, and never looks through a burst's other frames.
"""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from common import NO_ANALYSES, SHARED, print_table, release_checkout, resight, run_parts, trained
from fastapi.testclient import TestClient

from resight.catalogue.catalogue import Catalogue
from resight.catalogue.events import Source
from resight.catalogue.state import State
from resight.catalogue.store import CatalogueStore
from resight.data.herd.camera_traps import CameraTraps, write_camera_traps
from resight.runtime.cache import Cache
from resight.web.review.app import create_review

STUDY = CameraTraps(animals=8, visits=3)
#: In `followed`, a second animal passes the cameras so long after the first.
SECONDS_BEHIND = 40


def review(catalogue: CatalogueStore, truth: dict[int, str | None]) -> Counter[str]:
    """Answer every question, and count them by their kind. A box that holds no animal is excluded."""
    client = TestClient(create_review(Catalogue(catalogue), "truth"), "http://localhost")
    asked = Counter[str]()
    progress = client.get("/progress").json()
    while question := progress["question"]:
        asked["merge" if question["subject"]["name"] else "placing"] += 1
        given = {
            "revision": progress["revision"],
            "subject": question["id"],
            "question": question["key"],
            "word": "none",
        }
        for position, candidate in enumerate(question["candidates"]):
            first, second = (truth[candidate[side]["photos"][0]["id"]] for side in ("subject", "other"))
            if first == second:
                given |= {"word": "same", "candidate": position}
                break
        route = "/answer" if truth[question["id"]] else "/exclude"
        progress = client.post(route, json=given | {"photos": [question["id"]]}).raise_for_status().json()
    return asked


def survey(data: Path, rows: pd.DataFrame, model: Path | None, work: Path, *flags: str) -> dict[str, object]:
    """Identify the photos in `data`, review them, and return a result row. `rows` has the truth, by absolute path.

    The command names no model, as a user's would not. It runs beside the registry that `model` was exported from,
    if there is one.
    """
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if model:
            (folder / "mlruns").symlink_to(model.with_name("mlruns"))
        resight("identify", data, "--catalogue", "cats", *flags, folder=folder, cache=work / "cache")
        return reviewed(CatalogueStore(folder / "cats", Cache(work / "cache", 30e9)), rows)


def reviewed(catalogue: CatalogueStore, rows: pd.DataFrame) -> dict[str, object]:
    """Review the catalogue, and return a result row. Every box of a frame counts as that frame's animal."""
    entries = catalogue.state().added
    known = rows.loc[[entry.cells["path"] for entry in entries]].set_axis([entry.id for entry in entries])
    asked = review(catalogue, {k: name if pd.notna(name) else None for k, name in known["identity"].items()})
    return {
        "Frames": known["path"].nunique(),
        "Set aside": len(catalogue.state().set_aside),
        "Visits": known["encounter"].nunique(),
        "Questions": asked.total(),
        "Of those, on merging": asked["merge"],
        **outcome(catalogue.state(), known),
    }


def outcome(state: State, known: pd.DataFrame) -> dict[str, object]:
    """How well the bursts, the links and the individuals agree with the truth, which is indexed by annotation id."""
    identity = known["identity"]
    bursts = {tuple(burst) for animal in state.animals for burst in animal.bursts.values()}
    links = [event for event in state.events if event.is_link_from(Source.MODEL)]
    return {
        "Bursts": len(bursts),
        "Lone frames": len(state.active) - sum(map(len, bursts)),
        "Mixed bursts": sum(identity[list(burst)].nunique() > 1 for burst in bursts),
        "Wrong automatic links": f"{sum(identity[link.a] != identity[link.b] for link in links)} of {len(links)}",
        "Animals": identity.nunique(),
        "Individuals found": len(state.animals),
        "With two animals": sum(identity[list(animal.entries)].nunique() > 1 for animal in state.animals),
    }


def read_truth(table: Path) -> pd.DataFrame:
    """The rows of a table of the truth, with absolute paths, by which they are also indexed."""
    rows = pd.read_csv(table, dtype=str)
    rows["path"] = [str(table.parent / path) for path in rows["path"]]
    return rows.set_axis(rows["path"].tolist())


def synthetic(work: Path) -> None:
    """The synthetic study, with its boxes: without stations, as it is, and with animals close behind each other."""
    files = write_camera_traps(STUDY, work / "camera traps", Cache(work / "cache", 30e9))
    rows = read_truth(files.annotations)
    cases = {
        "No stations": rows[["path", "bbox", "time"]],
        "Stations": rows[["path", "bbox", "time", "station"]],
        "Followed, sides given": followed(rows)[["path", "bbox", "time", "station", "viewpoint"]],
        "Followed, sides unknown": followed(rows)[["path", "bbox", "time", "station"]],
    }
    table = []
    for title, given in cases.items():
        given.to_csv(work / "given.csv", index=False)
        table.append({"": title, **survey(work / "given.csv", rows, None, work, "--model", str(herd_model(work)))})
    print_table(table)


def followed(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, with every second visit to a station moved to `SECONDS_BEHIND` after the one before."""
    times = pd.to_datetime(rows["time"])
    for _, at_station in rows.groupby("station"):
        starts = times[at_station.index].groupby(at_station["encounter"]).min().sort_values()
        for leader, follower in zip(starts.index[::2], starts.index[1::2], strict=False):
            delay = starts[leader] - starts[follower] + pd.Timedelta(seconds=SECONDS_BEHIND)
            times[rows["encounter"] == follower] += delay
    return rows.assign(time=times)


def herd_model(work: Path) -> Path:
    """The demo model, which has seen none of the synthetic study's animals."""
    return trained("demo", work)


def released_tiger_model(work: Path) -> Path:
    """The tiger model as the release trains it, which has no check for other species."""
    file = work / "release" / "tiger" / "model.resight"
    if not file.exists():
        places = {"folder": file.parent, "cache": work / "cache", "checkout": release_checkout(work)}
        resight("train", SHARED / "data" / "tiger" / "train.csv", *NO_ANALYSES, **places)
        resight("export", "-o", file, "--model", "tiger", **places)
    return file


def _snow_leopards(model: Path | None, work: Path) -> None:
    data = SHARED / "data" / "snow_leopard"
    flags = ["--boxes", "auto", "--stations", "folders"]
    print_table([survey(data / "photos", read_truth(data / "truth.csv"), model, work, *flags)])


def snow_leopard(work: Path) -> None:
    """Real whole frames, straight from their folders, with a model of another species."""
    _snow_leopards(trained("tiger", work), work)


def snow_leopard_release(work: Path) -> None:
    """The same, with the release's model."""
    _snow_leopards(released_tiger_model(work), work)


def snow_leopard_no_model(work: Path) -> None:
    """The same, with no model, so that the catalogue learns from the frames."""
    _snow_leopards(None, work)


if __name__ == "__main__":
    run_parts(__doc__, synthetic, snow_leopard, snow_leopard_release, snow_leopard_no_model)
