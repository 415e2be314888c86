import time
import unicodedata
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import stand_ins
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resight import InputError, read_annotations
from resight.data.cells import PARSERS
from resight.data.faults import Faults
from resight.data.pairs import read_pairs
from resight.data.rows import read_row
from resight.data.sheets import read_sheet, write_sheet
from resight.data.table import annotations_of, write_annotations

CLEAN = """path,identity,bbox,theta,viewpoint,quality,time,latitude,longitude,site
p.png,007,"[10, 20, 100.5, 50]",0.25,frontleft,4,2024-05-31 14:30:00,-1.25,36.5,Forêt noire
p.png,,,,,,,,,étang
"""


def read(text, encoding="utf-8", **options):
    Path("t.csv").write_bytes(text.encode(encoding))
    return read_annotations("t.csv", **options)


def test_every_column_is_read(photo):
    table = read(CLEAN)
    first, second = annotations_of(table)
    assert list(table["image_id"]) == ["p.png#2", "p.png#3"]
    assert list(table["identity"]) == ["007", None]
    assert list(table["site"]) == ["Forêt noire", "étang"]
    assert (first.bbox, first.theta, first.viewpoint, first.quality) == ((10, 20, 100.5, 50), 0.25, "frontleft", 4)
    assert (first.time, first.place) == (datetime(2024, 5, 31, 14, 30), (-1.25, 36.5))
    assert (second.box, second.time, second.place) == ((0, 0, 400, 300), None, None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_export_reads_as_the_clean_file(photo, encoding):
    messy = (
        "Survey 2024\r\n\r\n Path ;IDENTITY;BBox;Theta;View point;Quality;Time;Lat;Lon;site;\r\n"
        ".\\p.png; 007 ;10 20 100,5 50;0,25;Front-Left;good;31.05.2024 14:30;-1,25;36,5;Forêt noire;\r\n;;;\r\n"
        "p.png;Unknown;NA;;n/a;;;0;0;étang\r\n"
    )
    pd.testing.assert_frame_equal(read(messy, encoding).iloc[:, 1:], read(CLEAN).iloc[:, 1:])


def test_the_clean_table_reads_back_the_same(photo):
    table = read(CLEAN.replace("007", "=1+1"))
    write_annotations(table, Path("out/clean.csv"))
    assert "'=1+1" in Path("out/clean.csv").read_text()
    pd.testing.assert_frame_equal(read_annotations("out/clean.csv"), table)


BAD = {
    "path": ["gone.png", "cut.png", "t.csv", ""],
    "bbox": ["1 2 0 4", "1 2 3", "900 0 10 10", "0.1 0.1 0.5 0.5"],
    "theta": ["90"],
    "viewpoint": ["lfet"],
    "quality": ["6"],
    "time": ["01/02/2024", "May 2024", "yesterday", "14:30", "2024-05-31 14:30 EAT"],
    "latitude": ["95", "1.5"],
}


def test_all_faults_come_together_with_row_column_and_value(photo):
    Path("cut.png").write_bytes(photo.read_bytes()[:5000])
    rows = [{"path": "p.png", column: value} for column, values in BAD.items() for value in values]
    text = pd.DataFrame([*rows, {"path": "p.png"}]).assign(note="x").to_csv(index=False)
    with pytest.raises(InputError) as caught:
        read(text)
    for number, row in enumerate(rows[:-1], 2):
        column, value = list(row.items())[-1]
        assert f"row {number}, {column} {value!r}" in str(caught.value)
    assert "is missing, though latitude is given" in str(caught.value)
    assert len(read(text, skip_bad=True)) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bild,identity\np.png,x", "--column path=HEADER"),
        ("path,identity\n", "no usable photos"),
        ("path,bbox\np.png,[1,2,30,40]", "double quotes"),
        ("path,identity,Identity\np.png,a,b", "more than one column"),
        ("image_id,path\nx,p.png\nx,p.png", "also in row 2"),
        ('path,identity\np.png,"a\np.png,b\np.png,c\n', "unclosed quote"),
    ],
)
def test_a_broken_file_names_its_cause(photo, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("zone", ["+03:00", " +0300", " UTC+3", " GMT+03:00"])
def test_a_zone_keeps_its_sign(zone):
    assert PARSERS["time"](f"2024-05-31 14:30{zone}").isoformat() == "2024-05-31T14:30:00+03:00"


@pytest.mark.parametrize(
    ("typed", "options", "days"),
    [
        (["01/02/2024", "31/05/2024"], {}, ["2024-02-01", "2024-05-31"]),
        (["1/2/24 3:04 PM", "5/31/24"], {}, ["2024-01-02", "2024-05-31"]),
        (["01.02.2024 14.30"], {"dates": "dmy"}, ["2024-02-01"]),
        (["24-05-13"], {"dates": "ymd"}, ["2024-05-13"]),
        (["31 May 2024", "May 31, 2024", "31-May-24", "20240531", "2024:05:31 23:59:59"], {}, ["2024-05-31"] * 5),
        (["2024-05-31T23:30-08:00", "2024/5/31 0:10"], {}, ["2024-05-31"] * 2),
    ],
)
def test_dates_keep_their_day_in_any_zone(photo, monkeypatch, request, typed, options, days):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Pacific/Kiritimati")
        time.tzset()
        table = read("path;date\n" + "".join(f"p.png;{each}\n" for each in typed), **options)
    assert [str(each.date()) for each in table["time"]] == days


@pytest.mark.parametrize(
    ("typed", "options", "cause"),
    [
        (["01/02/2024"], {}, r"--dates dmy \(2024-02-01\) or --dates mdy \(2024-01-02\)"),
        (["01/02/2024", "31/05/2024", "05/31/2024"], {}, "1 bad row:\n  row 2.*ambiguous"),
        (["24-05-13"], {}, "--dates dmy .* or --dates ymd"),
        (["05/31/2024"], {"dates": "dmy"}, "not a date in the order dmy"),
        (["45443", "1717165800"], {}, "(?s)row 2.*is a number.*row 3.*is a number"),
    ],
)
def test_a_doubtful_date_is_never_guessed(photo, typed, options, cause):
    with pytest.raises(InputError, match=cause):
        read("path;date\n" + "".join(f"p.png;{each}\n" for each in typed), **options)


@pytest.mark.parametrize(
    "clock", ["14:30", "1430", "14h30", "14-30-00", "2:30 PM", "1899-12-31 14:30", "31/5/2024 14:30"]
)
def test_a_date_and_a_clock_time_are_joined(photo, clock):
    table = read(f"path,date,time\np.png,2024-05-31 00:00:00,{clock}\np.png,,14:30\np.png,31-May-65,")
    assert list(table["time"]) == [datetime(2024, 5, 31, 14, 30), None, datetime(1965, 5, 31)]


@pytest.mark.parametrize(("clock", "cause"), [("09:00-10:00", "span"), ("2024-06-02 10:00", "--column time=")])
def test_a_time_that_does_not_suit_its_date_is_refused(photo, clock, cause):
    with pytest.raises(InputError, match=cause):
        read(f"path,date,timestamp\np.png,2024-05-31,{clock}")


def test_the_tables_of_camera_trap_programs_and_exiftool():
    stand_ins("st1/1.png", "st2/1.png")
    text = (
        "File,RelativePath,GPSLatitude,GPSLatitudeRef,Longitude (dd),year,month,day,xmin,ymin,xmax,ymax,Side,A,A %\n"
        "1.png,st1,33.5,South,-70°30',24.0,5.0,3.0,1,2,31,42,LHS\n1.png,st2,1 deg 30' N,North,9,,,,,,,,left front"
    )
    first, second = read(text).itertuples()
    assert (first.image_id, first.latitude, first.longitude, first.bbox) == ("st1/1.png", -33.5, -70.5, (1, 2, 30, 40))
    assert (first.time, second.time, second.latitude, second.viewpoint) == (
        datetime(2024, 5, 3),
        None,
        1.5,
        "frontleft",
    )
    assert len(read(text, where={"viewpoint": "L"})) == 1
    write_annotations(table := read(text, columns={"date": ""}), Path("clean.csv"))
    pd.testing.assert_frame_equal(read_annotations("clean.csv"), table)


def test_synonyms_and_columns_in_parts(photo):
    (row,) = read(
        "Photo\n\nFile name\tAnimal ID\tSide\tDate\tTime\tLat\tLong\tx\ty\tw\th\tName\n"
        "P.PNG\t7\tL\t31/05/2024\t2:30 pm\t1°30'S\t36,5 E\t1\t2\t30,5\t40\tAnn"
    ).itertuples()
    assert (row.identity, row.viewpoint, row.time, row.Name) == ("7", "left", datetime(2024, 5, 31, 14, 30), "Ann")
    assert (row.latitude, row.longitude, row.bbox) == (-1.5, 36.5, (1, 2, 30.5, 40))


def test_chosen_columns_outrank_guesses_and_nothing_is_lost(photo):
    text = "Bild,Tier,identity,name,bbox,orientation\np.png,a,b,c,0.25 0.5 0.5 0.25,6"
    table = read(text, columns={"path": "bild", "Identity": "Tier", "bbox_fraction": "bbox"})
    (row,) = table.itertuples()
    assert (row.identity, row.original_identity, row.bbox, row.viewpoint) == ("a", "b", (100, 150, 200, 75), None)
    write_annotations(table, Path("clean.csv"))
    pd.testing.assert_frame_equal(read_annotations("clean.csv"), table)
    (row,) = read("path,name,bbox\np.png,Ann,1 2 3 4", columns={"group": "name", "bbox": ""}).itertuples()
    assert (row.identity, row.group, row.bbox) == (None, "Ann", None)
    for columns, cause in (({"colour": "name"}, "not one of resight's"), ({"identity": "x"}, "no column 'x'")):
        with pytest.raises(InputError, match=cause):
            read("path,name\np.png,Ann", columns=columns)


def test_placeholders_are_no_animal_and_no_place(photo):
    nameless = ["unknown", "UNK", "____", "?", "-1", "new_individual", "No ID", "n/a", "Unassigned", "tbd"]
    nameless += ["N.A.", "#REF!", "-1.0", "-9999", "(blank)", "not assigned", "unsure", "unknown zebra"]
    named = ["0", "1", "1.0", "1e3", "007", "Nan0", "Newton", "unknown 2", "TRUE"]
    table = read("path,identity\n" + "".join(f"p.png,{name}\n" for name in nameless + named))
    assert list(table["identity"]) == [None] * len(nameless) + named
    places = read("path,lat,lon\np.png,0,0\np.png,-1.000000,-1.0\np.png,-9999,-9999\np.png,NA,\np.png,-1,36\np.png,0,9")
    assert [each.place for each in annotations_of(places)] == [None] * 4 + [(-1, 36), (0, 9)]


def test_wrong_units_are_told_from_the_whole_column(photo):
    with pytest.raises(InputError, match=r"row 4, theta '5': .*not degrees"):
        read("path,theta\np.png,90\np.png,-45\np.png,5\np.png,0")
    boxes = [(100 + 20 * k, 50, 380, 200) for k in range(5)]
    with pytest.raises(InputError, match=r"5 bad rows:\n.*two corners"):
        read("path,bbox\n" + "".join(f'p.png,"{box}"\n' for box in boxes))
    assert len(read("path,bbox\n" + "".join(f'p.png,"{box}"\n' for box in [*boxes, (300, 9, 50, 50)]))) == 6


def test_many_faults_of_one_kind_fit_a_screen(photo):
    with pytest.raises(InputError) as caught:
        read("path,side\n" + "gone.png,left\n" * 500 + "p.png,lfet")
    assert len(str(caught.value).splitlines()) < 25
    assert "row 502, side 'lfet'" in str(caught.value)
    assert "also rows 22-501, path: was not found" in str(caught.value)


@pytest.mark.parametrize(("stored", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_in_either_form(stored, typed):
    stand_ins(path := unicodedata.normalize(stored, "étang/Zoë.png"))
    for options in ({}, {"images": "."}):
        table = read(unicodedata.normalize(typed, "path,identity\nétang\\Zoë.png,Zoë"), **options)
        assert (table["path"][0], table["identity"][0]) == (str(Path(path).absolute()), "Zoë")


def test_photos_of_another_computer_are_found_but_never_guessed():
    stand_ins("in/a/1.png", "in/b/1.png", "in/b/2.png", "in/3.png")
    table = read("path\nC:\\survey\\a\\1.png\n/home/x/b/1.png\n2.png", images="in")
    assert [Path(path).parts[-2:] for path in table["path"]] == [("a", "1.png"), ("b", "1.png"), ("b", "2.png")]
    for rows, cause in (
        ("1.png", "any of 'a/1.png', 'b/1.png'"),
        ("C:/a/2.png", "was not found"),
        ("C:/a/3.png\nC:/x/b/3.png", "2 bad rows"),
    ):
        with pytest.raises(InputError, match=cause):
            read(f"path\n{rows}", images="in")


@pytest.mark.parametrize("limit", ["sheets.MAX_ROWS", "sheets.MAX_BYTES", "photos.MAX_BYTES", "photo_cache.MAX_PIXELS"])
def test_limits_are_enforced(photo, monkeypatch, limit):
    monkeypatch.setattr(f"resight.data.{limit}", 2)
    with pytest.raises(InputError, match="over the limit"):
        read("path\n" + "p.png\n" * 3)


def test_where_selects_before_photos_are_opened(photo):
    text = "path,site\np.png,North\ngone.png,South"
    assert list(read(text, where={"site": "north"})["site"]) == ["North"]
    with pytest.raises(InputError, match="'North', 'South'"):
        read(text, where={"site": "west"})


@given(st.sampled_from(sorted(PARSERS)), st.text(max_size=20) | st.text("0123456789-/:., +TZe[]", max_size=25))
def test_a_parser_gives_a_value_or_a_value_error(column, text):
    try:
        value = PARSERS[column](text)
    except ValueError:
        return
    assert value is None or PARSERS[column](str(value)) == value


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("=+-@'\",;ab1. \n", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_text_survives_a_sheet_and_is_never_a_formula(texts):
    write_sheet(pd.DataFrame({"header": texts}), Path("s.csv"))
    assert list(read_sheet(Path("s.csv"), lambda row: "header" in row, "", Faults("")).cells["header"]) == texts
    assert not pd.read_csv("s.csv", dtype=str)["header"].str.match(r"[=+@-].*[ab]").any()


@pytest.mark.parametrize("container", [list, tuple, np.array])
@pytest.mark.parametrize("number", [int, np.int64, np.float32, np.float64])
def test_a_box_and_a_spine_may_hold_numpys_numbers(photo, container, number):
    box, *spine = (container([*map(number, each)]) for each in ([1, 2, 20, 10], [2, 5], [18, 5]))
    read = read_row({"path": photo, "bbox": box, "spine": spine})
    assert (read.bbox, read.spine) == ((1, 2, 20, 10), ((2, 5), (18, 5)))


def test_a_pair_file_is_read_and_checked():
    path = Path("pairs.csv")
    path.write_text("A;B;Label;Photobomb\n1;2;Positive;\n1;3;;yes\n")
    assert read_pairs(path, "123", labelled=True).to_numpy().tolist() == [
        ["1", "2", "positive", None],
        ["1", "3", None, True],
    ]
    path.write_text("a,b,label\n1,2,positive\n2,1,negative\n1,9,negative\n1,3,maybe\n3,3,positive\n")
    with pytest.raises(InputError) as caught:
        read_pairs(path, "123", labelled=True)
    for fault in ("row 3, label 'negative': contradicts row 2", "row 4, b '9'", "row 5, label 'maybe'", "row 6, b '3'"):
        assert fault in str(caught.value)
