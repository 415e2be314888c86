from datetime import datetime

import numpy as np
import pytest
from helpers import SHARED, needs_shared, save, texture
from PIL import ExifTags, Image

from resight import InputError
from resight.data.photos import open_photo, read_pixels
from resight.data.rows import read_row
from resight.data.viewpoints import AROUND, parse_viewpoint, viewpoint_code, viewpoint_distance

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


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_exif_orientation_comes_out_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo = open_photo(save(tmp_path / f"p.{suffix}", STORED_AS[orientation](texture(0)), exif=exif))
    assert (photo.width, photo.height) == (400, 300)
    assert np.abs(read_pixels(photo)[..., 0] - texture(0).astype(int)).mean() < 3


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


@needs_shared
def test_a_real_cameras_exif():
    photo = open_photo(SHARED / "formats/exif/gps/DSCN0010.jpg")
    assert (photo.time, photo.place) == (datetime(2008, 10, 22, 16, 28, 39), pytest.approx((43.467448, 11.885127)))


def test_sixteen_bit_and_transparent_photos(tmp_path):
    deep = open_photo(save(tmp_path / "deep.png", texture(0).astype(np.uint16) * 257))
    np.testing.assert_array_equal(read_pixels(deep)[..., 1], texture(0))
    clear = open_photo(save(tmp_path / "clear.png", np.dstack([texture(0)] * 3 + [0 * texture(0)])))
    assert (read_pixels(clear) == 128).all()


def test_a_truncated_jpeg_is_never_half_read(tmp_path):
    whole = save(tmp_path / "p.jpg", texture(0)).read_bytes()
    with pytest.raises(InputError, match="damaged"):
        open_photo(whole[:-2000])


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
