"""However a file is damaged, reading it gives a sound table or an `InputError`, and never a traceback."""

import pytest
from format_examples import CAMTRAP, COCO, DETECTIONS, WILDBOOK, assert_round_trip, write
from helpers import stand_ins
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resight import InputError
from resight.data.reading import read_data

SHEETS = {
    "wildbook": WILDBOOK,
    "table": "file,name,date,time,x,y,w,h,side\na.png,1,1/13/24,9:05,1,2,9,9,L\nb.png",
    **CAMTRAP,
}
ODD_SCALARS = (
    st.none() | st.booleans() | st.integers(-2, 10**20) | st.floats() | st.sampled_from(["", "a.png", "=1", "\0", "/"])
)
ODD_JSON = st.recursive(
    ODD_SCALARS,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["id", "file", "x"]), inner, max_size=2)
    ),
    max_leaves=5,
)
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)


@pytest.fixture(autouse=True)
def photos(in_tmp_path):
    stand_ins("a.png", "b.png", "pond/a.png", "pond/b.png", "media/b.png", size=(40, 30))


def one_in_eight(draw):
    return draw(st.integers(0, 7)) == 0


def damage_json(value, draw):
    """A copy with one part, at any depth, removed or replaced."""
    has_parts = isinstance(value, dict | list) and len(value) > 0
    if not has_parts or one_in_eight(draw):
        return draw(ODD_JSON)
    keys = list(value) if isinstance(value, dict) else list(range(len(value)))
    key = draw(st.sampled_from(keys))
    damaged = value.copy()
    damaged[key] = damage_json(value[key], draw)
    if one_in_eight(draw):
        del damaged[key]
    return damaged


def damage_text(text, draw):
    """The text with a short stretch replaced by a few awkward characters."""
    start = draw(st.integers(0, len(text)))
    end = start + draw(st.integers(0, 25))
    return text[:start] + draw(st.text(',;"\n\r\0 019-./é', max_size=4)) + text[end:]


def assert_table_or_input_error(data, **options):
    try:
        dataset = read_data(data, skip_bad=True, **options).report_or_raise()
    except InputError:
        return
    assert_round_trip(dataset.table)


@in_one_folder
@given(st.sampled_from([COCO, DETECTIONS]), st.data())
def test_damaged_json_gives_a_table_or_an_input_error(document, data):
    write("damaged.json", damage_json(document, data.draw))

    assert_table_or_input_error("damaged.json")
    assert_table_or_input_error("pond", boxes="damaged.json")


@in_one_folder
@given(st.sampled_from(list(SHEETS)), st.data())
def test_a_damaged_sheet_gives_a_table_or_an_input_error(damaged_name, data):
    for name, text in SHEETS.items():
        write(f"{name}.csv", damage_text(text, data.draw) if name == damaged_name else text)

    assert_table_or_input_error("observations.csv" if damaged_name in CAMTRAP else f"{damaged_name}.csv")
