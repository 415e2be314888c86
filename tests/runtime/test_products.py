import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.runtime import products

EVERY_BYTE = range(-128, 128)
EXTREME_BYTES = [-128, 127]


def strided_vectors(rng, values, count, length):
    """Return random byte vectors as every second row of an array, since callers pass views too."""
    return rng.choice(values, (2 * count, length)).astype(np.int8)[::2]


@pytest.mark.parametrize("kernels", [False, True] if products.USE_KERNELS else [False])
@given(
    rows=st.integers(0, 40),
    columns=st.integers(0, 70),
    length=st.sampled_from([4, 64, 128, 1024]),
    values=st.sampled_from([EVERY_BYTE, EXTREME_BYTES]),
)
def test_products_are_exact_with_and_without_the_kernel(kernels, rows, columns, length, values):
    rng = np.random.default_rng(rows + columns)
    a = strided_vectors(rng, values, rows, length)
    b = strided_vectors(rng, values, columns, length)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "USE_KERNELS", kernels)
        result = products.products(a, b)

    np.testing.assert_array_equal(result, a.astype(int) @ b.astype(int).T)


@pytest.mark.parametrize("kernels", [False, True] if products.USE_KERNELS else [False])
@given(
    groups=st.integers(1, 3),
    rows=st.integers(1, 40),
    columns=st.integers(0, 70),
    length=st.sampled_from([4, 48, 1024]),  # short vectors of extreme bytes tie often
    values=st.sampled_from([EVERY_BYTE, EXTREME_BYTES]),
)
def test_each_groups_highest_product_is_found_and_the_first_wins_a_tie(kernels, groups, rows, columns, length, values):
    rng = np.random.default_rng(rows + columns)
    a = strided_vectors(rng, values, groups * rows, length).reshape(groups, rows, length)
    b = strided_vectors(rng, values, columns, length)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "USE_KERNELS", kernels)
        highest, indices = products.highest_products(a, b)

    expected = a.astype(int) @ b.astype(int).T
    np.testing.assert_array_equal(highest, expected.max(axis=1))
    np.testing.assert_array_equal(indices, expected.argmax(axis=1))
