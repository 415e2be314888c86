import os
import signal
import sys

import pytest
from joblib.externals.loky import get_reusable_executor

import resight
from resight.runtime.cache import Cache
from resight.runtime.errors import WorkerDied
from resight.runtime.workers import computed, computing, run_all


def test_results_keep_their_order_and_the_workers_cache_misses_are_counted():
    def through_the_cache(number):
        return Cache().fetch("counted", "", lambda: {"x": number})["x"]

    misses_before = computed["counted"]

    results = run_all(through_the_cache, range(50), "Counting")

    assert results == list(range(50))
    assert computed["counted"] - misses_before == 50


def test_a_killed_worker_is_an_error_after_which_work_can_go_on(capfd):
    def die_on_three(number):
        if number == 3:
            os.kill(os.getpid(), signal.SIGKILL)

    with computing(workers=2):
        with pytest.raises(WorkerDied, match="killed or crashed"):
            run_all(die_on_three, range(40), "Dying", batch=1)
        assert run_all(abs, range(-20, 0), "Counting") == list(range(20, 0, -1))
    assert "Traceback" not in capfd.readouterr().err


def test_a_worker_that_runs_out_of_memory_is_the_same_error():
    with computing(workers=2), pytest.raises(WorkerDied, match="ran out of memory"):
        run_all(bytearray, [2**60] * 2, "Allocating", batch=1)


def test_workers_import_this_resight_though_a_models_copy_is_first_on_the_path(tmp_path, monkeypatch):
    (tmp_path / "resight").mkdir()
    (tmp_path / "resight/__init__.py").touch()
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])  # as MLflow does with a model's code
    get_reusable_executor().shutdown()
    with computing(workers=2):
        imported = run_all(lambda name: __import__(name).__file__, ["resight"] * 2, "Importing", batch=1)
    assert imported == [resight.__file__] * 2
