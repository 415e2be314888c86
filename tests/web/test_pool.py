"""Which job pays for a worker's death. Each worker's object is its process id."""

import os
import time
from contextlib import closing
from functools import partial
from operator import itemgetter
from runpy import run_path

import psutil
import pytest

from resight.runtime.errors import ResightError
from resight.web.service.pool import POLL_SECONDS, NoWorkers, Pool, WorkerLost


@pytest.fixture
def pool():
    with closing(Pool(1, os.getpid)) as pool:
        yield pool


def test_a_job_that_a_dying_worker_never_began_goes_to_the_next(pool):
    dying = psutil.Process(pool.submit(int).result(30))
    dying.suspend()  # as when it is being torn down: its pipe still takes what is sent
    job = pool.submit(int)
    time.sleep(2 * POLL_SECONDS)
    dying.kill()
    assert job.result(30) != dying.pid


def test_a_job_that_kills_its_worker_is_lost_and_the_next_is_not(pool):
    first = pool.submit(int).result(30)
    with pytest.raises(WorkerLost):
        pool.submit(os._exit).result(30)
    assert pool.submit(int).result(30) != first


@pytest.mark.skipif(not psutil.LINUX, reason="limits another process's memory")
def test_a_job_too_big_to_receive_is_not_passed_on(pool):
    worker = psutil.Process(pool.submit(int).result(30))
    worker.rlimit(psutil.RLIMIT_AS, (worker.memory_info().vms + 2**23,) * 2)
    with pytest.raises(WorkerLost):
        pool.submit(partial(isinstance, bytes(2**26))).result(30)


def starting_with(script):
    """A worker's start that runs a file of Python, which the test may rewrite. Its object is a dictionary."""
    return partial(run_path, str(script))


def wait_until_ready(pool):
    deadline = time.monotonic() + 60
    while not pool.ready:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_jobs_fail_while_workers_are_killed_as_they_start_and_run_once_one_survives(tmp_path):
    script = tmp_path / "start.py"
    script.write_text("import os, signal; os.kill(os.getpid(), signal.SIGKILL)")
    with closing(Pool(1, starting_with(script))) as pool:
        assert not pool.ready
        with pytest.raises(NoWorkers):
            pool.submit(bool).result(30)
        script.write_text("")
        wait_until_ready(pool)
        assert pool.submit(bool).result(30)


def test_jobs_that_wait_for_a_replacement_fail_if_it_cannot_start(tmp_path):
    script = tmp_path / "start.py"
    script.write_text("import os; pid = os.getpid()")
    with closing(Pool(1, starting_with(script))) as pool:
        worker = psutil.Process(pool.submit(itemgetter("pid")).result(30))
        script.write_text("raise SystemExit(1)")
        worker.kill()
        for job in [pool.submit(bool) for _ in range(3)]:
            with pytest.raises(NoWorkers):
                job.result(30)
        assert not pool.ready


def test_an_error_at_the_first_start_is_fatal():
    with pytest.raises(ResightError, match="could not start"):
        Pool(1, partial(os._exit, 1))
