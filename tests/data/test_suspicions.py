"""Names and dates that can be read, but that probably do not mean what they say."""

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
    ("wrong_days", "right_days"),
    [
        pytest.param("2000-01-01 2000-01-04", "2024-05-01 2024-06-01 2024-07-01", id="a clock that was reset"),
        pytest.param("1970-01-01 2013-08-02", "2024-05-01 2024-05-02 2024-06-01 2024-07-01", id="isolated photos"),
        pytest.param("2999-05-01", "2024-05-01", id="the future"),
        pytest.param("", "2019-01-05 2020-01-05 2022-01-05 2023-01-05 2024-01-05", id="annual surveys"),
        pytest.param("", "2015-06-01 2015-06-02 2024-05-01 2024-06-01 2024-07-01", id="an earlier survey"),
        pytest.param("", "2000-01-01", id="one date"),
        pytest.param("", "", id="no dates"),
    ],
)
def test_only_the_dates_from_a_wrong_clock_are_found(wrong_days, right_days):
    days = wrong_days.split() + right_days.split()
    times = [*map(datetime.fromisoformat, days), None]
    table = pd.DataFrame({"image_id": range(len(times)), "time": times}, dtype=object)

    assert stray_dates(table) == [f"{image_id} ({day})" for image_id, day in enumerate(wrong_days.split())]
