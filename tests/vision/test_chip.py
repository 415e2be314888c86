import numpy as np
from helpers import texture

from resight.data.rows import read_row
from resight.vision.chip import cut_chip


def test_a_box_gives_exactly_its_pixels(photo):
    annotation = read_row({"path": photo, "bbox": [30, 40, 200, 50]})

    chip = cut_chip(annotation, size=100)

    np.testing.assert_array_equal(chip.pixels[..., 0], texture(0)[40:90, 30:230])


def test_theta_turns_the_box_clockwise_about_its_centre(photo):
    annotation = read_row({"path": photo, "bbox": [100, 125, 200, 50], "theta": np.pi / 2})

    chip = cut_chip(annotation, size=100)

    np.testing.assert_allclose(chip.pixels[..., 0], np.rot90(texture(0)[50:250, 175:225]), atol=1)


def test_what_overhangs_the_photo_is_grey(photo):
    annotation = read_row({"path": photo, "bbox": [-50, 0, 100, 100]})

    red = cut_chip(annotation, size=100).pixels[..., 0]

    assert (red[:, :50] == 128).all()
    np.testing.assert_array_equal(red[:, 50:], texture(0)[:100, :50])


def test_a_large_photo_is_scaled_to_the_chips_area(photo):
    chip = cut_chip(read_row({"path": photo}), size=173)

    assert chip.pixels.shape == (150, 200, 3)
