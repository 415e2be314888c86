from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from helpers import save, texture
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resight import InputError, read_annotations
from resight.data.cells import PARSERS
from resight.data.pairs import read_pairs
from resight.data.sheets import Faults, read_sheet, write_sheet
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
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
        ("file,identity\np.png,x", "header row that names 'path'"),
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


def test_where_selects_before_photos_are_opened(photo):
    text = "path,site\np.png,North\ngone.png,South"
    assert list(read(text, where={"site": "north"})["site"]) == ["North"]
    with pytest.raises(InputError, match="'North', 'South'"):
        read(text, where={"site": "west"})


def test_a_folder_is_its_photos(photo, tmp_path):
    (tmp_path / "sub").mkdir()
    save(tmp_path / "sub" / "q.JPG", texture(1))
    (tmp_path / "._p.png").write_text("system file")
    assert list(read_annotations(tmp_path)["image_id"]) == ["p.png", "sub/q.JPG"]


@given(st.sampled_from(sorted(PARSERS)), st.text(max_size=20) | st.text("0123456789-/:., +TZe[]", max_size=25))
def test_a_parser_gives_a_value_or_a_value_error(column, text):
    try:
        value = PARSERS[column](text)
    except ValueError:
        return
    assert PARSERS[column](str(value)) == value


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("=+-@'\",;ab1. \n", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_text_survives_a_sheet_and_is_never_a_formula(texts):
    write_sheet(pd.DataFrame({"a": texts}), Path("s.csv"))
    assert list(read_sheet(Path("s.csv"), ["a"], {}, Faults(""))["a"]) == texts
    assert not pd.read_csv("s.csv", dtype=str)["a"].str.match(r"[=+@-].*[ab]").any()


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
