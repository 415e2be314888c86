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
from PIL import ExifTags, Image, TiffImagePlugin, TiffTags

from resight import InputError, read_annotations
from resight.catalogue.adding import store_rows
from resight.catalogue.records import Entry
from resight.catalogue.store import CatalogueStore
from resight.data.annotation import Annotation
from resight.data.jpeg import END_OF_IMAGE
from resight.data.photos import Photo, open_photo, read_pixels
from resight.runtime.cache import digest

COLOURS = np.dstack([texture(seed, (120, 160)) for seed in range(3)])


def jpeg(mode="RGB", pixels=COLOURS, format="JPEG", **options):
    """The bytes of a JPEG. `options` are Pillow's."""
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, format, quality=90, **options)
    return file.getvalue()


JPEGS = {
    "baseline": jpeg(),
    "grey": jpeg("L"),
    "cmyk": jpeg("CMYK"),
    "progressive": jpeg(progressive=True),
    "restarts": jpeg(restart_marker_rows=1),
    "optimised": jpeg(optimize=True, subsampling=0),
}


def overwritten(content, fraction, patch):
    """The content with `patch` written over it, at this fraction of its length."""
    start = int(fraction * len(content))
    return content[:start] + patch + content[start + len(patch) :]


def with_harmless_flaws(content):
    """An unknown JFIF version, stray bytes between two headers, and a scan header of zeros, as Samsung writes."""
    content = content.replace(b"JFIF\0\1", b"JFIF\0\2")
    content = content.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1)
    return re.sub(rb"(\xff\xda\0\x0c.{7})\0\x3f\0", rb"\1\0\0\0", content, flags=re.DOTALL)


# Damaged JPEGs


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("fraction", [0.2, 0.5, 0.9])
def test_a_jpeg_that_ends_within_its_data_is_damaged(kind, fraction):
    whole = JPEGS[kind]
    cut = whole[: int(fraction * len(whole))]
    for content in (
        overwritten(whole, fraction, END_OF_IMAGE),
        cut + END_OF_IMAGE,
        with_harmless_flaws(cut + END_OF_IMAGE),
    ):
        with pytest.raises(InputError, match="is damaged"):
            open_photo(content)


BASELINE = JPEGS["baseline"]
RESTARTS = JPEGS["restarts"]
MIDDLE = len(BASELINE) // 2
RESTART_MARKER = b"\xff\xd3"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(BASELINE[:MIDDLE] + BASELINE[MIDDLE + 2000 :], id="bytes dropped"),
        pytest.param(BASELINE[:MIDDLE] + bytes(30_000) + END_OF_IMAGE, id="zeros to the end"),
        pytest.param(overwritten(BASELINE, 0.5, bytes(2048)), id="lost sectors"),
        pytest.param(overwritten(BASELINE, 0.5, RESTART_MARKER), id="stray restart"),
        pytest.param(RESTARTS[: RESTARTS.rindex(RESTART_MARKER)] + END_OF_IMAGE, id="cut at a restart"),
    ],
)
def test_other_losses_within_a_jpeg_are_damage(content):
    with pytest.raises(InputError, match="is damaged"):
        open_photo(content)


#: Its lower half has the grey with which libjpeg fills the blocks that it has no data for.
HALF_GREY = np.vstack([COLOURS, np.full_like(COLOURS, 128)])


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True}])
def test_a_sound_jpeg_is_accepted_though_it_looks_damaged(options):
    whole = jpeg(pixels=HALF_GREY, **options)
    thumbnail = jpeg(pixels=COLOURS[:16, :16])
    thumbnail_segment = b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2) + thumbnail
    for content in (
        whole + bytes(4096),
        whole + b"a video" + END_OF_IMAGE + JPEGS["grey"][:2000],
        whole[:-2] + b"padding by the camera" + END_OF_IMAGE,
        whole[:-2] + bytes(4096) + END_OF_IMAGE,
        with_harmless_flaws(whole),
        whole[:2] + thumbnail_segment + whole[2:],
    ):
        assert open_photo(content).picture == open_photo(whole).picture


def test_a_jpeg_that_holds_a_second_picture_gives_the_first():
    content = jpeg("RGB", HALF_GREY, "MPO", save_all=True, append_images=[Image.new("RGB", (9, 9))])
    assert open_photo(content).width == 160


