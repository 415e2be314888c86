"""Reading an annotation table: its columns, cells, paths and faults, and the pair file that goes with it."""

import time
import unicodedata
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import stand_ins
from hypothesis import given
from hypothesis import strategies as st

from resight import InputError, read_annotations
from resight.data.cells import PARSERS
from resight.data.pairs import read_pairs
from resight.data.reading import read_data
from resight.data.rows import parse_row, read_row
from resight.data.table import annotations_of, write_annotations

# The fixture `photo` writes p.png, of 400 x 300 pixels.
CLEAN = """path,identity,bbox,theta,viewpoint,quality,time,latitude,longitude,site
p.png,007,"[10, 20, 100.5, 50]",0.25,frontleft,4,2024-05-31 14:30:00,-1.25,36.5,Forêt noire
p.png,,,,,,,,,étang
"""


def read_dataset(text, encoding="utf-8", **options):
    """Write a table to t.csv, and read it."""
    Path("t.csv").write_bytes(text.encode(encoding))
    return read_data("t.csv", **options).report_or_raise()


def read_table(text, encoding="utf-8", **options):
    return read_dataset(text, encoding, **options).table


def with_column(header, cells):
    """The text of a table that has a row of p.png for each of the cells."""
    return f"path;{header}\n" + "".join(f"p.png;{cell}\n" for cell in cells)


def error_of(text):
    with pytest.raises(InputError) as caught:
        read_table(text)
    return str(caught.value)


def assert_reads_back(table, path=Path("clean.csv")):
    write_annotations(table, path)
    pd.testing.assert_frame_equal(read_annotations(path), table)


# Columns


