from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from resight.data.annotation import Annotation
from resight.features.metadata import GLOBAL_NAMES, global_features

NOON = datetime(2024, 1, 1, 12)
SIGHTING = Annotation(None, viewpoint="right", quality=5, time=NOON, place=(0, 179.5))


def named_features(a, b):
    return dict(zip(GLOBAL_NAMES, global_features(a, b), strict=True))


def test_gaps_are_in_hours_and_km_whichever_way_round_the_pair_is():
    two_hours_later = NOON.replace(tzinfo=timezone(timedelta(hours=-2)))
    a_degree_east = (0, -179.5)
    later = Annotation(None, viewpoint="backright", quality=2, time=two_hours_later, place=a_degree_east)

    features = named_features(SIGHTING, later)

    expected = {
        "global(view_min)": 1,
        "global(view_max)": 8,
        "global(view_delta)": 1,
        "global(qual_min)": 2,
        "global(qual_max)": 5,
        "global(qual_delta)": 3,
        "global(time_delta)": 2,
        "global(gps_delta)": 111.195,
        "global(speed)": 55.598,
    }
    assert features == pytest.approx(expected, abs=0.001)
    assert features == named_features(later, SIGHTING)


def test_what_is_unknown_stays_unknown_and_a_lone_value_is_the_minimum():
    features = named_features(Annotation(None), SIGHTING)

    known = {name: value for name, value in features.items() if not np.isnan(value)}
    assert known == {"global(view_min)": 1, "global(qual_min)": 5}


def test_two_places_at_the_same_time_give_a_finite_speed():
    elsewhere = Annotation(None, time=NOON, place=(1, 1))

    assert np.isfinite(named_features(SIGHTING, elsewhere)["global(speed)"])
