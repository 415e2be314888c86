"""Arrays and PIL images are read as their lossless files would be."""

import io
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import save, texture
from PIL import ExifTags, Image

from resight import InputError
from resight.data.photos import read_pixels
from resight.verifier import as_annotation

GREY = texture(0, (40, 60))
RGB = np.dstack([texture(seed, (40, 60)) for seed in range(3)])
RGBA = np.dstack([RGB, GREY])


def pixels(subject):
    return read_pixels(as_annotation(subject).photo)


@pytest.mark.parametrize("array", [GREY, RGB, RGBA, RGB[::-1, ::2], GREY.astype(np.uint16) * 16])
def test_an_array_and_its_image_are_the_png_that_pillow_saves(array):
    of_file = as_annotation(save("p.png", array))
    assert as_annotation(array).key == as_annotation(Image.fromarray(array)).key == of_file.key


@pytest.mark.parametrize(
    "array",
    [RGB / 255, (RGB / 255).astype(np.float16), RGB.astype(np.float32), RGB.astype(int), RGB.astype(">u2") * 257],
)
def test_other_types_give_the_same_pixels(array):
    np.testing.assert_array_equal(pixels(array), RGB)


def test_twelve_bits_in_sixteen_are_stretched_as_in_a_file():
    array = RGB.astype(np.uint16) * 16
    cv2.imwrite("p.png", array[..., ::-1])
    np.testing.assert_array_equal(pixels(array), pixels("p.png"))
    assert abs(pixels(array).astype(int) - RGB).max() <= 1


def test_floats_that_overshoot_a_little_are_clipped():
    assert pixels(np.array([[[-0.05], [0.2], [1.1]]]))[0, :, 0].tolist() == [0, 51, 255]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK", "I", "F", "LAB"])
def test_an_image_of_any_mode_has_the_pixels_of_its_tiff(mode):
    image = Image.fromarray(RGB if mode == "LAB" else RGBA).convert(mode)
    image.save("p.tif" if mode != "P" else "p.png")
    np.testing.assert_array_equal(pixels(image), pixels("p.tif" if mode != "P" else "p.png"))


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_mode_is_read(mode):
    assert pixels(Image.new(mode, (6, 4))).shape == (4, 6, 3)


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_exif_turns_an_image_once_and_gives_its_time(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2024:05:31 14:30:00"}
    path = save("photo", RGB, format=format, exif=exif.tobytes())
    image = Image.open(io.BytesIO(Path(path).read_bytes()))
    assert pixels(image).shape == (60, 40, 3)
    np.testing.assert_array_equal(pixels(image), pixels(path))
    assert as_annotation(image).time == datetime(2024, 5, 31, 14, 30)


def test_an_opened_file_stands_for_that_file_until_it_is_edited():
    path = save("p.jpg", RGB)
    with Image.open(path) as image:
        assert as_annotation(image).key == as_annotation(path).key
        image.paste((1, 2, 3), (0, 0, 5, 5))
        assert pixels(image)[0, 0].tolist() == [1, 2, 3]
    with Image.open(path) as image:
        image.getexif()[ExifTags.Base.Orientation] = 6
        assert pixels(image).shape == (60, 40, 3)


def test_a_row_may_hold_a_picture_and_its_mask():
    row = {"bbox": np.array([5, 5, 30, 20]), "viewpoint": "left", "time": datetime(2024, 5, 31)}
    mask = GREY > 128
    files = {"path": save("p.png", RGB), "mask": save("m.png", mask.astype(np.uint8) * 255)}
    assert as_annotation(row | {"path": RGB, "mask": mask}) == as_annotation(row | files)
    with pytest.raises(InputError, match="lies outside the photo, which is 60 x 40"):
        as_annotation({"path": RGB, "bbox": [100, 100, 9, 9]})


def closed_image():
    with Image.open(save("p.png", RGB)) as image:
        return image


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: RGB.transpose(2, 0, 1), r"uint8 array of shape \(3, 40, 60\).*channels first"),
        (lambda: RGB[None], "is not one picture"),
        (lambda: RGB[..., :2], "is not one picture"),
        (lambda: GREY[0], "is not one picture"),
        (lambda: RGB[:0], "is empty"),
        (lambda: (RGB - RGB.mean()) / RGB.std(), "give them from 0 to 1"),
        (lambda: RGB.astype(int) * 9, "give them from 0 to 1"),
        (lambda: np.full((9, 9), np.nan), "NaN"),
        (lambda: np.full((9, 9), "a"), "does not hold pixel values"),
        (lambda: np.broadcast_to(np.uint8(0), (20_000, 20_000)), "over the limit"),
        (closed_image, "was closed"),
        (lambda: RGB.tolist(), "of type list"),
        (lambda: None, "of type NoneType"),
    ],
)
def test_what_is_no_picture_is_named(make, cause):
    with pytest.raises(InputError, match=cause):
        as_annotation(make())
