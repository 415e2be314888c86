import logging

import pytest

from resight.runtime.progress import Progress, time_left


def test_the_time_left_is_the_remaining_work_at_the_pace_so_far(caplog):
    clock = iter([100, 120, 178])
    progress = Progress({"Reading": 1, "Comparing": 3, "Saving": 0.2}, clock=lambda: next(clock))

    with caplog.at_level(logging.INFO, "resight"):
        progress.start("Reading")
        progress.start("Comparing", "900 pairs")
        progress.start("Saving")

    assert caplog.messages == ["[1/3] Reading", "[2/3] Comparing (900 pairs), about 60 seconds left", "[3/3] Saving"]


def test_with_no_plan_a_stage_is_only_named(caplog):
    with caplog.at_level(logging.INFO, "resight"):
        Progress().start("Comparing")

    assert caplog.messages == ["Comparing"]


@pytest.mark.parametrize(("seconds", "said"), [(94, "90 seconds"), (200, "3 minutes"), (9000, "2.5 hours")])
def test_the_time_left_is_rounded_to_a_unit_that_suits_it(seconds, said):
    assert time_left(seconds, 0.5) == f", about {said} left"
