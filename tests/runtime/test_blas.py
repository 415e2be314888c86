import pytest

from resight.runtime.blas import _blas_libraries, one_blas_thread
from resight.runtime.workers import run_all


def thread_counts(_=None):
    return {library["num_threads"] for library in _blas_libraries().info()}


@pytest.fixture
def callers_threads():
    """Set the number of threads to three, as a caller of the library might have."""
    if not thread_counts():
        pytest.skip("this BLAS cannot be limited while it runs")
    with _blas_libraries().limit(limits=3):
        yield {3}


def test_work_in_the_callers_process_gets_one_thread_and_leaves_their_setting(callers_threads):
    assert run_all(thread_counts, [0, 1], "Counting threads") == [{1}, {1}]
    assert thread_counts() == callers_threads


def test_the_setting_comes_back_when_the_last_of_two_overlapping_blocks_ends(callers_threads):
    first = one_blas_thread()
    second = one_blas_thread()

    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    while_second_runs = thread_counts()
    second.__exit__(None, None, None)

    assert while_second_runs == {1}
    assert thread_counts() == callers_threads
