import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.data.encounters import find_encounters

DAY = 86_400.0


def encounters(names, days, **options):
    """The photos of each encounter, by position."""
    arrays = {key: value if key == "gap_hours" else np.array(value) for key, value in options.items()}
    codes = find_encounters(np.array(names, int), np.array(days, float) * DAY, **arrays)
    return sorted(np.flatnonzero(codes == code).tolist() for code in set(codes) - {-1})


def test_a_name_that_recurs_after_thirty_days_is_another_encounter():
    assert encounters([0, 0, 0, 1], [0, 30, 61, 0]) == [[0, 1], [2], [3]]


def test_between_tables_one_day_is_enough():
    assert encounters([0, 0, 0], [0, 1, 2.5], table=[0, 1, 2]) == [[0, 1], [2]]


def test_an_undated_photo_joins_the_latest_of_its_name_and_table():
    assert encounters([0, 0, 0], [0, 100, np.nan]) == [[0], [1, 2]]
    assert encounters([0, 0], [np.nan, np.nan], table=[0, 1]) == [[0, 1]]


def test_two_animals_never_share_an_encounter():
    assert encounters([0, 0, -1, -1], [0, 0, 5, 5], animal=[0, 1, 0, 1], gap_hours=1) == [[0], [1], [2], [3]]


@pytest.mark.parametrize(("gap_hours", "expected"), [(None, [[0]]), (3, [[0, 1], [2, 3]])])
def test_unnamed_photos_are_joined_by_time_only_when_asked(gap_hours, expected):
    assert encounters([0, -1, -1, -1, -1], [0, 0.1, 9, 9.1, np.nan], animal=[0] * 5, gap_hours=gap_hours) == expected


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 200)), max_size=12))
def test_the_order_of_dated_photos_does_not_matter(photos):
    names = [name for name, _ in photos]
    days = [day for _, day in photos]
    backwards = encounters(names[::-1], days[::-1])
    assert encounters(names, days) == sorted(sorted(len(photos) - 1 - k for k in found) for found in backwards)
