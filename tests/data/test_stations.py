from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from format_examples import CAMTRAP, rows, write
from helpers import stand_ins

from resight import read_annotations
from resight.data.deployments import Deployment, deployments_in
from resight.data.reading import read_data
from resight.runtime.errors import InputError

PHOTOS = ("cards/ST01/A/1.png", "cards/ST01/B/1.png", "cards/ST02/1.png")
SHEET = "station,latitude,longitude,start,end\nST01,1.5,36.5,2024-03-01,2024-03-31\nST02,2.5,37.5,2024-03-10,"
MARCH = Deployment("ST01", 1.5, 36.5, datetime(2024, 3, 1), datetime(2024, 3, 31, 23, 59, 59))


@pytest.fixture(autouse=True)
def cards():
    stand_ins(*PHOTOS, size=(8, 6))


def read_sheet(text, data="cards/ST01", **options):
    return read_data(data, stations=write("stations.csv", text), **options)


def stations(dataset):
    return list(dataset.report_or_raise().table["station"])


def test_each_first_level_folder_is_a_station():
    stand_ins("cards/loose.png", size=(8, 6))
    dataset = read_data("cards", stations="folders")

    assert set(rows(dataset, "image_id", "station")) == {
        ("ST01/A/1.png", "ST01"),
        ("ST01/B/1.png", "ST01"),
        ("ST02/1.png", "ST02"),
        ("loose.png", None),
    }
    assert dataset.notes == ["1 photo(s) have no station, in a column or as a folder: 'loose.png'."]
    assert stations(read_data("cards", stations="folders", where={"station": "st02"})) == ["ST02"]


def test_in_a_table_the_first_level_is_where_paths_part_and_a_cell_outranks_it():
    write("t.csv", "path,Station\n{},\n{},Ridge\n{},".format(*PHOTOS))

    assert stations(read_data("t.csv", stations="folders")) == ["ST01", "Ridge", "ST02"]


def test_a_model_still_reads_the_station_under_its_own_header():
    write("t.csv", f"path,Site\n{PHOTOS[0]},st 2")
    dataset = read_sheet(SHEET, "t.csv")
    (annotation,) = dataset.annotations.values()

    assert annotation.other_cells == (("site", "st 2"), ("station", "ST02"))
    assert annotation.key == next(iter(read_data("t.csv").annotations.values())).key


def test_photos_get_the_station_of_their_folder_and_its_place():
    dataset = read_sheet(SHEET.replace("ST0", "st-"), "cards")

    assert rows(dataset, "station", "latitude") == [("st-1", 1.5), ("st-1", 1.5), ("st-2", 2.5)]
    assert deployments_in(dataset.deployments)[1] == Deployment("st-2", 2.5, 37.5, datetime(2024, 3, 10), None)
    assert stations(read_sheet(SHEET, "cards/ST01/B")) == ["ST01"]


def test_a_photo_keeps_its_own_place_or_gets_that_of_the_nearest_deployment():
    write("t.csv", "path,time,lat,lon\n{},2024-03-31 22:00,9,9\n{},2024-05-30,,\n{},2030-01-01,,".format(*PHOTOS))
    dataset = read_sheet(f"{SHEET}\nST01,1.501,36.5,2024-06-01,2024-06-30", "t.csv")

    assert list(dataset.table["latitude"]) == [9, 1.501, 2.5]
    *_, note = dataset.notes
    assert "1 photo(s) were taken outside every deployment" in note
    assert "cards/ST01/B/1.png (2024-05-30 00:00:00)" in note


@pytest.mark.parametrize(
    "text",
    [
        "Season 1\n\nSite;Station ID;Lat;Long;Date set (dd.mm.yyyy);Date removed\nN;ST01;1,5;36,5;1.3.2024;31.3.2024",
        "project_id,deployment_id,placename,longitude,latitude,start_date,end_date\n"
        "7,d1,ST01,36°30'E,1.5 N,2024-03-01 00:00:00,2024-03-31 23:59:59",
        "trap,lat,lon,setup date,setup time,retrieval date,retrieval time\nST01,1.5,36.5,1 Mar 2024,,3/31/24,23:59:59",
    ],
)
def test_sheets_are_read_as_people_keep_them(text):
    assert deployments_in(read_sheet(text).deployments) == [MARCH]


def test_a_workbook_gives_its_dates_and_a_station_its_place_once():
    sheet = pd.DataFrame([MARCH, MARCH._replace(station="st01", latitude=None, longitude=None, end="ongoing")])
    sheet.to_excel("stations.xlsx", index=False)

    assert deployments_in(read_data("cards/ST01", stations="stations.xlsx").deployments) == [
        MARCH,
        MARCH._replace(end=None),
    ]


def test_the_days_on_which_a_camera_was_out_of_order_are_cut_from_its_deployment():
    dataset = read_sheet(
        "Station,utm_x,utm_y,Setup_date,Retrieval_date,Problem1_from,Problem1_to,Problem2_from,Problem2_to\n"
        "ST01,526000,604000,01/03/2024,31/03/2024,10/03/2024,12/03/2024,25/03/2024,31/03/2024"
    )

    assert [(start.day, end.day) for *_, start, end in deployments_in(dataset.deployments)] == [(1, 9), (13, 24)]
    assert any("UTM" in note for note in dataset.notes)


