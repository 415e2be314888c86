import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from resight.runtime.cache import Cache, digest

KIND = "k"


def numbers():
    """An entry of about 8 kB."""
    return {"x": np.arange(1000), "y": np.ones(3)}


def zeros(size):
    return {"x": np.zeros(size, np.uint8)}


def entry_files(folder):
    return list(folder.rglob(f"*.{KIND}"))


def key_in_one_subfolder(number):
    return "00" + digest(number)[2:]


def test_an_entry_is_computed_once(tmp_path):
    cache = Cache(tmp_path)
    cache.fetch(KIND, digest(1), numbers)

    arrays = cache.fetch(KIND, digest(1), lambda: pytest.fail("computed again"))

    assert arrays["x"][-1] == 999


def test_damage_anywhere_is_a_miss_and_never_a_wrong_value(tmp_path):
    cache = Cache(tmp_path)
    cache.fetch(KIND, digest(1), numbers)
    (entry,) = entry_files(tmp_path)
    whole = entry.read_bytes()
    offsets = [*range(0, len(whole), 41), *range(len(whole) - 200, len(whole))]

    for offset in offsets:
        truncated = whole[:offset]
        one_bit_flipped = truncated + bytes([whole[offset] ^ 1]) + whole[offset + 1 :]
        for damaged in (truncated, one_bit_flipped):
            entry.write_bytes(damaged)
            np.testing.assert_equal(cache.fetch(KIND, digest(1), numbers), numbers())


def test_size_is_capped(tmp_path):
    cache = Cache(tmp_path, max_bytes=256 * 20_000)

    for number in range(1500):
        cache.fetch(KIND, digest(number), numbers)

    size = sum(path.stat().st_size for path in entry_files(tmp_path))
    assert 0.5 * cache.max_bytes < size <= cache.max_bytes


@pytest.mark.parametrize("fraction_of_cap", [0.005, 0.1, 0.8])
def test_a_large_entry_is_kept_and_so_are_those_beside_it(tmp_path, fraction_of_cap):
    cache = Cache(tmp_path, max_bytes=4e6)
    keys = [key_in_one_subfolder(number) for number in range(11)]
    large = partial(zeros, int(fraction_of_cap * cache.max_bytes))

    for key in keys:
        cache.fetch(KIND, key, large if key == keys[5] else numbers)

    assert all(cache.get(KIND, key) is not None for key in keys)


def test_an_entry_over_the_whole_cap_is_returned_and_displaces_nothing(tmp_path):
    cache = Cache(tmp_path, max_bytes=1e5)
    cache.fetch(KIND, key_in_one_subfolder(1), numbers)

    oversized = cache.fetch(KIND, key_in_one_subfolder(2), partial(zeros, 200_000))

    assert len(oversized["x"]) == 200_000
    assert [path.stem for path in entry_files(tmp_path)] == [key_in_one_subfolder(1)]


def test_reading_an_entry_saves_it_from_eviction(tmp_path):
    cache = Cache(tmp_path, max_bytes=1e6)  # room for two of the three entries
    for number in range(2):
        cache.fetch(KIND, digest(number), partial(zeros, 400_000))
        (entry,) = tmp_path.rglob(f"{digest(number)}.{KIND}")
        os.utime(entry, (number, number))

    cache.get(KIND, digest(0))
    cache.fetch(KIND, digest(2), partial(zeros, 400_000))

    assert {path.stem for path in entry_files(tmp_path)} == {digest(0), digest(2)}


def test_results_stay_right_while_other_threads_trim_and_delete_the_cache(tmp_path):
    cache = Cache(tmp_path / "cache", max_bytes=50_000)

    def fetch_remainder(number):
        if number % 25 == 0:
            shutil.rmtree(cache.folder, ignore_errors=True)
        remainder = number % 30
        return cache.fetch(KIND, digest(remainder), lambda: {"x": np.array(remainder)})["x"]

    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(fetch_remainder, range(200)))

    assert results == [number % 30 for number in range(200)]


def test_an_unwritable_cache_warns_once_and_goes_on(tmp_path, caplog):
    not_a_folder = tmp_path / "file"
    not_a_folder.touch()

    for number in range(2):
        arrays = Cache(not_a_folder).fetch(KIND, digest(number), numbers)
        assert arrays["x"][-1] == 999

    assert caplog.text.count("Cannot write to the cache") == 1
