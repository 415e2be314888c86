"""Which job pays for a worker's death. In most tests a worker's object is its process id, which `int` returns."""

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

TIMEOUT_SECONDS = 30
MIB = 2**20


@pytest.fixture
def pool():
    with closing(Pool(1, os.getpid)) as pool:
        yield pool


def worker_of(pool):
    return psutil.Process(pool.submit(int).result(TIMEOUT_SECONDS))


@pytest.mark.slow
def test_a_job_that_a_dying_worker_never_began_goes_to_the_next(pool):
    dying = worker_of(pool)
    dying.suspend()  # as when it is being torn down: its pipe still takes what is sent
    job = pool.submit(int)
    time.sleep(2 * POLL_SECONDS)
    dying.kill()
    assert job.result(TIMEOUT_SECONDS) != dying.pid


@pytest.mark.slow
def test_a_job_that_kills_its_worker_is_lost_and_the_next_is_not(pool):
    first = worker_of(pool)
    with pytest.raises(WorkerLost):
        pool.submit(os._exit).result(TIMEOUT_SECONDS)
    assert worker_of(pool).pid != first.pid


@pytest.mark.skipif(not psutil.LINUX, reason="limits another process's memory")
@pytest.mark.slow
def test_a_job_too_big_to_receive_is_not_passed_on(pool):
    worker = worker_of(pool)
    limit = worker.memory_info().vms + 8 * MIB
    worker.rlimit(psutil.RLIMIT_AS, (limit, limit))
    with pytest.raises(WorkerLost):
        pool.submit(partial(isinstance, bytes(64 * MIB))).result(TIMEOUT_SECONDS)


def starting_with(script):
    """Return a `build` that runs a script, which the test may rewrite. The worker's object is the script's globals."""
    return partial(run_path, str(script))


def wait_until_ready(pool):
    deadline = time.monotonic() + 60
    while not pool.ready:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
def test_jobs_fail_while_workers_are_killed_as_they_start_and_run_once_one_survives(tmp_path):
    script = tmp_path / "start.py"
    script.write_text("import os, signal; os.kill(os.getpid(), signal.SIGKILL)")
    with closing(Pool(1, starting_with(script))) as pool:
        assert not pool.ready
        with pytest.raises(NoWorkers):
            pool.submit(bool).result(TIMEOUT_SECONDS)
        script.write_text("")
        wait_until_ready(pool)
        assert pool.submit(bool).result(TIMEOUT_SECONDS)


@pytest.mark.slow
def test_jobs_that_wait_for_a_replacement_fail_if_it_cannot_start(tmp_path):
    script = tmp_path / "start.py"
    script.write_text("import os; pid = os.getpid()")
    with closing(Pool(1, starting_with(script))) as pool:
        worker = psutil.Process(pool.submit(itemgetter("pid")).result(TIMEOUT_SECONDS))
        script.write_text("raise SystemExit(1)")
        worker.kill()
        waiting = [pool.submit(bool) for _ in range(3)]
        for job in waiting:
            with pytest.raises(NoWorkers):
                job.result(TIMEOUT_SECONDS)
        assert not pool.ready


def test_an_error_at_the_first_start_is_fatal():
    with pytest.raises(ResightError, match="could not start"):
        Pool(1, partial(os._exit, 1))
