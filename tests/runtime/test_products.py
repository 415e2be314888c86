import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.runtime import products


@pytest.mark.parametrize("vnni", sorted({False, products.VNNI}))
@given(st.integers(0, 40), st.integers(0, 70), st.sampled_from([4, 64, 128]), st.booleans())
def test_products_are_exact(vnni, rows, columns, length, extreme):
    rng, values = np.random.default_rng(rows + columns), [-128, 127] if extreme else range(-128, 128)
    a, b = (rng.choice(values, (2 * count, length)).astype(np.int8)[::2] for count in (rows, columns))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "VNNI", vnni)
        np.testing.assert_array_equal(products.products(a, b), a.astype(int) @ b.astype(int).T)
