"""A catalogue as one file, two catalogues side by side, and a Camtrap DP package that is written back."""

import csv
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import individuals, save, survey, texture
from PIL import ExifTags, Image

import resight
from resight.catalogue.deployments import deployments_of
from resight.catalogue.store import CatalogueStore
from resight.data.photos import read_pixels

SHEET = "station,latitude,longitude,start,end\nford,45.03125,9.04562,2024-05-01,2024-05-09\n"


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def exported(identify, cli):
    """`cat.zip`, of a catalogue in which a person has renamed an animal and split a photo off."""
    Path("s.csv").write_text(SHEET)
    times = ["2024-05-02", "2024-05-03", "2024-05-04", "2024-05-04"]
    identify("1a", "1b", "1c", "2a", station="ford", time=times, flags=["--stations", "s.csv"])
    catalogue = resight.open_catalogue("cat")
    catalogue.rename("1a", "Ada", by="Jo")
    catalogue.split("1c", by="Jo")
    assert cli("export", "--catalogue", "cat", "-o", "cat.zip").code == 0
    return Path("cat.zip")


def test_the_file_restores_whole_and_work_goes_on_there(exported, cli):
    history = list(CatalogueStore(Path("cat")).state().history)
    before = individuals("cat")
    Path("cat").rename("gone")

    assert cli("identify", exported, "--catalogue", "restored", "-o", "o.csv").code == 0

    assert list(CatalogueStore(Path("restored")).state().history) == history
    assert individuals("restored") == before
    assert cli("check", "restored").code == 0
    restored = resight.open_catalogue("restored")
    restored.undo(by="Jo")
    restored.add(survey("more/t.csv", "1d"))
    assert individuals("restored")["Ada"] == "1a 1b 1c 1d"


@pytest.mark.parametrize("data", ["cat", "cat.zip"])
def test_a_catalogue_and_its_file_are_data(exported, cli, data):
    assert list(resight.read_annotations(data)["identity"])[:2] == ["Ada", "Ada"]
    assert cli("check", data).code == 0
    assert cli("histories", data, "--occasion", "day", "--secr", "out", "--json").json["occasions"] == 9
    assert cli("survey", data, "-o", "r.html", "--json").json["individuals"] == 3


def test_added_to_another_catalogue_its_generated_names_and_its_stations_do_not_collide(exported, identify, cli):
    Path("cat").rename("theirs")
    Path("s.csv").write_text(SHEET.replace("45.03125", "46.5"))
    identify("3a", "4a", station="ford", time=["2024-05-02", "2024-05-03"], flags=["--stations", "s.csv"])

    assert cli("identify", "theirs", "--catalogue", "cat", "-o", "o.csv").code == 0

    found = individuals("cat")
    assert (found["R-0002"], found["theirs R-0002"], found["Ada"]) == ("4a", "2a", "1a 1b")
    deployments = deployments_of(CatalogueStore(Path("cat")).state())
    assert {each.station: each.latitude for each in deployments} == {"ford": 46.5, "theirs ford": 45.03125}


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_without_places_no_coordinate_is_anywhere_in_the_file(identify, cli, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (45.0, 1.0, 52.5), 3: "E", 4: (9.0, 2.0, 44.0)}
    Path("secret den").mkdir()
    save(f"secret den/gps.{suffix}", texture(5), exif=exif)
    Path("s.csv").write_text(SHEET)
    columns = {"path": [f"gps.{suffix}", "2a.png"], "station": "ford", "time": "2024-05-02", "UTM east": "503591"}
    identify("1a", "2a", table="secret den/t.csv", flags=["--stations", "s.csv"], **columns)
    original = resight.read_annotations("cat")
    assert original["latitude"].notna().all()

    assert "UTM east" in cli("export", "--catalogue", "cat", "--no-places", "-o", "cat.zip").out

    with zipfile.ZipFile("cat.zip") as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    for secret in (b"45.03", b"9.045", b"503591", b"secret den"):
        assert secret not in contents["catalogue.db"]
    for name in filter(lambda name: name.startswith("photos/"), contents):
        assert not Image.open(io.BytesIO(contents[name])).getexif().get_ifd(ExifTags.IFD.GPSInfo)
    assert cli("identify", "cat.zip", "--catalogue", "restored", "-o", "o.csv").code == 0
    assert resight.read_annotations("restored")["latitude"].isna().all()
    assert individuals("restored") == individuals("cat")
    photos = [CatalogueStore(Path(folder)).state().entries[1].photo for folder in ("cat", "restored")]
    np.testing.assert_array_equal(*map(read_pixels, photos))


def test_without_places_no_folder_is_in_the_file_and_same_still_keeps_sites_apart(cli, linking):
    for row, site in (("1a", "Hidden Valley"), ("1b", "Lone Rock")):
        Path(survey(f"cards/{site}/t.csv", row)).unlink()
    cli("identify", "cards", "--same", "folder", "--model", linking, "--catalogue", "cat", "--workers", 1)

    cli("export", "--catalogue", "cat", "--no-places", "-o", "cat.zip")

    with zipfile.ZipFile("cat.zip") as archive:
        assert b"Hidden Valley" not in archive.read("catalogue.db")
    assert cli("identify", "cat.zip", "--catalogue", "restored", "--workers", 1).code == 0
    assert individuals("restored") == {"R-0001": "1a.png", "R-0002": "1b.png"}


