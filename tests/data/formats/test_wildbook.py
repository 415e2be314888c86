from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
from format_examples import WILDBOOK, read_as, rows, write
from helpers import stand_ins
from openpyxl import Workbook

from resight import read_annotations


@pytest.fixture(params=["csv", "xlsx"])
def sheet(request):
    """The example with its photos, as CSV or as the second worksheet of a workbook."""
    stand_ins(*(f"photos/{name}.png" for name in "abcd"))
    if request.param == "csv":
        return write("wildbook.csv", WILDBOOK)
    book = Workbook()
    book.active.append(["Info"])
    worksheet = book.create_sheet("Data")
    for line in WILDBOOK.splitlines():
        worksheet.append([int(cell) if cell.isdigit() else cell or None for cell in line.split(",")])
    book.save("wildbook.xlsx")
    return "wildbook.xlsx"


def test_a_row_is_one_encounter_with_an_annotation_per_photo(sheet):
    dataset = read_as("wildbook", sheet)

    assert rows(dataset, "image_id", "identity", "viewpoint", "quality", "time", "species", "group") == [
        ("a.png", "12", None, 1, datetime(2024, 5, 31, 9, 5), "Equus grevyi", "s1"),
        ("b.png", "12", "left", None, datetime(2024, 5, 31, 9, 5), "Equus grevyi", "s1"),
        ("c.png", None, None, 5, None, None, "s1"),
        ("d.png", "12", None, None, datetime(2024, 5, 31, 14, 30, tzinfo=UTC), None, None),
    ]
    encounter_numbers, _ = pd.factorize(dataset.table["encounter"])
    assert list(encounter_numbers) == [0, 0, 1, 2]
    assert dataset.notes == [
        "1 row(s) name no photo, and were left out.",
        "1 row(s) give only a part of their date, such as the year, which counts as no date.",
    ]


def test_rows_can_be_selected_by_wildbooks_own_headers(sheet):
    assert len(read_annotations(sheet, where={"Encounter.locationID": "south"})) == 1


def test_skipping_a_missing_photo_keeps_the_rest_of_its_row(sheet):
    Path("photos/b.png").unlink()

    table = read_annotations(sheet, skip_bad=True)

    assert list(table["image_id"]) == ["a.png", "c.png", "d.png"]