def test_every_column_is_read(photo):
    table = read_table(CLEAN)
    full, bare = annotations_of(table)

    assert list(table["image_id"]) == ["p.png#2", "p.png#3"]
    assert list(table["identity"]) == ["007", None]
    assert list(table["site"]) == ["Forêt noire", "étang"]
    assert (full.bbox, full.theta) == ((10, 20, 100.5, 50), 0.25)
    assert (full.viewpoint, full.quality) == ("frontleft", 4)
    assert (full.time, full.place) == (datetime(2024, 5, 31, 14, 30), (-1.25, 36.5))
    assert (bare.box, bare.time, bare.place) == ((0, 0, 400, 300), None, None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_export_reads_as_the_clean_file(photo, encoding):
    messy = (
        "Survey 2024\r\n"
        "\r\n"
        " Path ;IDENTITY;BBox;Theta;View point;Quality;Time;Lat;Lon;site;\r\n"
        ".\\p.png; 007 ;10 20 100,5 50;0,25;Front-Left;good;31.05.2024 14:30;-1,25;36,5;Forêt noire;\r\n"
        ";;;\r\n"
        "p.png;Unknown;NA;;n/a;;;0;0;étang\r\n"
    )
    found = read_table(messy, encoding).drop(columns="image_id")
    expected = read_table(CLEAN).drop(columns="image_id")
    pd.testing.assert_frame_equal(found, expected)


def test_the_clean_table_reads_back_the_same_and_holds_no_formula(photo):
    table = read_table(CLEAN.replace("007", "=1+1"))
    assert_reads_back(table, Path("out/clean.csv"))
    assert "'=1+1" in Path("out/clean.csv").read_text()


def test_the_tables_of_camera_trap_programs_and_exiftool_are_read():
    stand_ins("st1/1.png", "st2/1.png")
    text = (
        "File,RelativePath,GPSLatitude,GPSLatitudeRef,Longitude (dd),year,month,day,xmin,ymin,xmax,ymax,Side,A,A %\n"
        "1.png,st1,33.5,South,-70°30',24.0,5.0,3.0,1,2,31,42,LHS\n"
        "1.png,st2,1 deg 30' N,North,9,,,,,,,,left front"
    )

    first, second = read_table(text).itertuples()

    assert (first.image_id, first.bbox, first.time) == ("st1/1.png", (1, 2, 30, 40), datetime(2024, 5, 3))
    assert (first.latitude, first.longitude) == (-33.5, -70.5)
    assert (second.time, second.latitude, second.viewpoint) == (None, 1.5, "frontleft")
    assert len(read_table(text, where={"viewpoint": "L"})) == 1
    assert_reads_back(read_table(text, columns={"date": ""}))


def test_columns_are_found_under_other_names_and_in_parts(photo):
    text = (
        "Photo\n"
        "\n"
        "File name\tAnimal ID\tSide\tDate\tTime\tLat\tLong\tx\ty\tw\th\tName\n"
        "P.PNG\t7\tL\t31/05/2024\t2:30 pm\t1°30'S\t36,5 E\t1\t2\t30,5\t40\tAnn"
    )

    (row,) = read_table(text).itertuples()

    assert (row.identity, row.viewpoint, row.Name) == ("7", "left", "Ann")
    assert row.time == datetime(2024, 5, 31, 14, 30)
    assert (row.latitude, row.longitude, row.bbox) == (-1.5, 36.5, (1, 2, 30.5, 40))


def test_a_chosen_column_outranks_a_guess_which_is_carried_along(photo):
    text = "Bild,Tier,identity,name,bbox,orientation\np.png,a,b,c,0.25 0.5 0.5 0.25,6"

    table = read_table(text, columns={"path": "bild", "Identity": "Tier", "bbox_fraction": "bbox"})

    (row,) = table.itertuples()
    assert (row.identity, row.original_identity) == ("a", "b")
    assert (row.bbox, row.viewpoint) == ((100, 150, 200, 75), None)
    assert_reads_back(table)


def test_a_choice_withdraws_a_guess(photo):
    table = read_table("path,name,bbox\np.png,Ann,1 2 3 4", columns={"group": "name", "bbox": ""})
    (row,) = table.itertuples()
    assert (row.identity, row.group, row.bbox) == (None, "Ann", None)


@pytest.mark.parametrize(
    ("columns", "cause"), [({"colour": "name"}, "not one of resight's"), ({"identity": "x"}, "no column 'x'")]
)
def test_a_choice_of_an_unknown_column_is_refused(photo, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_table("path,name\np.png,Ann", columns=columns)


def test_where_selects_before_photos_are_opened(photo):
    text = "path,site\np.png,North\ngone.png,South"
    assert list(read_table(text, where={"site": "north"})["site"]) == ["North"]
    with pytest.raises(InputError, match="'North', 'South'"):
        read_table(text, where={"site": "west"})


# Parsing once


@pytest.fixture
def parsed_rows(monkeypatch):
    """The cells of each row of a table that is parsed during the test."""
    parsed = []

    def recording(cells, conventions):
        parsed.append(cells)
        return parse_row(cells, conventions)

    monkeypatch.setattr("resight.data.table.parse_row", recording)
    return parsed


def test_reading_a_table_and_taking_its_annotations_parses_each_row_once(photo, parsed_rows):
    dataset = read_dataset(CLEAN + "gone.png", skip_bad=True)

    annotations = dataset.annotations

    assert len(parsed_rows) == 3
    assert list(annotations) == ["p.png#2", "p.png#3"]
    assert list(annotations.values()) == annotations_of(dataset.table)


def test_check_parses_each_row_once(photo, parsed_rows, cli):
    Path("t.csv").write_text(CLEAN, "utf-8")
    assert cli("check", "t.csv", "-o", "clean.csv").code == 0
    assert len(parsed_rows) == 2


def test_score_parses_each_row_once(photo, parsed_rows, cli, stored):
    Path("t.csv").write_text(CLEAN, "utf-8")
    Path("pairs.csv").write_text("a,b\n")
    assert cli("score", "t.csv", "pairs.csv", "-o", "scores.csv", "--model", stored, "--workers", 1).code == 0
    assert len(parsed_rows) == 2


def test_a_filtered_and_sorted_table_is_not_parsed_again(photo, parsed_rows):
    dataset = read_dataset("image_id,path,quality\na,p.png,1\nb,p.png,2\nc,p.png,3")
    parsed_rows.clear()

    annotations = replace(dataset, table=dataset.table.iloc[[2, 0]].reset_index(drop=True)).annotations

    assert [(image_id, annotation.quality) for image_id, annotation in annotations.items()] == [("c", 3), ("a", 1)]
    assert parsed_rows == []


def test_an_edited_table_is_parsed_afresh(photo):
    dataset = read_dataset("image_id,path,viewpoint\na,p.png,left")

    assert replace(dataset, table=dataset.table.assign(viewpoint="R")).annotations["a"].viewpoint == "right"
    assert list(replace(dataset, table=dataset.table.assign(image_id="b")).annotations) == ["b"]
    dataset.table.loc[0, "viewpoint"] = "up"
    assert dataset.annotations["a"].viewpoint == "up"


# Faults

BAD_CELLS = [
    *(("path", cell) for cell in ["gone.png", "cut.png", "t.csv", ""]),
    *(("bbox", cell) for cell in ["1 2 0 4", "1 2 3", "900 0 10 10", "0.1 0.1 0.5 0.5"]),
    ("theta", "90"),
    ("viewpoint", "lfet"),
    ("quality", "6"),
    *(("time", cell) for cell in ["01/02/2024", "May 2024", "yesterday", "14:30", "2024-05-31 14:30 EAT"]),
    ("latitude", "95"),
]


def test_all_faults_come_together_with_row_column_and_value(photo):
    Path("cut.png").write_bytes(photo.read_bytes()[:5000])
    rows = [{"path": "p.png", column: cell} for column, cell in BAD_CELLS]
    rows.append({"path": "p.png", "latitude": "1.5"})
    rows.append({"path": "p.png"})
    text = pd.DataFrame(rows).assign(note="x").to_csv(index=False)

    message = error_of(text)

    for number, (column, cell) in enumerate(BAD_CELLS, 2):
        assert f"row {number}, {column} {cell!r}" in message
    assert "is missing, though latitude is given" in message
    assert len(read_table(text, skip_bad=True)) == 1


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
    assert cause in error_of(text)


def test_many_faults_of_one_kind_fit_a_screen(photo):
    message = error_of("path,side\n" + "gone.png,left\n" * 500 + "p.png,lfet")
    assert len(message.splitlines()) < 25
    assert "row 502, side 'lfet'" in message
    assert "also rows 22-501, path: was not found" in message


def test_a_small_angle_among_degrees_is_refused(photo):
    with pytest.raises(InputError, match=r"row 4, theta '5': .*not degrees"):
        read_table(with_column("theta", [90, -45, 5, 0]))


def test_boxes_are_refused_if_all_of_them_look_like_two_corners(photo):
    corners = [(100 + 20 * step, 50, 380, 200) for step in range(5)]
    with pytest.raises(InputError, match=r"5 bad rows:\n.*two corners"):
        read_table(with_column("bbox", corners))
    assert len(read_table(with_column("bbox", [*corners, (300, 9, 50, 50)]))) == 6


@pytest.mark.parametrize("limit", ["sheets.MAX_ROWS", "sheets.MAX_BYTES", "photos.MAX_BYTES", "photo_cache.MAX_PIXELS"])
def test_limits_are_enforced(photo, monkeypatch, limit):
    monkeypatch.setattr(f"resight.data.{limit}", 2)
    assert "over the limit" in error_of("path\n" + "p.png\n" * 3)


# Dates and times


@pytest.fixture
def far_zone():
    """This computer's clock is 14 hours ahead of UTC."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Pacific/Kiritimati")
        time.tzset()
        yield
    time.tzset()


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
def test_dates_keep_their_day_in_any_zone(photo, far_zone, typed, options, days):
    table = read_table(with_column("date", typed), **options)
    assert [str(taken.date()) for taken in table["time"]] == days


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
def test_an_ambiguous_date_is_never_guessed(photo, typed, options, cause):
    with pytest.raises(InputError, match=cause):
        read_table(with_column("date", typed), **options)


@pytest.mark.parametrize(
    "clock", ["14:30", "1430", "14h30", "14-30-00", "2:30 PM", "1899-12-31 14:30", "31/5/2024 14:30"]
)
def test_a_date_and_a_clock_time_are_joined(photo, clock):
    table = read_table(f"path,date,time\np.png,2024-05-31 00:00:00,{clock}\np.png,,14:30\np.png,31-May-65,")
    assert list(table["time"]) == [datetime(2024, 5, 31, 14, 30), None, datetime(1965, 5, 31)]


@pytest.mark.parametrize(("clock", "cause"), [("09:00-10:00", "span"), ("2024-06-02 10:00", "--column time=")])
def test_a_time_that_does_not_suit_its_date_is_refused(photo, clock, cause):
    assert cause in error_of(f"path,date,timestamp\np.png,2024-05-31,{clock}")


# Other cells


def test_a_placeholder_is_no_animal(photo):
    placeholders = ["unknown", "UNK", "____", "?", "-1", "new_individual", "No ID", "n/a", "Unassigned", "tbd"]
    placeholders += ["N.A.", "#REF!", "-1.0", "-9999", "(blank)", "not assigned", "unsure", "unknown zebra"]
    names = ["0", "1", "1.0", "1e3", "007", "Nan0", "Newton", "unknown 2", "TRUE"]

    table = read_table(with_column("identity", placeholders + names))

    assert list(table["identity"]) == [None] * len(placeholders) + names


def test_a_placeholder_is_no_place(photo):
    table = read_table(with_column("lat;lon", ["0;0", "-1.000000;-1.0", "-9999;-9999", "NA;", "-1;36", "0;9"]))
    assert [annotation.place for annotation in annotations_of(table)] == [None] * 4 + [(-1, 36), (0, 9)]


@given(st.sampled_from(sorted(PARSERS)), st.text(max_size=20) | st.text("0123456789-/:., +TZe[]", max_size=25))
def test_a_parser_gives_a_value_that_parses_to_itself_or_raises_a_value_error(column, text):
    parse = PARSERS[column]
    try:
        value = parse(text)
    except ValueError:
        return
    assert value is None or parse(str(value)) == value


@pytest.mark.parametrize("container", [list, tuple, np.array])
@pytest.mark.parametrize("number_type", [int, np.int64, np.float32, np.float64])
def test_a_box_and_a_spine_may_hold_numpys_numbers(photo, container, number_type):
    def typed(*numbers):
        return container([number_type(number) for number in numbers])

    annotation = read_row({"path": photo, "bbox": typed(1, 2, 20, 10), "spine": [typed(2, 5), typed(18, 5)]})

    assert annotation.bbox == (1, 2, 20, 10)
    assert annotation.spine == ((2, 5), (18, 5))


# Paths


@pytest.mark.parametrize("options", [{}, {"images": "."}])
@pytest.mark.parametrize(("on_disk", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_in_either_unicode_form(on_disk, typed, options):
    path = Path(unicodedata.normalize(on_disk, "étang/Zoë.png"))
    stand_ins(path)

    table = read_table(unicodedata.normalize(typed, "path,identity\nétang\\Zoë.png,Zoë"), **options)

    assert list(table["path"]) == [str(path.absolute())]
    assert list(table["identity"]) == ["Zoë"]


@pytest.fixture
def copied_photos():
    """A folder of photos in which two have one name."""
    stand_ins("in/a/1.png", "in/b/1.png", "in/b/2.png", "in/3.png")
    return "in"


def test_the_paths_of_another_computer_are_found_by_their_ends(copied_photos):
    table = read_table("path\nC:\\survey\\a\\1.png\n/home/x/b/1.png\n2.png", images=copied_photos)
    assert [Path(path).parts[-2:] for path in table["path"]] == [("a", "1.png"), ("b", "1.png"), ("b", "2.png")]


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        ("1.png", "any of 'a/1.png', 'b/1.png'"),
        ("C:/a/2.png", "was not found"),
        ("C:/a/3.png\nC:/x/b/3.png", "2 bad rows"),
    ],
)
def test_an_ambiguous_path_is_never_guessed(copied_photos, paths, cause):
    with pytest.raises(InputError, match=cause):
        read_table(f"path\n{paths}", images=copied_photos)


# Pair files


def read_labelled_pairs(text):
    Path("pairs.csv").write_text(text)
    return read_pairs(Path("pairs.csv"), ["1", "2", "3"], labelled=True)


def test_a_pair_file_gives_labels_and_photobomb_marks():
    pairs = read_labelled_pairs("A;B;Label;Photobomb\n1;2;Positive;\n1;3;;yes\n")
    assert pairs.to_numpy().tolist() == [["1", "2", "positive", None], ["1", "3", None, True]]


def test_all_faults_of_a_pair_file_come_together():
    with pytest.raises(InputError) as caught:
        read_labelled_pairs("a,b,label\n1,2,positive\n2,1,negative\n1,9,negative\n1,3,maybe\n3,3,positive\n")
    for fault in ("row 3, label 'negative': contradicts row 2", "row 4, b '9'", "row 5, label 'maybe'", "row 6, b '3'"):
        assert fault in str(caught.value)


@pytest.mark.parametrize(("in_table", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_pair_files_ids_match_in_either_unicode_form(in_table, typed):
    image_id = unicodedata.normalize(in_table, "Zoë.jpg")
    Path("pairs.csv").write_text(unicodedata.normalize(typed, "a,b\nZoë.jpg,2"), "utf-8")
    assert read_pairs(Path("pairs.csv"), [image_id, "2"]).to_numpy().tolist() == [[image_id, "2"]]


def test_ids_that_differ_only_in_their_unicode_form_stay_apart():
    ids = [unicodedata.normalize(form, "Zoë.jpg") for form in ("NFC", "NFD")]
    Path("pairs.csv").write_text("a,b\n" + ",".join(ids), "utf-8")
    assert read_pairs(Path("pairs.csv"), ids).to_numpy().tolist() == [ids]


def test_skip_bad_is_not_suggested_for_a_table_that_goes_straight_to_a_verifier():
    with pytest.raises(InputError, match="1 bad row") as raised:
        annotations_of(pd.DataFrame({"path": ["missing.png"]}))

    assert "--skip-bad" not in str(raised.value)
