import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.runtime.cache import Cache, digest
from resight.runtime.errors import ResightError
from resight.runtime.eviction import BLOCK_BYTES, trim
from resight.runtime.files import write_whole
from resight.runtime.workers import computed, run_all


def numbers():
    return {"x": np.arange(1000), "y": np.ones(3)}


def test_an_entry_is_computed_once(tmp_path):
    cache = Cache(tmp_path)
    cache.fetch("k", digest(1), numbers)
    assert cache.fetch("k", digest(1), lambda: pytest.fail("computed again"))["x"][-1] == 999


def test_damage_anywhere_is_a_miss_and_never_a_wrong_value(tmp_path):
    cache = Cache(tmp_path)
    cache.fetch("k", digest(1), numbers)
    (entry,) = tmp_path.rglob("*.k")
    whole = entry.read_bytes()
    for at in [*range(0, len(whole), 41), *range(len(whole) - 200, len(whole))]:
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            entry.write_bytes(damaged)
            np.testing.assert_equal(cache.fetch("k", digest(1), numbers), numbers())


def test_size_is_capped(tmp_path):
    cache = Cache(tmp_path, max_bytes=256 * 20_000)
    for k in range(1500):
        cache.fetch("k", digest(k), numbers)
    assert 0.5 * cache.max_bytes < sum(path.stat().st_size for path in tmp_path.rglob("*.k")) <= cache.max_bytes


def zeros(size):
    return {"x": np.zeros(size, np.uint8)}


def key_beside_the_others(k):
    """Keys that all fall in one subfolder."""
    return "00" + digest(k)[2:]


@pytest.mark.parametrize("share", [0.005, 0.1, 0.8])
def test_a_large_entry_is_kept_and_so_are_those_beside_it(tmp_path, share):
    cache = Cache(tmp_path, max_bytes=4e6)
    keys = [key_beside_the_others(k) for k in range(11)]
    for key in keys:
        cache.fetch("k", key, partial(zeros, int(share * cache.max_bytes)) if key == keys[5] else numbers)
    assert all(cache.get("k", key) is not None for key in keys)


def test_an_entry_over_the_whole_cap_is_returned_and_displaces_nothing(tmp_path):
    cache = Cache(tmp_path, max_bytes=1e5)
    cache.fetch("k", key_beside_the_others(1), numbers)
    assert len(cache.fetch("k", key_beside_the_others(2), partial(zeros, 200_000))["x"]) == 200_000
    assert [path.stem for path in tmp_path.rglob("*.k")] == [key_beside_the_others(1)]


def test_reading_an_entry_saves_it_from_eviction(tmp_path):
    cache = Cache(tmp_path, max_bytes=1e6)
    for k in range(2):
        cache.fetch("k", digest(k), partial(zeros, 400_000))
        os.utime(next(tmp_path.rglob(f"{digest(k)}.k")), (k, k))
    cache.get("k", digest(0))
    cache.fetch("k", digest(2), partial(zeros, 400_000))
    assert {path.stem for path in tmp_path.rglob("*.k")} == {digest(0), digest(2)}


@given(st.lists(st.integers(1, 5), max_size=8), st.integers(0, 30))
def test_a_trim_keeps_as_many_of_the_newest_files_as_fit(blocks_newest_first, allowed_blocks):
    with TemporaryDirectory() as folder:
        paths = [Path(folder, str(age % 3), str(age)) for age in range(len(blocks_newest_first))]
        for age, path in enumerate(paths):
            write_whole(path, bytes(blocks_newest_first[age] * BLOCK_BYTES))
            os.utime(path, (1000 - age, 1000 - age))
        trim(Path(folder), allowed_blocks * BLOCK_BYTES)
        assert [path.exists() for path in paths] == list(np.cumsum(blocks_newest_first) <= allowed_blocks)


def test_users_of_one_cache_trim_and_delete_it_under_each_other(tmp_path):
    cache = Cache(tmp_path / "cache", max_bytes=50_000)

    def use(k):
        if k % 25 == 0:
            shutil.rmtree(cache.folder, ignore_errors=True)
        return cache.fetch("k", digest(k % 30), lambda: {"k": np.array(k % 30)})["k"]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(use, range(200))) == [k % 30 for k in range(200)]


def test_an_unwritable_cache_warns_once_and_goes_on(tmp_path, caplog):
    (tmp_path / "file").touch()
    for k in range(2):
        assert Cache(tmp_path / "file").fetch("k", digest(k), numbers)["x"][-1] == 999
    assert caplog.text.count("Cannot write to the cache") == 1


def test_workers_keep_the_order_and_their_counts_come_home():
    before = computed["counted"]
    results = run_all(lambda k: Cache().fetch("counted", "", lambda: {"k": k})["k"], range(50), "test")
    assert results == list(range(50))
    assert computed["counted"] - before == 50


def test_a_failed_write_names_the_path_and_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(ResightError, match="taken"):
        write_whole(tmp_path / "taken", b"x")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