@given(st.sampled_from(sorted(JPEGS)), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_any_change_to_a_jpeg_gives_a_photo_or_an_input_error(kind, fraction, patch):
    try:
        photo = open_photo(overwritten(JPEGS[kind], fraction, b"\xff" + patch), max_pixels=1e6)
    except InputError:
        return
    assert read_pixels(photo).shape == (photo.height, photo.width, 3)


@needs_shared
def test_a_camera_traps_jpeg_is_sound_until_it_is_damaged():
    whole = next((SHARED / "formats/tables/camtrap_dp/media").glob("*.JPG")).read_bytes()
    assert open_photo(whole).width == 2048
    with pytest.raises(InputError, match="is damaged"):
        open_photo(overwritten(whole, 0.5, END_OF_IMAGE))


# RAW files and previews

# Values of a TIFF page's NewSubfileType.
FULL_IMAGE = 0
PREVIEW = 1
ONE_OF_SEVERAL = 2


def save_tiff(path, *pages):
    """Save a TIFF. Each page is given as its pixels and its NewSubfileType."""
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as file:
        for pixels, kind in pages:
            Image.fromarray(pixels).save(file, "TIFF", tiffinfo={ExifTags.Base.NewSubfileType: kind})
            file.newFrame()
    return Path(path)


@pytest.mark.parametrize("name", ["a.NEF", "a.dng", "a.tif"])
def test_a_raw_file_is_refused_with_advice(name):
    path = save_tiff(name, (COLOURS, PREVIEW))
    Path("t.csv").write_text(f"path\n{name}")
    for data in (name, "t.csv", "."):
        with pytest.raises(InputError, match=r"RAW.*export it as JPEG"):
            read_annotations(data)
    canon_cr3 = b"\0\0\0\x18ftypcrx " + bytes(99)
    for upload in (path.read_bytes(), canon_cr3):
        with pytest.raises(InputError, match="RAW"):
            open_photo(upload)


def test_raw_files_beside_jpegs_are_counted(caplog):
    save_tiff("a.NEF", (COLOURS, PREVIEW))
    save("a.jpg", COLOURS)
    assert list(read_annotations(".")["image_id"]) == ["a.jpg"]
    assert "1 of those files are a camera's RAW files" in caplog.text


THUMBNAIL = COLOURS[::8, ::8]


@pytest.mark.parametrize(
    "pages",
    [
        [(COLOURS, FULL_IMAGE), (THUMBNAIL, PREVIEW)],
        [(THUMBNAIL, PREVIEW), (COLOURS, FULL_IMAGE)],
        [(COLOURS, ONE_OF_SEVERAL), (THUMBNAIL, ONE_OF_SEVERAL)],
    ],
)
def test_a_tiff_with_a_thumbnail_gives_its_full_picture_and_is_known_by_its_first_page(pages):
    first_page, _ = pages[0]

    photo = open_photo(save_tiff("p.tif", *pages))

    assert (photo.width, photo.height) == (160, 120)
    np.testing.assert_array_equal(read_pixels(photo), COLOURS)
    assert photo.picture == hashlib.sha256(first_page.tobytes()).hexdigest()


# 16-bit colour


def save_sixteen_bits(path, samples):
    """Save RGB or RGBA samples with 16 bits each, which Pillow cannot."""
    blue_green_red = samples[..., 2::-1]
    alpha = samples[..., 3:]
    cv2.imwrite(path, np.dstack([blue_green_red, alpha]).astype(np.uint16))
    return Path(path)


def twelve_bit_png(exif):
    """The bytes of `COLOURS` in 12 of 16 bits, with an EXIF chunk after the header."""
    png = save_sixteen_bits("p.png", COLOURS * 16.0).read_bytes()
    data = exif.tobytes().removeprefix(b"Exif\0\0")
    chunk = len(data).to_bytes(4) + b"eXIf" + data + zlib.crc32(b"eXIf" + data).to_bytes(4)
    header_end = 33
    return png[:header_end] + chunk + png[header_end:]


def twelve_bit_tiff(orientation):
    """The bytes of `COLOURS` in 12 of 16 bits: a header, the samples, and then the directory of tags."""
    samples = (COLOURS.astype("<u2") * 16).tobytes()
    header_length = 8
    tags = {
        ExifTags.Base.ImageWidth: 160,
        ExifTags.Base.ImageLength: 120,
        ExifTags.Base.BitsPerSample: 16,
        ExifTags.Base.Compression: 1,  # none
        ExifTags.Base.PhotometricInterpretation: 2,  # RGB
        ExifTags.Base.StripOffsets: header_length,
        ExifTags.Base.Orientation: orientation,
        ExifTags.Base.SamplesPerPixel: 3,
        ExifTags.Base.RowsPerStrip: 120,
        ExifTags.Base.StripByteCounts: len(samples),
    }
    header = b"II*\0" + struct.pack("<I", header_length + len(samples))
    entries = b"".join(struct.pack("<HHII", tag, TiffTags.LONG, 1, value) for tag, value in tags.items())
    return header + samples + struct.pack("<H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bits", [8, 12, 14, 16])
def test_sixteen_bit_colour_is_scaled_as_grey_is(suffix, bits):
    samples = COLOURS.astype(np.uint16) << (bits - 8)
    photo = open_photo(save_sixteen_bits(f"p.{suffix}", samples))
    np.testing.assert_array_equal(read_pixels(photo), COLOURS)
    high_bytes = (samples >> 8).astype(np.uint8)
    assert photo.picture == hashlib.sha256(high_bytes.tobytes()).hexdigest()


def test_twelve_bit_colour_keeps_its_transparency():
    alpha = np.zeros((120, 160))
    alpha[:, :80] = 65535
    pixels = read_pixels(open_photo(save_sixteen_bits("p.png", np.dstack([COLOURS * 16.0, alpha]))))
    np.testing.assert_array_equal(pixels[:, :80], COLOURS[:, :80])
    assert (pixels[:, 80:] == 128).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_twelve_bit_colour_comes_out_upright(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright = read_pixels(open_photo(save(Path("plain.png"), COLOURS, exif=exif)))

    for content in (twelve_bit_png(exif), twelve_bit_tiff(orientation)):
        np.testing.assert_array_equal(read_pixels(open_photo(content)), upright)


def from_older_catalogue(photo):
    """The photo as it comes from an older catalogue, which does not say whether it is redecoded."""
    facts = json.loads(photo.to_json())
    del facts["redecoded"]
    return Photo.from_json(json.dumps(facts), photo.source)


def test_only_rescaled_photos_get_another_cache_key_and_pairs_keep_their_order():
    files = {
        save(Path("p.jpg"), COLOURS): False,
        save_sixteen_bits("full.png", COLOURS * 257.0): False,
        save(Path("grey.png"), texture(0).astype(np.uint16) * 16): False,
        save_sixteen_bits("dim.png", COLOURS * 16.0): True,
    }
    for path, is_rescaled in files.items():
        photo = open_photo(path)
        plain_key = digest(photo.sha256, [0.0, 0.0, float(photo.width), float(photo.height), 0.0], None)
        key = Annotation(photo).key
        assert (key != plain_key) == is_rescaled
        assert key[:16] == plain_key[:16]
        assert Annotation(from_older_catalogue(photo)).key == key


@pytest.mark.slow
def test_a_catalogue_that_holds_a_damaged_photo_goes_on(cli, cascading):
    sound = open_photo(save(Path("sound.png"), texture(1)))
    content = overwritten(BASELINE, 0.5, END_OF_IMAGE)
    Path("damaged.jpg").write_bytes(content)
    damaged = replace(open_photo(JPEGS["baseline"]), source=Path("damaged.jpg"))
    damaged = replace(damaged, sha256=hashlib.sha256(content).hexdigest())
    rows = [
        Entry(0, 0, photo, None, {"image_id": name, "identity": name, "time": f"2024-05-0{day}"})
        for day, (name, photo) in enumerate([("Ann", sound), ("Bo", damaged)], 1)
    ]
    catalogue = CatalogueStore(Path("cat"))
    catalogue.create(cascading)
    store_rows(catalogue, rows, cascading, "t.csv")
    assert cli("identify", "--catalogue", "cat", "--workers", 1).code == 0
    assert cli("histories", "cat", "-o", "h.csv", "--occasion", "day", "--skip-bad").code == 0
    assert "Ann" in Path("h.csv").read_text()
