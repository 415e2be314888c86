"""Taking one photo of the herd. `photograph` lists the steps, from the scenery to the JPEG.

Two random generators decide a photo. `place_rng` is the same for all the frames of an encounter, and so gives them
the same scenery and weather. `frame_rng` differs for each frame, and gives the pose, the bushes in front, the blur
and the noise. All lengths are in pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from resight.data.herd.animal import bend, draw_animal
from resight.data.herd.canvas import HEIGHT, WIDTH, Picture, overlay, pixel_coordinates, shade, smooth_noise, warp
from resight.runtime.arrays import Arrays, Floats

#: How much bending, cover and blur a portrait has, where a photo from the field has 1. Portraits are the examples
#: that a new user verifies first, so they are easy.
PORTRAIT_DIFFICULTY = 0.2
#: Enough bushes in front of an animal to hide it beyond recognition.
THICKET_BUSHES = 12
#: Enough blur to do the same, as the sigma of a Gaussian.
HIDING_BLUR = 8.0
#: Low enough to leave some artefacts, as a camera does, and high enough to keep the markings.
JPEG_QUALITY = 85

LUSH_GRASS = np.array([97, 128, 64])
DRY_GRASS = np.array([184, 158, 102])
SKY = (173, 204, 237, 255)
TWIG = (75, 58, 42, 255)
GRASS_BLADES = 500
TWIGS_PER_BUSH = 7


@dataclass(frozen=True)
class Shot:
    """Everything that decides one photo. Its `repr` is the photo's key in the cache."""

    seed: int  # of the herd
    species: str
    animal: int
    side: str  # the flank that is shown: "left" or "right"
    encounter: int  # counted from 0 for each animal
    frame: int  # counted from 0 within the encounter
    companion: int | None = None  # another animal, which stands behind and partly in the box
    hidden: bool = False  # by leaves or by blur, beyond recognition
    portrait: bool = False  # sharp, in the open, and cropped to the animal

    @property
    def difficulty(self) -> float:
        """The factor on the photo's bending, cover and blur."""
        return PORTRAIT_DIFFICULTY if self.portrait else 1.0


