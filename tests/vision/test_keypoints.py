import numpy as np
import pytest

from resight.vision.keypoints import detect


@pytest.mark.parametrize("sigma", [3, 5, 8])
def test_a_blob_is_found_at_its_place_and_scale(sigma):
    y, x = np.indices((200, 200))
    blob = np.exp(-((x - 90.3) ** 2 + (y - 110.6) ** 2) / (2 * sigma**2))
    grey = (40 + 180 * blob).astype(np.uint8)

    xy, scales, _ = detect(grey, foreground=np.ones((200, 200), np.float32), limit=1)

    assert xy[0] == pytest.approx([90.3, 110.6], abs=0.3)
    assert scales[0] == pytest.approx(sigma, rel=0.15)
