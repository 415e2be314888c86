"""CSV files and workbooks: encodings, what is skipped, and text that looks like a formula."""

import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from openpyxl.styles import Font

from resight import InputError
from resight.data.faults import Faults
from resight.data.sheets import read_sheet, write_sheet


def read_file(name):
    """The sheet whose header has `path`. Its faults are raised."""
    faults = Faults(name)
    sheet = read_sheet(Path(name), lambda headers: "path" in headers, "'path'", faults)
    faults.settle()
    return sheet


def read_csv(content):
    Path("t.csv").write_bytes(content)
    return read_file("t.csv")


@pytest.mark.parametrize("name", ["虎10", "虎1", "Ü1", "Юля", "호1", "ช้าง"])
def test_a_short_table_in_utf8_is_read_as_utf8(name):
    sheet = read_csv(f"path,identity\na.jpg,{name}\nb.jpg,{name}\nc.jpg,T2\n".encode())
    assert list(sheet.cells["identity"]) == [name, name, "T2"]
    assert sheet.notes == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40, derandomize=True)
@given(st.text(st.characters(categories=["L", "N"]), min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_name_survives_any_unicode_encoding(name, encoding):
    sheet = read_csv(f"path,identity\na.jpg,{name}".encode(encoding))
    assert list(sheet.cells["identity"]) == [name]


def test_windows_1252_is_read_with_a_note_that_shows_the_result():
    sheet = read_csv("path,identity\na.jpg,Zoë".encode("cp1252"))
    assert list(sheet.cells["identity"]) == ["Zoë"]
    assert "Windows-1252" in sheet.notes[0]
    assert "'Zoë'" in sheet.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), ("path,identity\na.jpg,とら、トラ".encode("shift_jis"), "not text in a known encoding")],
)
def test_a_file_that_is_not_known_text_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read_csv(content)


def test_the_padding_of_fixed_width_fields_is_no_part_of_a_name():
    sheet = read_csv(b"path,identity\na.jpg,F1\nb.jpg,F1\0\0\nc.jpg,F1 \0 ,\0")
    assert list(sheet.cells["identity"]) == ["F1", "F1", "F1"]


def test_titles_repeated_headers_and_unnamed_columns_are_skipped_and_counted():
    lines = [b"Survey", b"", b",path,,name", b"0,a.jpg,scar,Al", b",path,,name,,", b",,,", b"1,b.jpg,,Bo"]

    sheet = read_csv(b"\n".join(lines))

    assert sheet.cells.to_dict("index") == {4: {"path": "a.jpg", "name": "Al"}, 7: {"path": "b.jpg", "name": "Bo"}}
    assert sheet.notes == [
        "1 row(s) above the header, which is row 3 of t.csv, were skipped.",
        "1 row(s) of t.csv repeat the header, and were skipped.",
        "1 column(s) of t.csv have no header, and were not read: 3.",
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("=+-@'\",;ab1. \n", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_written_text_reads_back_and_is_never_a_formula(texts):
    write_sheet(pd.DataFrame({"path": texts}), Path("s.csv"))

    assert list(read_file("s.csv").cells["path"]) == texts
    as_written = pd.read_csv("s.csv", dtype=str)["path"]
    assert not as_written.str.match(r"[=+@-].*[ab]").any()


@pytest.mark.parametrize("formatted", [[f"XFD{row}" for row in range(1, 101)], ["A100000"]], ids=["wide", "long"])
def test_the_formatted_empty_cells_of_a_workbook_are_not_kept(formatted, monkeypatch):
    monkeypatch.setattr("resight.data.sheets.MAX_BYTES", 500_000)  # reading a file reserves this much
    workbook = Workbook()
    for row in (["path", "identity"], ["a.jpg", "Al"], [], ["b.jpg"]):
        workbook.active.append(row)
    for cell in formatted:
        workbook.active[cell].font = Font(bold=True)
    workbook.save("t.xlsx")

    tracemalloc.start()
    try:
        cells = read_file("t.xlsx").cells
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert cells.to_dict("index") == {2: {"path": "a.jpg", "identity": "Al"}, 4: {"path": "b.jpg", "identity": ""}}
    assert peak_bytes < 3_000_000  # holding the empty cells takes twice that, or more


def test_a_value_in_a_workbooks_last_column_is_still_seen():
    workbook = Workbook()
    workbook.active["A1"] = "path"
    workbook.active["A2"] = "a.jpg"
    workbook.active["XFD2"] = "stray"
    workbook.save("t.xlsx")
    with pytest.raises(InputError, match="row 2, after the last column 'stray'"):
        read_file("t.xlsx")