@pytest.mark.parametrize("row", ["Total,3.0,73.0,,", ",degrees,degrees,yyyy-mm-dd,", "```", ",,,,,ask the ranger"])
def test_totals_units_and_remarks_are_no_stations(row):
    dataset = read_sheet(f"station,lat,lon,start,end,notes\nST01,1.5,36.5,2024-03-01,2024-03-31\n{row}")

    assert deployments_in(dataset.deployments) == [MARCH]
    assert dataset.notes == ["1 row(s) of stations.csv hold totals or remarks, and were skipped: 3."]


def test_rows_whose_effort_falls_short_are_named():
    assert read_sheet(f"{SHEET}\nST03 was stolen").notes == [
        "Rows of stations.csv with no start count as no effort: 'ST03 was stolen'.",
        "Rows of stations.csv with no end count as effort until their last photo: 'ST02'.",
    ]


def test_numbered_stations_may_have_decimals_and_are_not_silently_taken_for_cameras():
    stand_ins("numbered/1/2/a.png", "numbered/20/a.png", "numbered/7/1/a.png", size=(8, 6))
    dataset = read_sheet("station\n1.0\n20.0", "numbered")

    assert stations(dataset) == ["1.0", "20.0", "1.0"]
    assert "lie deeper than the others: '7/1'" in dataset.notes[0]


def test_a_column_of_wide_sites_is_questioned():
    notes = read_sheet("site,camera,lat,lon\nST01,c1,1,36\nST01,c2,1.1,36").notes

    assert any("If 'site' does not name the stations" in note for note in notes)
    assert any("no column 'start'" in note for note in notes)


def test_the_faults_of_a_sheet_are_named_together():
    sheet = "Station,Lat,Lon,From,To\nST01,1,36,2024-03-09,2024-03-01\nST03,604000,36,01/02/2024,\n,1,,2024-03-01,"
    sheet += "\n'',1,36,45352,"
    with pytest.raises(InputError) as raised:
        read_sheet(sheet, "cards", skip_bad=True)

    for fault in (
        "row 2, To '2024-03-01': is before the start",
        "row 3, Lat '604000': is out of range",
        "row 3, From '01/02/2024': is ambiguous",
        "row 4, Station '': names no station",
        "row 4, Lon '': is missing",
        "row 5, Station \"''\": names no station; repeat the name",
        "row 5, From '45352': is a number, and not a full date; give its column a date format",
        "lacks these stations of the photos: 'ST02'",
    ):
        assert fault in str(raised.value)


def test_an_unknown_station_is_named_once_and_can_be_skipped():
    sheet = "station\nST02\nST10"
    with pytest.raises(InputError, match=r"photo\(s\) 1-2, station 'ST01': is not in stations.csv, .* 'ST02', 'ST10'"):
        read_sheet(sheet, "cards").report_or_raise()

    assert stations(read_sheet(sheet, "cards", skip_bad=True)) == ["ST02"]


def test_camtrap_dp_gives_stations_as_a_package_and_as_a_sheet():
    deployments = (
        "deploymentID,locationID,locationName,latitude,longitude,deploymentStart,deploymentEnd\n"
        "d1,l1,ford,50.5,4.25,2021-04-10T23:00:00Z,2021-04-10T23:45:00Z\nST01,l2,,51,5,2021-04-10T23:00:00Z,\n"
        "ST02,l3,ridge,52,6,,\nd4,l4,ridge,53,7,,"
    )
    for name, table in (CAMTRAP | {"deployments": f"{deployments}\nd5,l5,,53,7,soon,"}).items():
        write(f"dp/{name}.csv", table)
    stand_ins("dp/media/a.png", "dp/media/b.png")
    package = read_data("dp/observations.csv")

    assert set(rows(package, "station", "locationName")) == {("ford", "ford")}
    assert list(package.deployments["station"]) == ["ford", "l2", "l3", "l4"]
    assert "row 6, deploymentStart 'soon'" in " ".join(package.notes)
    assert "outside every deployment" not in " ".join(package.notes)  # its zones differ, and are heeded
    assert stations(read_sheet(deployments, "cards")) == ["l2", "l2", "l3"]


def test_check_counts_stations_and_writes_what_is_set_aside_so_that_it_reads_back(cli):
    write("t.csv", "path,set_aside,time\n{},no animal,\n{},no,\n{},,2024-03-12".format(*PHOTOS))
    write("stations.csv", f"{SHEET}\nST03,,,,")
    done = cli("check", "t.csv", "--stations", "stations.csv", "-o", "clean.csv")

    assert "Stations 3. Photos: 'ST01' 2, 'ST02' 1. No photos: 'ST03'" in done.out
    assert "Effort   34 station-days, from 2024-03-01 to 2024-03-31" in done.out
    assert "Aside    1 'no animal'" in done.out
    clean = read_data("clean.csv")
    assert rows(clean, "image_id") == [(PHOTOS[1],), (PHOTOS[2],)]
    assert clean.set_aside[["station", "latitude", "set_aside"]].to_numpy().tolist() == [["ST01", 1.5, "no animal"]]


def test_a_card_of_empty_frames_can_be_checked_but_has_nothing_to_match(cli):
    Path("t.csv").write_text(f"path,set_aside\n{PHOTOS[0]},no animal")

    assert cli("check", "t.csv", "--json").json["set_aside"] == {"no animal": 1}
    with pytest.raises(InputError, match="all are set aside: 'no animal'"):
        read_annotations("t.csv")