def rewritten(path, **members):
    """Put these members into a ZIP, in the place of any of their names."""
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()} | members
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"catalogue.json": json.dumps({"format": 2})}, "newer resight"),
        ({"catalogue.json": "{"}, "damaged catalogue file"),
        ({"catalogue.db": "no database"}, "damaged catalogue file"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_leaves_no_catalogue(exported, cli, members, message):
    rewritten(exported, **members)

    assert message in cli("identify", exported, "--catalogue", "restored", "-o", "o.csv").err
    assert not files_of("restored")


def test_a_file_that_was_cut_short_is_refused(exported, cli):
    exported.write_bytes(exported.read_bytes()[:-200])

    assert "damaged catalogue file" in cli("check", exported).err


def test_nothing_but_a_catalogues_own_files_is_unpacked(exported, cli):
    rewritten(exported, **{"../outside.txt": "", "photos/run.py": ""})

    assert cli("identify", exported, "--catalogue", "restored", "-o", "o.csv").code == 0
    assert not [*Path().rglob("outside.txt"), *Path().rglob("run.py")]


def test_two_parks_find_the_animals_that_they_share_and_neither_changes(identify, cli):
    identify("1c", "1d", "3a", identity=["Ada", "Ada", "Cy"])
    cli("export", "--catalogue", "cat", "--no-places", "-o", "theirs.zip")
    Path("cat").rename("theirs")
    identify("1a", "1b", "2a")
    before = files_of("cat") | files_of("theirs")

    for theirs in ("theirs", "theirs.zip"):
        done = cli("search", theirs, "--in", "cat", "-o", "shared.csv")
        assert "1 of their individuals" in done.out
        assert pd.read_csv("shared.csv")[["individual", "identity"]].to_numpy().tolist() == [["Ada", "R-0001"]]
    assert files_of("cat") | files_of("theirs") == before


#: o1 and o2 are of one animal, and the event o3 has two photos of another. o4 is of two animals, and o5 of none.
OBSERVATIONS = (
    "observationID,deploymentID,mediaID,eventID,eventStart,eventEnd,observationLevel,observationType,count,"
    "individualID,observationComments,classificationProbability\r\n"
    'o1,d1,m1,,,,media,animal,1,,"limps, ""badly""\nsince May",0.90\r\n'
    "o2,d1,m2,,,,media,animal,1,NA,007,1.0\r\n"
    "o3,d1,,e1,2024-05-03T10:00:00Z,2024-05-03T10:01:00Z,event,animal,1,,Größe,\r\n"
    "o4,d1,m5,,,,media,animal,2,,,\r\n"
    "o5,d1,m6,,,,media,blank,,,=1+1,\r\n"
)


@pytest.fixture
def package(cli, linking):
    """The package `dp`, which has been added to the catalogue `cat`."""
    photos = ["1a", "1b", "2a", "2b", "3a", "4a"]
    times = ["01T10:00:00", "02T10:00:00", "03T10:00:00", "03T10:00:30", "04T10:00:00", "05T10:00:00"]
    survey("dp/media/t.csv", *photos)
    Path("dp/media/t.csv").unlink()
    media = [f"m{k + 1},d1,2024-05-{times[k]}Z,media/{photo}.png" for k, photo in enumerate(photos)]
    Path("dp/media.csv").write_text("\n".join(["mediaID,deploymentID,timestamp,filePath", *media]))
    Path("dp/deployments.csv").write_text("deploymentID,locationName,latitude,longitude\nd1,ford,50,4")
    Path("dp/observations.csv").write_bytes(OBSERVATIONS.encode())
    resources = [{"name": name, "path": f"{name}.csv"} for name in ("deployments", "media", "observations")]
    Path("dp/datapackage.json").write_text(json.dumps({"resources": resources}))
    done = cli("identify", "dp", "--model", linking, "--catalogue", "cat", "-o", "o.csv", "--workers", 1)
    assert done.code == 0, done.err


def cells_of(table):
    with Path(table).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_package_reads_back_with_its_individuals_and_nothing_else_changes(package, cli):
    catalogue = resight.open_catalogue("cat")
    catalogue.rename("o1", "Ada, the elder")
    catalogue.rename("o3#m3", "Bo")
    before = files_of("dp")

    done = cli("export", "--catalogue", "cat", "--camtrap-dp", "dp", "-o", "named")

    assert "3 observations have their individual" in done.out
    assert "'o4'" in done.out
    names = {"o1": "Ada, the elder", "o2": "Ada, the elder", "o3": "Bo"}
    expected = [row | {"individualID": names.get(row["observationID"], "")} for row in cells_of("dp/observations.csv")]
    assert cells_of("named/observations.csv") == expected
    read_back = resight.read_annotations("named").dropna(subset="identity")
    assert list(read_back["identity"]) == ["Ada, the elder"] * 2 + ["Bo"] * 2
    changed = [path.name for path in before if Path("named", *path.parts[1:]).read_bytes() != before[path]]
    assert changed == ["observations.csv"]
    assert files_of("dp") == before


@pytest.mark.parametrize("output", ["dp", "dp/inside", "photos.csv"])
def test_a_package_is_never_written_over_anything(package, cli, output):
    Path("photos.csv").write_text("mine")
    before = files_of(".")

    assert cli("export", "--catalogue", "cat", "--camtrap-dp", "dp", "-o", output).code != 0
    assert files_of(".") == before
