"""Photos that Pillow decodes without complaint, but wrongly: damaged JPEGs, RAW previews and 16-bit colour."""

import hashlib
import io
import json
import re
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import SHARED, needs_shared, save, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, TiffImagePlugin

from resight import InputError, read_annotations
from resight.catalogue.identifying import identify
from resight.catalogue.records import Entry
from resight.catalogue.store import Catalogue
from resight.data.annotation import Annotation
from resight.data.photos import Photo, open_photo, read_pixels
from resight.runtime.cache import digest

COLOURS = np.dstack([texture(seed, (120, 160)) for seed in range(3)])
END = b"\xff\xd9"


def jpeg(mode="RGB", pixels=COLOURS, format="JPEG", **options):
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), format, quality=90, **options)
    return file.getvalue()


JPEGS = {
    "baseline": jpeg(),
    "grey": jpeg("L"),
    "cmyk": jpeg("CMYK"),
    "progressive": jpeg(progressive=True),
    "restarts": jpeg(restart_marker_rows=1),
    "optimised": jpeg(optimize=True, subsampling=0),
}


def overwritten(content, share, patch):
    start = int(share * len(content))
    return content[:start] + patch + content[start + len(patch) :]


def with_harmless_flaws(content):
    """An unknown JFIF version, stray bytes between two headers, and a scan header of zeros, as Samsung writes."""
    content = content.replace(b"JFIF\0\1", b"JFIF\0\2").replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1)
    return re.sub(rb"(\xff\xda\0\x0c.{7})\0\x3f\0", rb"\1\0\0\0", content, flags=re.DOTALL)


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_a_jpeg_that_ends_within_its_data_is_damaged(kind, share):
    whole = JPEGS[kind]
    cut = whole[: int(share * len(whole))]
    for content in (overwritten(whole, share, END), cut + END, with_harmless_flaws(cut + END)):
        with pytest.raises(InputError, match="is damaged"):
            open_photo(content)


def test_other_losses_within_a_jpeg_are_damage():
    whole, restarts = JPEGS["baseline"], JPEGS["restarts"]
    middle = len(whole) // 2
    for content in (
        whole[:middle] + whole[middle + 2000 :],
        whole[:middle] + bytes(30_000) + END,
        overwritten(whole, 0.5, bytes(2048)),
        overwritten(whole, 0.5, b"\xff\xd3"),
        restarts[: restarts.rindex(b"\xff\xd3")] + END,
    ):
        with pytest.raises(InputError, match="is damaged"):
            open_photo(content)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True}])
def test_a_sound_jpeg_is_accepted_though_it_looks_damaged(options):
    half_grey = np.vstack([COLOURS, np.full_like(COLOURS, 128)])
    whole = jpeg(pixels=half_grey, **options)
    thumbnail = jpeg(pixels=COLOURS[:16, :16])
    with_thumbnail = whole[:2] + b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2) + thumbnail + whole[2:]
    for content in (
        whole + bytes(4096),
        whole + b"a video" + END + JPEGS["grey"][:2000],
        whole[:-2] + b"padding by the camera" + END,
        whole[:-2] + bytes(4096) + END,
        with_harmless_flaws(whole),
        with_thumbnail,
    ):
        assert open_photo(content).picture == open_photo(whole).picture
    assert (
        open_photo(jpeg("RGB", half_grey, "MPO", save_all=True, append_images=[Image.new("RGB", (9, 9))])).width == 160
    )


