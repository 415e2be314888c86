import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from resight.runtime.eviction import BLOCK_BYTES, trim
from resight.runtime.files import write_whole


@given(st.lists(st.integers(1, 5), max_size=8), st.integers(0, 30))
def test_a_trim_keeps_as_many_of_the_newest_files_as_fit(blocks_newest_first, allowed_blocks):
    with TemporaryDirectory() as folder:
        paths = []
        for age, blocks in enumerate(blocks_newest_first):
            path = Path(folder, f"subfolder{age % 3}", str(age))
            write_whole(path, bytes(blocks * BLOCK_BYTES))
            os.utime(path, (1000 - age, 1000 - age))
            paths.append(path)

        trim(Path(folder), allowed_blocks * BLOCK_BYTES)

        fits = np.cumsum(blocks_newest_first) <= allowed_blocks
        assert [path.exists() for path in paths] == list(fits)
