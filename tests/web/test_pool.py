"""Which job pays for a worker's death. Each worker's object is its process id."""

import os
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from resight.web.pool import POLL_SECONDS, Pool, WorkerLost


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
