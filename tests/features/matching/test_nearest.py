import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from resight.features.matching.nearest import match
from resight.vision.description import Description

ORTHOGONAL_DISTANCE = 512 * np.sqrt(2)


def description_with(descriptors):
    """Return a description of which only the descriptors (n, copies, 128) matter."""
    count, copies = descriptors.shape[:2]
    return Description(
        size=np.ones(2),
        scenery=np.ones(1),
        xy=np.zeros((count, 2)),
        scales=np.ones(count),
        weights=np.ones(count),
        angles=np.zeros((count, copies)),
        descriptors=descriptors,
    )


@given(seed=st.integers(0, 1000), a_count=st.integers(2, 600), b_count=st.integers(2, 40), copies=st.integers(1, 3))
def test_matching_agrees_with_brute_force(seed, a_count, b_count, copies):
    rng = np.random.default_rng(seed)
    a = rng.integers(0, 60, (a_count, copies, 128), np.uint8)
    b = rng.integers(0, 60, (b_count, copies, 128), np.uint8)
    to_each_copy = np.linalg.norm(a[:, None, :1].astype(float) - b, axis=3)
    distances = to_each_copy.min(axis=2) / ORTHOGONAL_DISTANCE
    nearest_in_a = distances.argmin(axis=0)
    nearest_in_b = distances.argmin(axis=1)
    reciprocal = {(i, j) for i, j in enumerate(nearest_in_b) if nearest_in_a[j] == i}

    matches = match(description_with(a), description_with(b))

    i = matches["i"]
    j = matches["j"]
    second_nearest = np.minimum(np.sort(distances, axis=1)[i, 1], np.sort(distances, axis=0)[1, j])
    assert set(zip(i, j, strict=True)) == reciprocal
    np.testing.assert_allclose(matches["distance"], distances[i, j], rtol=1e-5)
    np.testing.assert_allclose(matches["normaliser"], second_nearest, rtol=1e-5)
