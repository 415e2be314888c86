import numpy as np
import pytest
from helpers import bend, save, texture

from resight.data.rows import read_row
from resight.retrieval import index as index_module
from resight.retrieval import inverted, neighbours
from resight.retrieval.index import open_index
from resight.retrieval.lnbnn import rank
from resight.runtime.cache import Cache
from resight.vision.description import describe
from resight.vision.quick import QuickExtractor

EXTRACTOR = QuickExtractor()
ANIMALS = 40


def photograph_animals(folder, bending):
    paths = [save(folder / f"{animal}.png", bend(texture(animal, (150, 200)), bending)) for animal in range(ANIMALS)]
    return [read_row({"path": path}) for path in paths]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """An annotation of each animal."""
    return photograph_animals(tmp_path_factory.mktemp("stored"), bending=0)


@pytest.fixture(scope="module")
def recaptures(tmp_path_factory):
    """Another annotation of each animal, bent."""
    return photograph_animals(tmp_path_factory.mktemp("recaptures"), bending=4)


@pytest.fixture
def index_cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def low_limits(monkeypatch):
    """Limits at which forty annotations are a large index."""
    monkeypatch.setattr(index_module, "SEGMENT_SIZE", 8)
    monkeypatch.setattr(index_module, "MAX_EXACT_KEYPOINTS", 3000)
    monkeypatch.setattr(neighbours, "MAX_EXACT_KEYPOINTS", 3000)
    monkeypatch.setattr(neighbours, "RESCANNED_ANNOTATIONS", 3)


def open_pond(annotations, cache):
    return open_index(annotations, EXTRACTOR, cache, "pond")


def ranked_positions(query, index, allowed=None):
    if allowed is None:
        allowed = np.ones(len(index.keypoints), bool)
    shortlist = rank(describe(query, EXTRACTOR, Cache()), index, allowed)
    return shortlist.position[np.argsort(-shortlist.score)].tolist()


def index_files(cache):
    return set((cache.folder / "indexes").iterdir())


def record_indexing(monkeypatch):
    """Return a list that receives each annotation that is indexed from now on."""
    indexed = []
    keypoints_of = index_module._keypoints_of

    def recording(extractor, cache, annotation):
        indexed.append(annotation)
        return keypoints_of(extractor, cache, annotation)

    monkeypatch.setattr(index_module, "_keypoints_of", recording)
    return indexed


@pytest.mark.parametrize("has_faiss", [True, False])
@pytest.mark.slow
def test_an_index_grows_without_a_rebuild(stored, recaptures, index_cache, low_limits, monkeypatch, has_faiss):
    monkeypatch.setattr(inverted, "AVAILABLE", has_faiss)
    assert open_pond(stored[:5], index_cache).inverted is None
    assert bool(open_pond(stored[:30], index_cache).inverted) == has_faiss
    files_before = index_files(index_cache)
    indexed = record_indexing(monkeypatch)
    monkeypatch.setattr(inverted.InvertedIndex, "train", lambda *_: pytest.fail("trained again"))

    open_pond(stored[::-1], index_cache)
    index = open_pond(stored, index_cache)

    assert indexed == stored[30:][::-1]
    assert len(files_before & index_files(index_cache)) == 3 + 1  # the full segments, and the list of files
    assert not index.keypoints[0].flags.writeable  # memory-mapped
    assert [ranked_positions(query, index)[0] for query in recaptures] == index.positions_of(stored).tolist()
    odd_positions = np.arange(ANIMALS) % 2 == 1
    assert {position % 2 for position in ranked_positions(recaptures[0], index, odd_positions)} == {1}
    assert ranked_positions(recaptures[0], index, np.zeros(ANIMALS, bool)) == []


def test_an_index_is_rebuilt_whichever_of_its_files_is_damaged(stored, recaptures, index_cache):
    open_pond(stored[:6], index_cache)

    for path in sorted(index_files(index_cache)):
        path.write_bytes(path.read_bytes()[:-9] + bytes(9))
        index = open_pond(stored[:6], index_cache)
        assert ranked_positions(recaptures[3], index)[0] == 3


def test_an_index_that_cannot_be_written_works_from_memory(stored, recaptures, tmp_path, caplog):
    not_a_folder = tmp_path / "file"
    not_a_folder.touch()

    index = open_pond(stored[:6], Cache(not_a_folder))

    assert ranked_positions(recaptures[3], index)[0] == 3
    assert "Cannot write to the cache" in caplog.text


def test_an_index_of_mostly_other_annotations_starts_anew(stored, index_cache):
    open_pond(stored[:10], index_cache)

    assert len(open_pond(stored[:6], index_cache).keypoints) == 10
    assert len(open_pond(stored[8:12], index_cache).keypoints) == 4
