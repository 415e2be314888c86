"""Photos that a caller holds in memory, as arrays or as PIL images.

Each becomes the bytes of a PNG, and is then read like any upload. So orientation, transparency and bit depth follow
the rules for files, and a picture has the `Annotation.key` of the PNG that Pillow would save of it.
"""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from resight.data.depth import to_eight_bits
from resight.data.photo_cache import open_file
from resight.data.photos import FORMATS, MAX_PIXELS, Photo, PhotoTooLarge, open_photo
from resight.runtime.errors import InputError

Picture: TypeAlias = NDArray[Any] | Image.Image

#: The modes that a PNG holds as they are.
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
#: Floats with no value above this are taken to run from 0 to 1, since out of 255 they would be black. If they do not
#: fit that range, they were probably standardised for a network, and are refused.
MAX_UNIT_VALUE = 8
#: Resampling overshoots black and white. Floats may do so by this share of their range, and are then clipped.
MAX_OVERSHOOT = 0.25

_SHAPES = "give (height, width) for grey, (height, width, 3) for RGB or (height, width, 4) for RGBA"


def is_picture(value: object) -> TypeGuard[Picture]:
    """Whether a value is an array or a PIL image."""
    return isinstance(value, np.ndarray | Image.Image)


def picture_label(picture: Picture) -> str:
    """Return what a message calls the picture, where it would quote a file's path."""
    if isinstance(picture, np.ndarray):
        return f"{picture.dtype} array of shape {picture.shape}"
    return f"{picture.mode} image of {picture.width} x {picture.height} pixels"


def open_picture(picture: Picture) -> Photo:
    """Return the photo of an array or a PIL image. An image that is just as its file has it stands for that file.

    Raises `InputError` with the rest of a sentence about the picture, such as "is empty".
    """
    if isinstance(picture, np.ndarray):
        return open_photo(_array_as_png(picture))
    _check_size(*picture.size)
    try:
        picture.load()
    except (OSError, ValueError, SyntaxError, AssertionError) as error:  # Pillow asserts that the file is open
        raise InputError("cannot be loaded, since its file is damaged or was closed") from error
    file = _unchanged_file(picture)
    return open_file(file) if file else open_photo(_image_as_png(picture))


def _unchanged_file(image: Image.Image) -> Path | None:
    """The file that an image was opened from, if that still gives the same pixels and EXIF."""
    filename = getattr(image, "filename", None)
    if not filename:
        return None
    with suppress(OSError, ValueError, TypeError), Image.open(filename, formats=FORMATS) as stored:
        stored.load()
        if _content(stored) == _content(image):
            return Path(filename)
    return None


def _content(image: Image.Image) -> tuple[object, ...]:
    """All of an image that can reach a verdict."""
    colours = image.getpalette(), image.info.get("transparency")
    return image.mode, image.size, colours, repr(sorted(image.getexif().items())), image.tobytes()


def _image_as_png(image: Image.Image) -> bytes:
    """A PNG with the image's pixels, and with its EXIF, which may turn it and give its time and place."""
    exif = image.getexif()
    png = io.BytesIO()
    _in_png_mode(image).save(png, "PNG", exif=exif.tobytes() if exif else None)
    return png.getvalue()


def _in_png_mode(image: Image.Image) -> Image.Image:
    """The image in one of the `PNG_MODES`, converted as `read_pixels` would convert a file of its mode."""
    if image.mode in PNG_MODES:
        return image
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(to_eight_bits(np.asarray(image)))
    if image.mode == "La":  # Pillow converts it to nothing else
        return image.convert("LA")
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _array_as_png(array: NDArray[Any]) -> bytes:
    samples = _as_samples(_in_picture_shape(array))
    if samples.dtype == np.uint8 or samples.ndim == 2:
        return _image_as_png(Image.fromarray(samples))
    import cv2  # Pillow has no mode for 16-bit colours

    blue_first = [2, 1, 0, 3][: samples.shape[2]]
    return cv2.imencode(".png", samples[..., blue_first])[1].tobytes()


def _in_picture_shape(array: NDArray[Any]) -> NDArray[Any]:
    """The array as (height, width), or as (height, width, channels) with 3 or 4 channels."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and array.shape[2:] not in ((3,), (4,)):
        if array.ndim == 3 and array.shape[0] in (1, 3, 4):
            raise InputError("seems to have its channels first; put them last with .transpose(1, 2, 0)")
        raise InputError(f"is not one picture; {_SHAPES}")
    _check_size(array.shape[1], array.shape[0])
    return array


def _as_samples(array: NDArray[Any]) -> NDArray[Any]:
    """The array's values in 8 bits or, if it has them, in 16."""
    if array.dtype.kind == "u" and array.dtype.itemsize <= 2:
        return np.asarray(array, np.uint8 if array.dtype.itemsize == 1 else np.uint16)  # in this machine's byte order
    if array.dtype.kind not in "biuf":
        raise InputError("does not hold pixel values; give uint8, uint16 or floats")
    values = np.asarray(array, np.float32)
    if not np.isfinite(values).all():
        raise InputError("has values that are NaN or infinite")
    low, high = values.min(), values.max()
    is_float = array.dtype.kind == "f"
    overshoot = MAX_OVERSHOOT if is_float else 0
    white = 1 if array.dtype == bool or (is_float and high <= MAX_UNIT_VALUE) else 255
    if low < -overshoot * white or high > (1 + overshoot) * white:
        raise InputError(f"has values from {low:g} to {high:g}; give them from 0 to 1, from 0 to 255, or as uint16")
    return np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8)


def _check_size(width: int, height: int) -> None:
    if not width or not height:
        raise InputError("is empty")
    if width * height > MAX_PIXELS:
        raise PhotoTooLarge(f"is over the limit of {MAX_PIXELS / 1e6:g} megapixels")
