import numpy as np
import pytest

from resight.runtime.cache import Cache, digest
from resight.runtime.errors import ResightError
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
