"""Photographing an animal: scenery, a companion, cover, light and lens."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from resight.data.herd.animal import HEIGHT, WIDTH, Picture, bend, draw_animal, grid, over, shade, smooth_noise, warp
from resight.runtime.arrays import Arrays


@dataclass(frozen=True)
class Shot:
    """Everything that decides one photo."""

    seed: int
    species: str
    animal: int
    side: str
    encounter: int
    frame: int
    companion: int | None = None  # an animal that stands partly in the frame
    hidden: bool = False  # by leaves or by blur, beyond recognition
    portrait: bool = False  # sharp, in the open, and cropped to the animal


def photograph(shot: Shot) -> Arrays:
    """The photo as `jpeg` bytes, and the animal's `box`."""
    place, rng = (np.random.default_rng([shot.seed, shot.animal, shot.encounter, k]) for k in (0, shot.frame + 1))
    difficulty = 0.2 if shot.portrait else 1.0

    def posed(animal: int, zoom: float, x: float, y: float) -> Picture:
        sprite = bend(draw_animal(shot.species, (shot.seed, animal, shot.side == "left"), rng), rng, difficulty)
        facing = zoom if shot.side == "left" else -zoom
        return warp(sprite, [[facing, 0, x + (1 - facing) * WIDTH / 2], [0, zoom, y + (1 - zoom) * HEIGHT / 2]])

    picture, zoom = _scenery(place), rng.uniform(0.85, 1.05)
    subject = posed(shot.animal, zoom, 0, 0)
    if shot.companion is not None:
        picture = over(picture, posed(shot.companion, 0.9 * zoom, rng.choice([-1, 1]) * rng.uniform(70, 130), -85))
    picture = over(picture, subject)
    thicket = shot.hidden and rng.random() < 0.5
    for _ in range(12 if thicket else rng.poisson(0.9 * difficulty)):
        _plant_bush(
            picture, rng, rng.uniform(150, 420), rng.uniform(140, 220) if thicket else rng.uniform(170, 330), 45
        )

    dapple = np.clip(smooth_noise(rng, 24) * 1.5, 0, 1) * np.clip(grid()[1] / 40 - 3, 0, 1)
    picture = shade(picture, 1 - place.uniform(0, 0.45) * dapple)
    light, haze = place.uniform(0.7, 1.15) * place.uniform(0.97, 1.03, 3), place.uniform(0, 0.3)
    blur = 8.0 if shot.hidden and not thicket else 0.5 + rng.uniform(0, 1.8) * difficulty
    picture = cv2.GaussianBlur(picture, (0, 0), blur)[..., 2::-1] * ((1 - haze) * light).astype(np.float32)
    picture = picture + 150 * haze + 3 * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
    x, y, w, h = cv2.boundingRect((subject[..., 3] > 127).astype(np.uint8))
    left, top, right, bottom = rng.integers(5, 30, 4)
    x0, y0, x1, y1 = max(x - left, 0), max(y - top, 0), min(x + w + right, WIDTH), min(y + h + bottom, HEIGHT)
    picture = picture[y0:y1, x0:x1] if shot.portrait else picture
    jpeg = cv2.imencode(".jpg", cv2.convertScaleAbs(picture), [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return {"jpeg": np.asarray(jpeg), "box": np.array([x0, y0, x1 - x0, y1 - y0])}


def _scenery(rng: Generator) -> Picture:
    horizon, dryness = rng.uniform(20, 110), rng.random()
    grass = np.array([97, 128, 64]) * (1 - dryness) + np.array([184, 158, 102]) * dryness
    picture = np.tile(np.array([*grass, 255], np.uint8), (HEIGHT, WIDTH, 1))
    picture = shade(picture, 1 + 0.08 * smooth_noise(rng, 40) + 0.05 * smooth_noise(rng, 4))
    picture[grid()[1] + 6 * smooth_noise(rng, 120) < horizon] = 173, 204, 237, 255
    for x, y, lean, tone in rng.uniform([0, horizon + 25, -6, 0.55], [WIDTH, HEIGHT + 10, 6, 1.3], (500, 4)).tolist():
        cv2.line(
            picture, (int(x), int(y)), (int(x + lean), int(0.95 * y)), [*(grass * tone).tolist(), 255], 1, cv2.LINE_AA
        )
    for _ in range(rng.integers(1, 5)):
        _plant_bush(picture, rng, rng.uniform(0, WIDTH), horizon + rng.uniform(-10, 70), rng.uniform(25, 60))
    return picture


def _plant_bush(picture: Picture, rng: Generator, x: float, y: float, radius: float) -> None:
    leaves = rng.normal([x, y], [radius / 1.8, radius / 2.4], (int(radius**2 / 12), 2)).astype(int).tolist()
    for leaf in leaves[:7]:
        cv2.line(picture, (int(x), int(y + 2 * radius)), leaf, (75, 58, 42, 255), 2, cv2.LINE_AA)
    for leaf, (angle, tone) in zip(leaves, rng.uniform([0, 0.55], [180, 1.5], (len(leaves), 2)).tolist(), strict=True):
        cv2.ellipse(picture, leaf, (7, 3), angle, 0, 360, (70 * tone, 105 * tone, 48 * tone, 255), -1)
