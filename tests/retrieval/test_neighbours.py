import numpy as np
import pytest

from resight.retrieval.index import Index
from resight.retrieval.inverted import ID_STRIDE
from resight.retrieval.neighbours import nearest

DIMENSIONS = 8


def random_descriptors(rng, count):
    return rng.integers(-128, 128, (count, DIMENSIONS), np.int8)


@pytest.mark.parametrize("query_count", [0, 1, 700])
def test_exact_neighbours_are_those_of_brute_force(query_count):
    rng = np.random.default_rng(0)
    stored = [random_descriptors(rng, count) for count in rng.integers(0, 60, 40)]
    queries = random_descriptors(rng, query_count)
    allowed = rng.random(40) < 0.7
    index = Index(keypoints=[own.view([("descriptor", "i1", DIMENSIONS)])[:, 0] for own in stored])

    ids, squared = nearest(queries, index, allowed, 5)

    searched = np.concatenate([stored[position] for position in np.flatnonzero(allowed)]).astype(int)
    all_squared = np.square(queries[:, None] - searched).sum(axis=2)
    np.testing.assert_array_equal(squared, np.sort(all_squared)[:, :5])
    for query, nearest_id, distance in zip(queries.astype(int), ids[:, 0], squared[:, 0], strict=True):
        position, keypoint = divmod(nearest_id, ID_STRIDE)
        assert np.square(stored[position][keypoint] - query).sum() == distance
