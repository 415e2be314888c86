from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from helpers import save, texture
from PIL import ExifTags, Image

from resight import InputError, read_annotations
from resight.data.photos import open_photo, read_pixels
from resight.data.rows import read_row
from resight.data.table import annotations_of
from resight.data.viewpoints import AROUND, parse_viewpoint, viewpoint_code, viewpoint_distance
from resight.vision.chip import cut_chip

HEIC = Path(__file__).with_name("six_squares.heic")  # stored on its side, as a phone does
STORED_AS = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda x: np.rot90(x, 2).T,
    8: lambda x: np.rot90(x, -1),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_exif_orientation_comes_out_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo = open_photo(save(tmp_path / f"p.{suffix}", STORED_AS[orientation](texture(0)), exif=exif))
    assert (photo.width, photo.height) == (400, 300)
    assert np.abs(read_pixels(photo)[..., 0] - texture(0).astype(int)).mean() < 3


@pytest.mark.parametrize("orientation", STORED_AS)
def test_miewids_boxes_are_on_the_stored_pixels(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    save("turned.png", stored := STORED_AS[orientation](texture(0)), exif=exif)
    save("plain.png", stored)
    Path("m.csv").write_text(
        "name,file_name,theta,x,y,w,h\n1,turned.png,0.4,60,90,120,80\n1,plain.png,0.4,60,90,120,80"
    )
    turned, plain = (cut_chip(each, 98).pixels[..., 0] for each in annotations_of(read_annotations("m.csv")))
    assert np.abs(STORED_AS[orientation](turned) - plain.astype(int)).mean() < 2


def test_heic_comes_out_upright_with_its_time():
    photo = open_photo(HEIC)
    assert (photo.width, photo.height, photo.time) == (96, 64, datetime(2021, 3, 4, 5, 6, 7))
    np.testing.assert_allclose(read_pixels(photo)[16, 16::32], 20 + 230 * np.eye(3), atol=12)


@pytest.mark.parametrize(
    ("suffix", "stored"),
    [
        ("jpg", lambda grey: Image.fromarray(grey).convert("CMYK")),
        ("tif", lambda grey: Image.fromarray(grey).convert("CMYK")),
        ("png", lambda grey: Image.fromarray(grey).convert("P")),
        ("png", lambda grey: Image.fromarray(grey).convert("LA")),
        ("tif", lambda grey: Image.fromarray(grey.astype(np.uint16) * 16)),
        ("tif", lambda grey: Image.fromarray(grey.astype(np.float32) / 255)),
    ],
)
def test_other_colour_modes_look_the_same(suffix, stored):
    stored(texture(0)).save(path := Path(f"p.{suffix}"))
    assert np.abs(read_pixels(open_photo(path)) - texture(0).astype(int)[..., None]).mean() < 3


def test_fifty_megapixels():
    Image.fromarray(texture(0)).resize((8400, 6300), Image.Resampling.NEAREST).save("large.jpg")
    assert np.abs(cut_chip(read_row({"path": "large.jpg"}), 346.4).pixels[..., 0] - texture(0).astype(int)).mean() < 3


def test_time_and_place_fall_back_on_exif(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = "2030:01:01 00:00:00"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2021:03:04 05:06:07"
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (1.0, 30.0, 0.0), 3: "W", 4: (36.0, 0.0, 36.0)})
    path = save(tmp_path / "p.jpg", texture(0), exif=exif)
    annotation = read_row({"path": path})
    assert (annotation.time, annotation.place) == (datetime(2021, 3, 4, 5, 6, 7), pytest.approx((-1.5, -36.01)))
    typed = read_row({"path": path, "time": "2000-01-02", "latitude": 5, "longitude": 6})
    assert (typed.time, typed.place) == (datetime(2000, 1, 2), (5, 6))


def test_sixteen_bit_and_transparent_photos(tmp_path):
    deep = open_photo(save(tmp_path / "deep.png", texture(0).astype(np.uint16) * 257))
    np.testing.assert_array_equal(read_pixels(deep)[..., 1], texture(0))
    clear = open_photo(save(tmp_path / "clear.png", np.dstack([texture(0)] * 3 + [0 * texture(0)])))
    assert (read_pixels(clear) == 128).all()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "bmp", "heic"])
def test_a_truncated_photo_is_never_half_read(tmp_path, suffix):
    whole = (HEIC if suffix == "heic" else save(tmp_path / f"p.{suffix}", texture(0))).read_bytes()
    for share in (0, 0.02, 0.3, 0.6, 0.9, 0.98):
        with pytest.raises(InputError, match=r"damaged|not a photo" if share else "is empty"):
            open_photo(whole[: int(share * len(whole))])


def test_a_photo_that_changes_cannot_poison_the_cache(photo):
    opened = open_photo(photo)
    save(photo, texture(1))
    with pytest.raises(InputError, match="changed"):
        read_pixels(opened)


def test_viewpoints_follow_the_thesis():
    for i, a in enumerate(AROUND, 1):
        assert viewpoint_code(a) == i
        assert [viewpoint_distance(a, b) for b in AROUND] == [min(abs(i - j), 8 - abs(i - j)) for j in range(1, 9)]
    assert [viewpoint_distance(parse_viewpoint("Dorsal"), b) for b in ("up", "upleft", "left", "down")] == [0, 1, 2, 4]
