from datetime import datetime, time
from pathlib import Path

import pandas as pd
from format_examples import read_as, rows, write
from helpers import stand_ins
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from resight.cli.reading import FORMATS
from resight.data import formats
from resight.data.reading import read_data


def test_the_command_offers_every_format():
    assert FORMATS == formats.FORMATS


def test_a_table_of_wildlife_datasets_is_recognised_and_read():
    stand_ins("images/a.png")
    write(
        "metadata.csv",
        ",image_id,identity,path,bbox,date,position\n"
        '0,0,t1,images/a.png,"[1, 2, 30, 40]",2016-07-11,topleft\n'
        "1,1,unknown,images/a.png,,,",
    )

    dataset = read_as("wildlife-datasets", "metadata.csv")

    assert rows(dataset, "image_id", "identity", "bbox", "time", "viewpoint") == [
        ("0", "t1", (1, 2, 30, 40), datetime(2016, 7, 11), "upleft"),
        ("1", None, None, None, None),
    ]


def test_miewid_names_belong_to_their_species():
    stand_ins("images/a.png")
    write(
        "miewid.csv",
        "theta,name,species,file_name,file_path,x,y,w,h\n"
        "none,1,beluga,a.png,/their/disk/a.png,0,0,70,40\n"
        "none,1,orca,a.png,/their/disk/a.png,0,0,70,40\n"
        "none,2,orca,a.png,/their/disk/a.png,0,0,70,40",
    )

    dataset = read_as("miewid", "miewid.csv")

    assert list(dataset.table["identity"]) == ["1 (beluga)", "1 (orca)", "2"]
    assert set(rows(dataset, "bbox", "theta")) == {((0, 0, 70, 40), None)}


def test_a_placeholder_in_two_species_is_no_name():
    stand_ins("a.png")
    write("miewid.csv", "name,species,file_name,theta,x,y,w,h\nnew,beluga,a.png,0,0,0,9,9\nnew,orca,a.png,0,20,0,9,9")

    dataset = read_as("miewid", "miewid.csv")

    assert list(dataset.table["identity"]) == [None, None]


def test_a_workbooks_dates_and_formatted_numbers_are_read_from_its_first_sheet(photo):
    book = Workbook()
    for sheet in (book.active, book.create_sheet("2025")):
        sheet.append(["Survey"])
        sheet.append([])
        sheet.append(["Photo", "Individual", "Date", "Time", "Lat", "Lon"])
        sheet.append(["p.png", 7.0, datetime(2024, 2, 1), time(14, 30), -1.25, 36])
        sheet["B4"].number_format = "000"
        sheet["E4"].number_format = "0.0"  # hides a digit, which must not be lost
    book.save("survey.xlsx")

    dataset = read_as("table", "survey.xlsx")

    assert rows(dataset, "identity", "time", "latitude") == [("007", datetime(2024, 2, 1, 14, 30), -1.25)]
    assert "not '2025'" in dataset.notes[0]


AWKWARD_NAMES = st.from_regex(r"[=+@0é虎][a-c0-9,;\"'.]{1,5}", fullmatch=True)
TIMES = st.datetimes(datetime(1990, 1, 1), datetime(2025, 1, 1)).map(lambda moment: moment.replace(microsecond=0))
LATITUDES = st.integers(200, 8999).map(lambda hundredths: hundredths / 100)
#: Ways to spell a time, and the `--dates` that each needs.
DATE_ORDERS = {
    "%Y-%m-%d %H:%M:%S": None,
    "%d/%m/%Y %H:%M:%S": "dmy",
    "%m/%d/%Y %I:%M:%S %p": "mdy",
    "%d.%m.%y %H:%M:%S": "dmy",
}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    truth=st.lists(st.tuples(AWKWARD_NAMES, TIMES, LATITUDES), min_size=1, max_size=4),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    date_format=st.sampled_from(list(DATE_ORDERS)),
    title=st.sampled_from(["", "Survey, 2024\n\n"]),
)
def test_however_a_table_is_saved_it_is_read_rightly_or_refused(photo, truth, delimiter, encoding, date_format, title):
    table = pd.DataFrame(truth, columns=["Individual", "Date", "Lat"]).assign(Lon=9.5, File="p.png")
    text = table.to_csv(sep=delimiter, decimal=",", date_format=date_format, index=False)
    Path("survey.csv").write_text(title + text, encoding)

    unaided = read_data("survey.csv")
    with_order = read_as("table", "survey.csv", dates=DATE_ORDERS[date_format])

    for row_faults in unaided.faults.rows.values():
        assert all("--dates" in problem for problem in row_faults.values())
    assert set(rows(unaided, "identity", "time", "latitude")) <= set(truth)
    assert rows(with_order, "identity", "time", "latitude") == truth
