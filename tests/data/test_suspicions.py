from datetime import datetime

import pandas as pd
import pytest

from resight.data.suspicions import lists_of_names, stray_dates


@pytest.mark.parametrize("cell", ["F1, M2", "F1;M2", "F1 & M2", "F1+cub", "F1 and M2", "f1 or m2", "F1/M2", "F1 M2"])
def test_a_cell_that_lists_animals_is_found(cell):
    assert lists_of_names(["F1", cell, "M2", cell]) == [cell]


def test_names_of_several_words_are_not_lists():
    assert lists_of_names(["ZEB/12", "Big Tom", "Tom", "Sandy", "Thor", "A+", "F1 (Panthera pardus)", "F1"]) == []


@pytest.mark.parametrize(
    ("days", "strays"),
    [
        ("2000-01-01 2000-01-04 2024-05-01 2024-06-01 2024-07-01", 2),
        ("1970-01-01 2013-08-02 2024-05-01 2024-05-02 2024-06-01 2024-07-01", 2),
        ("2999-05-01 2024-05-01", 1),
        ("2019-01-05 2020-01-05 2022-01-05 2023-01-05 2024-01-05", 0),
        ("2015-06-01 2015-06-02 2024-05-01 2024-06-01 2024-07-01", 0),
        ("2000-01-01", 0),
        ("", 0),
    ],
)
def test_dates_from_a_wrong_clock_are_found_and_long_studies_are_left_alone(days, strays):
    times = [*map(datetime.fromisoformat, days.split()), None]
    table = pd.DataFrame({"image_id": range(len(times)), "time": times}, dtype=object)
    assert stray_dates(table) == [f"{k} ({day})" for k, day in enumerate(days.split()[:strays])]
