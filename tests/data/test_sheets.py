"""Encodings, workbooks, and what is skipped in a sheet."""

import tracemalloc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from openpyxl.styles import Font

from resight import InputError
from resight.data.faults import Faults
from resight.data.sheets import read_sheet


def read(file, content=None):
    if content is not None:
        Path(file).write_bytes(content)
    faults = Faults(file)
    sheet = read_sheet(Path(file), lambda headers: "path" in headers, "'path'", faults)
    faults.settle()
    return sheet


@pytest.mark.parametrize("name", ["虎10", "虎1", "Ü1", "Юля", "호1", "ช้าง"])
def test_a_short_table_in_utf8_is_read_as_utf8(name):
    sheet = read("t.csv", f"path,identity\na.jpg,{name}\nb.jpg,{name}\nc.jpg,T2\n".encode())
    assert list(sheet.cells["identity"]) == [name, name, "T2"]
    assert sheet.notes == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40, derandomize=True)
@given(st.text(st.characters(categories=["L", "N"]), min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_name_survives_any_unicode_encoding(name, encoding):
    assert list(read("t.csv", f"path,identity\na.jpg,{name}".encode(encoding)).cells["identity"]) == [name]


def test_windows_1252_is_read_with_a_note_that_shows_the_result():
    sheet = read("t.csv", "path,identity\na.jpg,Zoë".encode("cp1252"))
    assert list(sheet.cells["identity"]) == ["Zoë"]
    assert "Windows-1252" in sheet.notes[0]
    assert "'Zoë'" in sheet.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), ("path,identity\na.jpg,とら、トラ".encode("shift_jis"), "not text in a known encoding")],
)
def test_a_file_that_is_not_known_text_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read("t.csv", content)


def test_what_is_skipped_is_counted():
    sheet = read("t.csv", b"Survey\n\n,path,,name\n0,a.jpg,scar,Al\n,path,,name,,\n,,,\n1,b.jpg,,Bo")
    assert sheet.cells.to_dict("index") == {4: {"path": "a.jpg", "name": "Al"}, 7: {"path": "b.jpg", "name": "Bo"}}
    assert sheet.notes == [
        "1 row(s) above the header, which is row 3 of t.csv, were skipped.",
        "1 row(s) of t.csv repeat the header, and were skipped.",
        "1 column(s) of t.csv have no header, and were not read: 3.",
    ]


@pytest.mark.parametrize("formatted", [[f"XFD{row}" for row in range(1, 101)], ["A100000"]])
def test_the_formatted_empty_cells_of_a_workbook_are_not_kept(formatted, monkeypatch):
    monkeypatch.setattr("resight.data.sheets.MAX_BYTES", 500_000)  # reading a file reserves this much
    book = Workbook()
    for row in (["path", "identity"], ["a.jpg", "Al"], [], ["b.jpg"]):
        book.active.append(row)
    for cell in formatted:
        book.active[cell].font = Font(bold=True)
    book.save("t.xlsx")
    tracemalloc.start()
    try:
        cells = read("t.xlsx").cells
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert cells.to_dict("index") == {2: {"path": "a.jpg", "identity": "Al"}, 4: {"path": "b.jpg", "identity": ""}}
    assert peak_bytes < 3_000_000  # holding the empty cells takes twice that, or more


def test_a_value_in_a_workbooks_last_column_is_still_seen():
    book = Workbook()
    book.active["A1"] = "path"
    book.active["A2"] = "a.jpg"
    book.active["XFD2"] = "stray"
    book.save("t.xlsx")
    with pytest.raises(InputError, match="row 2, after the last column 'stray'"):
        read("t.xlsx")
