import cv2
import numpy as np
import pytest
from helpers import save, texture

from resight.data.rows import read_row
from resight.runtime.cache import Cache
from resight.vision.chip import cut_chip
from resight.vision.description import Extractor, describe
from resight.vision.foreground import estimate_foreground
from resight.vision.keypoints import detect


def test_a_box_gives_exactly_its_pixels(photo):
    chip = cut_chip(read_row({"path": photo, "bbox": [30, 40, 200, 50]}), 100)
    np.testing.assert_array_equal(chip.pixels[..., 0], texture(0)[40:90, 30:230])


def test_theta_turns_the_box_clockwise_about_its_centre(photo):
    chip = cut_chip(read_row({"path": photo, "bbox": [100, 125, 200, 50], "theta": np.pi / 2}), 100)
    np.testing.assert_allclose(chip.pixels[..., 0], np.rot90(texture(0)[50:250, 175:225]), atol=1)


def test_an_overhang_is_grey_and_a_large_photo_is_scaled_to_the_area(photo):
    chip = cut_chip(read_row({"path": photo, "bbox": [-50, 0, 100, 100]}), 100).pixels[..., 0]
    assert (chip[:, :50] == 128).all()
    np.testing.assert_array_equal(chip[:, 50:], texture(0)[:100, :50])
    assert cut_chip(read_row({"path": photo}), 173).pixels.shape == (150, 200, 3)


@pytest.mark.parametrize("sigma", [3, 5, 8])
def test_a_blob_is_found_at_its_place_and_scale(sigma):
    y, x = np.indices((200, 200))
    grey = (40 + 180 * np.exp(-((x - 90.3) ** 2 + (y - 110.6) ** 2) / (2 * sigma**2))).astype(np.uint8)
    xy, scales, _ = detect(grey, np.ones((200, 200), np.float32), 1)
    assert xy[0] == pytest.approx([90.3, 110.6], abs=0.3)
    assert scales[0] == pytest.approx(sigma, rel=0.15)


def test_foreground_follows_the_animal_and_not_only_the_centre():
    pixels = np.full((300, 300, 3), (70, 130, 60), np.uint8)
    cv2.ellipse(pixels, (150, 150), (125, 45), 0, 0, 360, (200, 120, 50), -1)
    foreground = estimate_foreground(pixels)
    assert foreground[150, 60] > 0.8
    assert foreground[60, 150] < 0.3


@pytest.mark.parametrize("white", [np.uint8(1), np.uint8(255), np.uint16(1), np.uint8([255] * 4)])
def test_a_users_mask_replaces_the_estimate(photo, tmp_path, white):
    mask = np.zeros((300, 400, *white.shape), white.dtype)
    mask[:, :100] = white
    described = describe(
        read_row({"path": photo, "mask": save(tmp_path / "m.png", mask)}), Extractor(keypoints=80), Cache()
    )
    assert np.median(described.weights) > 0.95
    assert np.quantile(described.xy[:, 0], 0.9) < 100 * described.size[0] / 400
