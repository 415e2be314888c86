import numpy as np
import pytest
from helpers import bend, save, texture

from resight.data.rows import read_row
from resight.retrieval import index as indexes
from resight.retrieval import inverted, neighbours
from resight.retrieval.index import Index, open_index
from resight.retrieval.lnbnn import rank
from resight.runtime.cache import Cache
from resight.vision.description import describe
from resight.vision.quick import QuickExtractor

EXTRACTOR = QuickExtractor()


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Forty animals, and a bent recapture of each."""
    folder = tmp_path_factory.mktemp("photos")
    return [
        [read_row({"path": save(folder / f"{k}-{reach}.png", bend(texture(k, (150, 200)), reach))}) for k in range(40)]
        for reach in (0, 4)
    ]


@pytest.fixture
def small(monkeypatch):
    """Limits at which forty photos are a large catalogue."""
    monkeypatch.setattr(indexes, "SEGMENT", 8)
    monkeypatch.setattr(neighbours, "RESCANNED", 3)
    for module in (indexes, neighbours):
        monkeypatch.setattr(module, "EXACT_UP_TO", 3000)


def best(query, index, allowed=True):
    ranking = rank(describe(query, EXTRACTOR, Cache()), index, np.ones(len(index.photos), bool) & allowed)
    return ranking["place"][np.argsort(-ranking["score"])].tolist()


def files(cache):
    return {path.name for path in (cache.folder / "indexes").iterdir()}


@pytest.mark.parametrize("queries", [0, 1, 700])
def test_exact_neighbours_are_those_of_brute_force(queries):
    rng, kind = np.random.default_rng(0), [("descriptor", "i1", 8)]
    stored = [rng.integers(-128, 128, (count, 8), np.int8) for count in rng.integers(0, 60, 40)]
    asked, allowed = rng.integers(-128, 128, (queries, 8), np.int8), rng.random(40) < 0.7
    ids, squared = neighbours.nearest(asked, Index(photos=[each.view(kind)[:, 0] for each in stored]), allowed, 5)
    rows = np.concatenate([each for each, open_ in zip(stored, allowed, strict=True) if open_]).astype(int)
    np.testing.assert_array_equal(squared, np.sort(np.square(asked[:, None] - rows).sum(axis=2))[:, :5])
    for query, found, distance in zip(asked.astype(int), ids[:, 0], squared[:, 0], strict=True):
        assert np.square(stored[found // inverted.STRIDE][found % inverted.STRIDE] - query).sum() == distance


@pytest.mark.parametrize("faiss", [True, False])
def test_an_index_grows_without_a_rebuild(photos, small, tmp_path, monkeypatch, faiss):
    monkeypatch.setattr(inverted, "AVAILABLE", faiss)
    (stored, queries), cache = photos, Cache(tmp_path / "cache")
    assert open_index(stored[:5], EXTRACTOR, cache, "pond").table is None
    assert bool(open_index(stored[:30], EXTRACTOR, cache, "pond").table) == faiss
    before, read, keypoints = files(cache), [], indexes._keypoints
    monkeypatch.setattr(inverted.Table, "train", lambda *_: pytest.fail("trained again"))
    monkeypatch.setattr(indexes, "_keypoints", lambda *given: read.append(given[2]) or keypoints(*given))
    open_index(stored[::-1], EXTRACTOR, cache, "pond")
    index = open_index(stored, EXTRACTOR, cache, "pond")
    assert read == stored[:29:-1]
    assert len(before & files(cache)) == 3 + 1  # the full segments, and the list
    assert not index.photos[0].flags.writeable  # mapped
    assert [best(query, index)[0] for query in queries] == index.positions_of(stored).tolist()
    assert {place % 2 for place in best(queries[0], index, np.arange(40) % 2 == 1)} == {1}
    assert best(queries[0], index, False) == []


def test_a_damaged_or_unwritable_index_is_made_again(photos, tmp_path, caplog):
    (stored, queries), cache = photos, Cache(tmp_path / "cache")
    open_index(stored[:6], EXTRACTOR, cache, "pond")
    for path in sorted((cache.folder / "indexes").iterdir()):
        path.write_bytes(path.read_bytes()[:-9] + bytes(9))
        assert best(queries[3], open_index(stored[:6], EXTRACTOR, cache, "pond"))[0] == 3
    (tmp_path / "file").touch()
    assert best(queries[3], open_index(stored[:6], EXTRACTOR, Cache(tmp_path / "file"), "pond"))[0] == 3
    assert "Cannot write to the cache" in caplog.text


def test_an_index_of_mostly_other_photos_starts_anew(photos, tmp_path):
    stored, cache = photos[0], Cache(tmp_path / "cache")
    open_index(stored[:10], EXTRACTOR, cache, "pond")
    assert len(open_index(stored[:6], EXTRACTOR, cache, "pond").photos) == 10
    assert len(open_index(stored[8:12], EXTRACTOR, cache, "pond").photos) == 4
