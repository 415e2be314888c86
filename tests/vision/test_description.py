import numpy as np
import pytest
from helpers import save

from resight.data.rows import read_row
from resight.runtime.cache import Cache
from resight.vision.description import Extractor, describe


@pytest.mark.parametrize("white", [np.uint8(1), np.uint8(255), np.uint16(1), np.uint8([255] * 4)])
def test_keypoints_keep_to_the_users_mask_however_it_spells_white(photo, tmp_path, white):
    left_quarter = np.zeros((300, 400, *white.shape), white.dtype)
    left_quarter[:, :100] = white
    annotation = read_row({"path": photo, "mask": save(tmp_path / "mask.png", left_quarter)})

    description = describe(annotation, Extractor(keypoints=80), Cache())

    chip_width = description.size[0]
    assert np.median(description.weights) > 0.95
    assert np.quantile(description.xy[:, 0], 0.9) < chip_width / 4