def photograph(shot: Shot) -> Arrays:
    """Return the photo's file as `jpeg`, and the animal's `box` as x, y, width and height in the uncropped photo."""
    encounter_seed = [shot.seed, shot.animal, shot.encounter]
    place_rng = np.random.default_rng([*encounter_seed, 0])
    frame_rng = np.random.default_rng([*encounter_seed, shot.frame + 1])

    picture = draw_scenery(place_rng)
    picture, subject = _add_animals(picture, shot, frame_rng)
    in_thicket = shot.hidden and frame_rng.random() < 0.5  # the other hidden animals are blurred
    _plant_cover(picture, frame_rng, shot.difficulty, in_thicket)
    picture = _cast_shadows(picture, place_rng, frame_rng)
    picture = _blur(picture, frame_rng, shot.difficulty, beyond_recognition=shot.hidden and not in_thicket)
    photo = _expose(picture, place_rng, frame_rng)

    x, y, width, height = _loose_box(subject, frame_rng)
    if shot.portrait:
        photo = photo[y : y + height, x : x + width]
    _, jpeg = cv2.imencode(".jpg", cv2.convertScaleAbs(photo), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return {"jpeg": np.asarray(jpeg), "box": np.array([x, y, width, height])}


def draw_scenery(rng: Generator) -> Picture:
    """Return patchy grassland under a strip of sky, with a few bushes near the horizon."""
    horizon = rng.uniform(20, 110)
    dryness = rng.random()
    grass = LUSH_GRASS * (1 - dryness) + DRY_GRASS * dryness
    picture = np.tile(np.array([*grass, 255], np.uint8), (HEIGHT, WIDTH, 1))
    picture = shade(picture, 1 + 0.08 * smooth_noise(rng, 40) + 0.05 * smooth_noise(rng, 4))

    _, y = pixel_coordinates()
    hills = 6 * smooth_noise(rng, 120)
    picture[y + hills < horizon] = SKY

    _plant_grass(picture, rng, grass, top=horizon + 25)
    for _ in range(rng.integers(1, 5)):
        bush_x = rng.uniform(0, WIDTH)
        bush_y = horizon + rng.uniform(-10, 70)
        _plant_bush(picture, rng, bush_x, bush_y, radius=rng.uniform(25, 60))
    return picture


def _add_animals(scenery: Picture, shot: Shot, rng: Generator) -> tuple[Picture, Picture]:
    """The scenery with the subject and any companion in it, and the subject's own sprite."""
    zoom = rng.uniform(0.85, 1.05)
    subject = pose_animal(shot, shot.animal, rng, zoom)
    if shot.companion is not None:
        sideways = rng.choice([-1, 1]) * rng.uniform(70, 130)
        # The companion stands farther away, so it is smaller and higher in the photo.
        companion = pose_animal(shot, shot.companion, rng, 0.9 * zoom, shift_x=sideways, shift_y=-85)
        scenery = overlay(scenery, companion)
    return overlay(scenery, subject), subject


def pose_animal(
    shot: Shot, animal: int, rng: Generator, zoom: float, shift_x: float = 0, shift_y: float = 0
) -> Picture:
    """Return a sprite of the animal that shows the shot's side, zoomed about the photo's centre and then shifted."""
    shows_left = shot.side == "left"
    coat_seed = (shot.seed, animal, shows_left)  # an animal's two flanks have different markings
    sprite = draw_animal(shot.species, coat_seed, rng)
    sprite = bend(sprite, rng, shot.difficulty)
    zoom_x = zoom if shows_left else -zoom  # a negative zoom mirrors the puppet
    placement = [
        [zoom_x, 0, shift_x + (1 - zoom_x) * WIDTH / 2],
        [0, zoom, shift_y + (1 - zoom) * HEIGHT / 2],
    ]
    return warp(sprite, placement)


def _plant_cover(picture: Picture, rng: Generator, difficulty: float, in_thicket: bool) -> None:
    """Draw bushes in front of the animal: now and then one by its legs or, in a thicket, many over its flank."""
    if in_thicket:
        bushes = THICKET_BUSHES
        y_range = (140, 220)
    else:
        bushes = rng.poisson(0.9 * difficulty)
        y_range = (170, 330)
    for _ in range(bushes):
        x = rng.uniform(150, 420)
        y = rng.uniform(*y_range)
        _plant_bush(picture, rng, x, y, radius=45)


def _cast_shadows(picture: Picture, place_rng: Generator, frame_rng: Generator) -> Picture:
    """The picture under the dappled shade of trees, which is as deep in every frame but moves between them."""
    _, y = pixel_coordinates()
    below_sky = np.clip(y / 40 - 3, 0, 1)
    dapples = np.clip(smooth_noise(frame_rng, 24) * 1.5, 0, 1) * below_sky
    depth = place_rng.uniform(0, 0.45)
    return shade(picture, 1 - depth * dapples)


def _blur(picture: Picture, rng: Generator, difficulty: float, beyond_recognition: bool) -> Picture:
    """The picture out of focus."""
    sigma = HIDING_BLUR if beyond_recognition else 0.5 + rng.uniform(0, 1.8) * difficulty
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def _expose(picture: Picture, place_rng: Generator, frame_rng: Generator) -> Floats:
    """What the sensor records, given the day's light and haze and its own noise.

    The result has shape (HEIGHT, WIDTH, 3). It is BGR, as OpenCV's encoder needs, and not yet clipped to bytes.
    """
    brightness = place_rng.uniform(0.7, 1.15)
    colour_cast = place_rng.uniform(0.97, 1.03, 3)
    haze = place_rng.uniform(0, 0.3)
    gain = ((1 - haze) * (brightness * colour_cast)).astype(np.float32)
    noise = 3 * frame_rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
    bgr = picture[..., 2::-1]
    return bgr * gain + 150 * haze + noise


def _loose_box(sprite: Picture, rng: Generator) -> tuple[int, int, int, int]:
    """The x, y, width and height of a box around the sprite, with uneven margins as a person would leave."""
    is_opaque = sprite[..., 3] > 127
    x, y, width, height = cv2.boundingRect(is_opaque.astype(np.uint8))
    left_margin, top_margin, right_margin, bottom_margin = rng.integers(5, 30, 4)
    left = max(x - left_margin, 0)
    top = max(y - top_margin, 0)
    right = min(x + width + right_margin, WIDTH)
    bottom = min(y + height + bottom_margin, HEIGHT)
    return left, top, right - left, bottom - top


def _plant_grass(picture: Picture, rng: Generator, colour: Floats, top: float) -> None:
    """Draw blades of grass that are rooted below the y `top`. Those lower in the photo are nearer, and so taller."""
    blades = rng.uniform([0, top, -6, 0.55], [WIDTH, HEIGHT + 10, 6, 1.3], (GRASS_BLADES, 4))
    for x, y, lean, tone in blades.tolist():
        root = (int(x), int(y))
        tip = (int(x + lean), int(0.95 * y))
        cv2.line(picture, root, tip, [*(colour * tone).tolist(), 255], 1, cv2.LINE_AA)


def _plant_bush(picture: Picture, rng: Generator, x: float, y: float, radius: float) -> None:
    """Draw a cloud of leaves around x and y, on a few twigs."""
    leaf_count = int(radius**2 / 12)
    leaves = rng.normal([x, y], [radius / 1.8, radius / 2.4], (leaf_count, 2)).astype(int).tolist()
    root = (int(x), int(y + 2 * radius))
    for leaf in leaves[:TWIGS_PER_BUSH]:
        cv2.line(picture, root, leaf, TWIG, 2, cv2.LINE_AA)
    angles_and_tones = rng.uniform([0, 0.55], [180, 1.5], (leaf_count, 2)).tolist()
    for leaf, (angle, tone) in zip(leaves, angles_and_tones, strict=True):
        green = (70 * tone, 105 * tone, 48 * tone, 255)
        cv2.ellipse(picture, leaf, (7, 3), angle, 0, 360, green, cv2.FILLED)
