"""The table's `spine` column, by which a user tells the pose `straight` where an animal's spine runs."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import resight
from resight import InputError
from resight.data.cells import parse_spine
from resight.data.rows import read_row
from resight.data.table import write_annotations

COORDINATES = st.integers(0, 99).map(lambda value: 10 * value)


@given(st.lists(st.tuples(COORDINATES, COORDINATES), min_size=2, max_size=9, unique=True))
def test_a_spine_reads_the_same_however_it_is_bracketed(points):
    as_tuples = str(tuple(points))
    as_lists = str([list(point) for point in points])
    without_brackets = "; ".join(f"{x} {y}" for x, y in points)

    for text in (as_tuples, as_lists, without_brackets):
        assert parse_spine(text) == tuple(points)


@pytest.mark.parametrize(
    "spine", ["[[1, 2]]", "1 2 3", "250,5 30; 45 280,5", "[[5, 5], [5, 5]]", "head", "[[900, 900], [990, 990]]"]
)
def test_a_bad_spine_is_named(photo, spine):
    with pytest.raises(InputError, match="spine"):
        read_row({"path": photo, "spine": spine})


def test_a_spine_survives_writing_and_reading_the_table(photo):
    Path("typed.csv").write_text(f'path,spine\n{photo},"10 20; 200 90.5"\n')

    write_annotations(resight.read_annotations("typed.csv"), Path("clean.csv"))

    assert resight.read_annotations("clean.csv")["spine"].tolist() == [((10, 20), (200, 90.5))]