@given(st.sampled_from(sorted(JPEGS)), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_any_change_to_a_jpeg_gives_a_photo_or_an_input_error(kind, share, patch):
    try:
        photo = open_photo(overwritten(JPEGS[kind], share, b"\xff" + patch), max_pixels=1e6)
    except InputError:
        return
    assert read_pixels(photo).shape == (photo.height, photo.width, 3)


@needs_shared
def test_a_camera_traps_jpeg_is_sound_until_it_is_damaged():
    whole = next((SHARED / "formats/tables/camtrap_dp/media").glob("*.JPG")).read_bytes()
    assert open_photo(whole).width == 2048
    with pytest.raises(InputError, match="is damaged"):
        open_photo(overwritten(whole, 0.5, END))


def tiff(path, *pages):
    """Each page is its pixels and its NewSubfileType, in which 1 marks a preview."""
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as file:
        for pixels, kind in pages:
            Image.fromarray(pixels).save(file, "TIFF", tiffinfo={254: kind})
            file.newFrame()
    return Path(path)


@pytest.mark.parametrize("name", ["a.NEF", "a.dng", "a.tif"])
def test_a_raw_file_is_refused_with_advice(name):
    path = tiff(name, (COLOURS, 1))
    Path("t.csv").write_text(f"path\n{name}")
    for data in (name, "t.csv", "."):
        with pytest.raises(InputError, match=r"RAW.*export it as JPEG"):
            read_annotations(data)
    for upload in (path.read_bytes(), b"\0\0\0\x18ftypcrx " + bytes(99)):
        with pytest.raises(InputError, match="RAW"):
            open_photo(upload)


def test_raw_files_beside_jpegs_are_counted(caplog):
    tiff("a.NEF", (COLOURS, 1))
    save("a.jpg", COLOURS)
    assert list(read_annotations(".")["image_id"]) == ["a.jpg"]
    assert "1 of those files are a camera's RAW files" in caplog.text


def test_a_tiff_with_a_thumbnail_gives_its_full_picture():
    thumbnail = COLOURS[::8, ::8]
    for pages in ([(COLOURS, 0), (thumbnail, 1)], [(thumbnail, 1), (COLOURS, 0)], [(COLOURS, 2), (thumbnail, 2)]):
        photo = open_photo(tiff("p.tif", *pages))
        assert (photo.width, photo.height) == (160, 120)
        np.testing.assert_array_equal(read_pixels(photo), COLOURS)
        assert photo.picture == hashlib.sha256(pages[0][0].tobytes()).hexdigest()


def deep(path, samples):
    """Writes 16-bit RGB or RGBA."""
    cv2.imwrite(path, np.dstack([samples[..., 2::-1], samples[..., 3:]]).astype(np.uint16))
    return Path(path)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bits", [8, 12, 14, 16])
def test_sixteen_bit_colour_is_scaled_as_grey_is(suffix, bits):
    samples = COLOURS.astype(np.uint16) << (bits - 8)
    photo = open_photo(deep(f"p.{suffix}", samples))
    np.testing.assert_array_equal(read_pixels(photo), COLOURS)
    assert photo.picture == hashlib.sha256((samples >> 8).astype(np.uint8).tobytes()).hexdigest()


def test_twelve_bit_colour_keeps_its_transparency():
    alpha = np.where(np.arange(160) < 80, 65535, 0) * np.ones((120, 1))
    pixels = read_pixels(open_photo(deep("p.png", np.dstack([COLOURS * 16.0, alpha]))))
    np.testing.assert_array_equal(pixels[:, :80], COLOURS[:, :80])
    assert (pixels[:, 80:] == 128).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_twelve_bit_colour_comes_out_upright(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright = read_pixels(open_photo(save(Path("plain.png"), COLOURS, exif=exif)))

    png, chunk = deep("p.png", COLOURS * 16.0).read_bytes(), b"eXIf" + exif.tobytes()[6:]
    png = png[:33] + (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + png[33:]
    samples = (COLOURS.astype("<u2") * 16).tobytes()
    tags = {256: 160, 257: 120, 258: 16, 259: 1, 262: 2, 273: 8, 274: orientation, 277: 3, 278: 120, 279: len(samples)}
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    tif = b"II*\0" + struct.pack("<I", 8 + len(samples)) + samples + struct.pack("<H", len(tags)) + directory + bytes(4)
    for content in (png, tif):
        np.testing.assert_array_equal(read_pixels(open_photo(content)), upright)


def as_first_stored(photo):
    """The photo as a catalogue holds it that does not say whether it is redecoded."""
    facts = json.loads(photo.to_json())
    del facts["redecoded"]
    return Photo.from_json(json.dumps(facts), photo.source)


def test_only_rescaled_photos_get_another_cache_key_and_pairs_keep_their_order():
    files = {
        save(Path("p.jpg"), COLOURS): False,
        deep("full.png", COLOURS * 257.0): False,
        save(Path("grey.png"), texture(0).astype(np.uint16) * 16): False,
        deep("dim.png", COLOURS * 16.0): True,
    }
    for path, is_rescaled in files.items():
        photo = open_photo(path)
        plain_key = digest(photo.sha256, [0.0, 0.0, float(photo.width), float(photo.height), 0.0], None)
        key = Annotation(photo).key
        assert (key != plain_key) == is_rescaled
        assert key[:16] == plain_key[:16]
        assert Annotation(as_first_stored(photo)).key == key


@pytest.mark.slow
def test_a_catalogue_that_holds_a_damaged_photo_goes_on(cli, cascading):
    sound = open_photo(save(Path("sound.png"), texture(1)))
    Path("damaged.jpg").write_bytes(content := overwritten(JPEGS["baseline"], 0.5, END))
    damaged = replace(open_photo(JPEGS["baseline"]), source=Path("damaged.jpg"))
    damaged = replace(damaged, sha256=hashlib.sha256(content).hexdigest())
    rows = [
        Entry(0, 0, photo, None, {"image_id": name, "identity": name, "time": f"2024-05-0{day}"})
        for day, (name, photo) in enumerate([("Ann", sound), ("Bo", damaged)], 1)
    ]
    identify(Catalogue(Path("cat")), rows, cascading, "t.csv")
    assert cli("identify", "--catalogue", "cat", "--workers", 1).code == 0
    assert cli("histories", "cat", "-o", "h.csv", "--occasion", "day", "--skip-bad").code == 0
    assert "Ann" in Path("h.csv").read_text()
