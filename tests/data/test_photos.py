"""Photos come out upright and in RGB, whatever way they are stored, and their viewpoints can be compared."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from helpers import save, texture
from PIL import ExifTags, Image

from resight import InputError
from resight.data.photos import NEUTRAL_GREY, open_photo, read_pixels
from resight.data.reading import read_data
from resight.data.rows import read_row
from resight.data.viewpoints import AROUND, parse_viewpoint, viewpoint_code, viewpoint_distance
from resight.vision.chip import cut_chip

HEIC = Path(__file__).with_name("six_squares.heic")  # stored on its side, as a phone does
UPRIGHT = texture(0)  # grey, 400 x 300 pixels
#: For each EXIF orientation, what gives the stored pixels from the upright ones.
TO_STORED = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).T,
    8: lambda pixels: np.rot90(pixels, -1),
}


def save_turned(path, orientation):
    """Save `UPRIGHT` as a camera does that is held in this orientation."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return save(Path(path), TO_STORED[orientation](UPRIGHT), exif=exif)


def mean_difference(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", TO_STORED)
def test_every_exif_orientation_comes_out_upright(orientation, suffix):
    photo = open_photo(save_turned(f"p.{suffix}", orientation))
    assert (photo.width, photo.height) == (400, 300)
    assert mean_difference(read_pixels(photo)[..., 0], UPRIGHT) < 3


@pytest.mark.parametrize("orientation", TO_STORED)
def test_miewids_boxes_are_on_the_stored_pixels(orientation):
    to_stored = TO_STORED[orientation]
    save_turned("turned.png", orientation)
    save("plain.png", to_stored(UPRIGHT))  # the same stored pixels, with no orientation
    Path("m.csv").write_text(
        "name,file_name,theta,x,y,w,h\n1,turned.png,0.4,60,90,120,80\n1,plain.png,0.4,60,90,120,80"
    )

    annotations = read_data("m.csv").report_or_raise().annotations.values()

    turned, plain = (cut_chip(annotation, 98).pixels[..., 0] for annotation in annotations)
    assert mean_difference(to_stored(turned), plain) < 2


def test_heic_comes_out_upright_with_its_time():
    photo = open_photo(HEIC)

    assert (photo.width, photo.height) == (96, 64)
    assert photo.time == datetime(2021, 3, 4, 5, 6, 7)
    top_squares = read_pixels(photo)[16, 16::32]
    red_green_blue = 20 + 230 * np.eye(3)
    np.testing.assert_allclose(top_squares, red_green_blue, atol=12)


@pytest.mark.parametrize(
    ("suffix", "image"),
    [
        pytest.param("jpg", Image.fromarray(UPRIGHT).convert("CMYK"), id="CMYK JPEG"),
        pytest.param("tif", Image.fromarray(UPRIGHT).convert("CMYK"), id="CMYK TIFF"),
        pytest.param("png", Image.fromarray(UPRIGHT).convert("P"), id="palette"),
        pytest.param("png", Image.fromarray(UPRIGHT).convert("LA"), id="grey with alpha"),
        pytest.param("tif", Image.fromarray(UPRIGHT.astype(np.uint16) * 16), id="12 bits"),
        pytest.param("tif", Image.fromarray(UPRIGHT.astype(np.float32) / 255), id="floats"),
    ],
)
def test_other_colour_modes_give_the_same_pixels(suffix, image):
    path = Path(f"p.{suffix}")
    image.save(path)
    assert mean_difference(read_pixels(open_photo(path)), UPRIGHT[..., None]) < 3


def test_sixteen_bit_grey_is_scaled_exactly():
    photo = open_photo(save(Path("deep.png"), UPRIGHT.astype(np.uint16) * 257))
    np.testing.assert_array_equal(read_pixels(photo)[..., 1], UPRIGHT)


def test_what_is_transparent_becomes_grey():
    alpha = np.zeros_like(UPRIGHT)
    photo = open_photo(save(Path("clear.png"), np.dstack([UPRIGHT, UPRIGHT, UPRIGHT, alpha])))
    assert (read_pixels(photo) == NEUTRAL_GREY).all()


def test_a_photo_of_fifty_megapixels_gives_its_chip():
    Image.fromarray(UPRIGHT).resize((8400, 6300), Image.Resampling.NEAREST).save("large.jpg")
    chip = cut_chip(read_row({"path": "large.jpg"}), 346.4)  # the root of 400 x 300
    assert mean_difference(chip.pixels[..., 0], UPRIGHT) < 3


def test_time_and_place_fall_back_on_exif():
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = "2030:01:01 00:00:00"  # the last edit
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2021:03:04 05:06:07"
    gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
    gps[ExifTags.GPS.GPSLatitudeRef] = "S"
    gps[ExifTags.GPS.GPSLatitude] = (1.0, 30.0, 0.0)
    gps[ExifTags.GPS.GPSLongitudeRef] = "W"
    gps[ExifTags.GPS.GPSLongitude] = (36.0, 0.0, 36.0)
    path = save(Path("p.jpg"), UPRIGHT, exif=exif)

    bare = read_row({"path": path})
    typed = read_row({"path": path, "time": "2000-01-02", "latitude": 5, "longitude": 6})

    assert bare.time == datetime(2021, 3, 4, 5, 6, 7)
    assert bare.place == pytest.approx((-1.5, -36.01))
    assert typed.time == datetime(2000, 1, 2)
    assert typed.place == (5, 6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "bmp", "heic"])
def test_a_truncated_photo_is_never_half_read(suffix):
    path = HEIC if suffix == "heic" else save(Path(f"p.{suffix}"), UPRIGHT)
    whole = path.read_bytes()
    for fraction in (0.02, 0.3, 0.6, 0.9, 0.98):
        with pytest.raises(InputError, match=r"damaged|not a photo"):
            open_photo(whole[: int(fraction * len(whole))])


def test_an_empty_file_is_called_empty():
    with pytest.raises(InputError, match="is empty"):
        open_photo(b"")


def test_a_photo_that_changes_cannot_poison_the_cache(photo):
    opened = open_photo(photo)
    save(photo, texture(1))
    with pytest.raises(InputError, match="changed"):
        read_pixels(opened)


def test_viewpoints_around_the_animal_are_a_circle_of_eight():
    for code, viewpoint in enumerate(AROUND, 1):
        steps_one_way = [abs(code - other_code) for other_code in range(1, 9)]
        shortest_ways = [min(steps, 8 - steps) for steps in steps_one_way]
        assert viewpoint_code(viewpoint) == code
        assert [viewpoint_distance(viewpoint, other) for other in AROUND] == shortest_ways


def test_the_view_from_above_is_two_steps_from_a_side():
    dorsal = parse_viewpoint("Dorsal")
    assert [viewpoint_distance(dorsal, other) for other in ("up", "upleft", "left", "down")] == [0, 1, 2, 4]
