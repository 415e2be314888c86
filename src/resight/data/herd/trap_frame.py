"""Taking one frame with a fixed camera: its steady scenery, the hour's light, any animal, and the printed banner.

The scenery depends only on the camera, so it is in the same pixels of every frame, as a real camera trap's is. The
light is the same within a visit, and the pose, the blur and the noise differ in every frame. Lengths are in pixels.
"""

import io
from dataclasses import dataclass
from datetime import datetime

import cv2
import numpy as np
from numpy.random import Generator
from PIL import ExifTags, Image

from resight.data.herd.canvas import HEIGHT, WIDTH, Picture, overlay, pixel_coordinates, shade, smooth_noise
from resight.data.herd.scene import JPEG_QUALITY, Shot, draw_scenery, pose_animal
from resight.runtime.arrays import Arrays, Pixels

#: Outside these hours a camera uses its infrared flash, and records no colour.
DAYLIGHT_HOURS = range(7, 18)
#: Enough rocks that the scenery has as many keypoints as the animal, which is what makes strangers match.
ROCKS = 26
BANNER_HEIGHT = 22
#: Set the random streams of this module apart from each other, and from those of the walking herd.
SCENERY_STREAM = 101
LIGHT_STREAM = 102
FRAME_STREAM = 103


@dataclass(frozen=True)
class Passage:
    """An animal in front of a camera, and where it stands in the frame."""

    shot: Shot  # the animal and the side that it shows
    zoom: float  # 1 would nearly fill the frame
    shift_x: float  # from the frame's centre
    shift_y: float


@dataclass(frozen=True)
class Frame:
    """Everything that decides one frame. Its `repr` is the frame's key in the cache."""

    seed: int  # of the study
    station: int
    camera: int  # 0, or 1 for the camera that faces it
    time: datetime
    passage: Passage | None  # None for an empty frame
    banner: bool

    @property
    def is_infrared(self) -> bool:
        """Whether the frame was taken in the dark."""
        return self.time.hour not in DAYLIGHT_HOURS


def take_frame(frame: Frame) -> Arrays:
    """Return the frame's file as `jpeg`, and the animal's tight `box` as x, y, width and height, or an empty array."""
    camera_seed = [frame.seed, frame.station, frame.camera]
    hour = frame.time.toordinal() * 24 + frame.time.hour
    light_rng = np.random.default_rng([*camera_seed, LIGHT_STREAM, hour])
    frame_rng = np.random.default_rng([*camera_seed, FRAME_STREAM, hour, frame.time.minute, frame.time.second])

    picture = _draw_rocky_scenery(np.random.default_rng([*camera_seed, SCENERY_STREAM]))
    box: tuple[int, ...] = ()
    if passage := frame.passage:
        animal = passage.shot.animal
        sprite = pose_animal(passage.shot, animal, frame_rng, passage.zoom, passage.shift_x, passage.shift_y)
        picture = overlay(picture, sprite)
        box = tuple(cv2.boundingRect((sprite[..., 3] > 127).astype(np.uint8)))

    picture = _light_by_flash(picture, light_rng) if frame.is_infrared else _light_by_day(picture, light_rng)
    pixels = _record(picture, frame_rng)
    if frame.banner:
        _print_banner(pixels, frame, light_rng)
    return {"jpeg": _encode(pixels, frame.time), "box": np.array(box, int)}


def _draw_rocky_scenery(rng: Generator) -> Picture:
    """Grassland strewn with mottled rocks, the nearest of which are lowest in the frame."""
    picture = draw_scenery(rng)
    mottling = 1 + 0.2 * smooth_noise(rng, 5) + 0.18 * smooth_noise(rng, 11)
    rocks = np.zeros_like(picture)
    for y in np.sort(rng.uniform(70, HEIGHT, ROCKS)):
        corners = rng.normal([rng.uniform(0, WIDTH), y], [30, 17], (9, 2)).astype(np.int32)
        outline = cv2.convexHull(corners)
        grey = rng.uniform(95, 175)
        cv2.fillConvexPoly(rocks, outline, (grey, 0.96 * grey, 0.9 * grey, 255))
        cv2.polylines(rocks, [outline], True, (45, 42, 38, 255), 2)
    return overlay(picture, shade(rocks, mottling))


def _light_by_day(picture: Picture, rng: Generator) -> Picture:
    """The picture under the hour's sun, and the shade of its clouds and trees."""
    shadows = np.clip(1.5 * smooth_noise(rng, 60), 0, 1)
    return shade(picture, rng.uniform(0.75, 1.15) * (1 - rng.uniform(0, 0.35) * shadows))


def _light_by_flash(picture: Picture, rng: Generator) -> Picture:
    """The picture in grey, lit by a flash that fades towards the corners."""
    x, y = pixel_coordinates()
    off_centre = ((x - WIDTH / 2) / WIDTH) ** 2 + ((y - 0.6 * HEIGHT) / HEIGHT) ** 2
    grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGBA2GRAY), cv2.COLOR_GRAY2RGBA)
    return shade(grey, rng.uniform(0.9, 1.2) * np.exp(-2.5 * off_centre))


def _record(picture: Picture, rng: Generator) -> Pixels:
    """What the lens and the sensor make of the picture, as RGB of shape (HEIGHT, WIDTH, 3)."""
    blurred = cv2.GaussianBlur(picture[..., :3], (0, 0), rng.uniform(0.4, 0.9))
    noise = 3 * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
    return np.clip(blurred + noise, 0, 255).astype(np.uint8)


def _print_banner(pixels: Pixels, frame: Frame, rng: Generator) -> None:
    """Print the maker's name, the temperature and the time along the bottom, in the same layout on every camera."""
    pixels[-BANNER_HEIGHT:] = 0
    text = f"TRAILWATCH HD500   {rng.integers(5, 30):02d}C   M 1/3   {frame.time:%Y-%m-%d  %H:%M:%S}"
    cv2.putText(pixels, text, (8, HEIGHT - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)


def _encode(pixels: Pixels, time: datetime) -> Pixels:
    """The bytes of a JPEG file, with the time in its EXIF."""
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{time:%Y:%m:%d %H:%M:%S}"
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=JPEG_QUALITY, exif=exif)
    return np.frombuffer(file.getvalue(), np.uint8)
