"""Drawing one animal: a jointed puppet whose coat depends only on the individual and the side."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

Picture = NDArray[Any]  # (HEIGHT, WIDTH, 4) RGBA bytes, or one float32 channel
Stroke = Sequence[tuple[int, int, int]]  # x, y and radius at each joint of a limb

WIDTH, HEIGHT = 560, 400
SPECIES = ("striped", "spotted")

# Each part: how far it swings about its first joint (radians), its brightness, and its strokes. Far parts first.
_FORELEG = [(215, 190, 27), (216, 250, 15), (213, 298, 9), (215, 345, 6), (211, 360, 9)]
_HINDLEG = [(385, 180, 42), (388, 240, 23), (412, 288, 10), (408, 345, 6), (404, 360, 9)]
_FOREPAW = [(215, 190, 28), (222, 250, 17), (214, 318, 11), (212, 336, 11), (200, 341, 9)]
_HINDPAW = [(385, 180, 40), (376, 243, 24), (414, 292, 11), (408, 336, 10), (396, 341, 9)]
_PUPPETS: dict[str, list[tuple[float, float, list[Stroke]]]] = {
    "striped": [
        (0.3, 0.7, [_FORELEG]),
        (0.25, 0.7, [_HINDLEG]),
        (0.3, 0.8, [[(420, 140, 7), (447, 170, 5), (455, 225, 6), (456, 255, 10), (455, 280, 3)]]),
        (0.2, 1, [_FORELEG]),
        (0.15, 1, [_HINDLEG]),
        (
            0.5,
            1,
            [
                [(208, 168, 46), (160, 116, 33), (128, 88, 26), (100, 112, 20), (76, 138, 14)],
                [(134, 70, 8), (136, 50, 7), (135, 36, 2)],
            ],
        ),
        (0, 1, [[(225, 175, 56), (300, 186, 60), (378, 172, 56)]]),
    ],
    "spotted": [
        (0.4, 0.7, [_FOREPAW]),
        (0.3, 0.7, [_HINDPAW]),
        (0.4, 1, [[(410, 152, 12), (452, 190, 9), (476, 250, 8), (505, 270, 8), (526, 250, 7)]]),
        (0.3, 1, [_FOREPAW]),
        (0.2, 1, [_HINDPAW]),
        (0.25, 1, [[(208, 178, 44), (158, 160, 30), (122, 148, 32), (94, 162, 17)], [(136, 122, 10), (141, 108, 7)]]),
        (0, 1, [[(225, 183, 54), (295, 190, 53), (378, 178, 47)]]),
    ],
}
_FACES = {"striped": ((114, 88), (74, 140), 15), "spotted": ((106, 141), (80, 157), 6)}  # eye, nose, its radius
_COLOURS = {"striped": ((0.93, 0.9, 0.83), (0.12, 0.1, 0.1)), "spotted": ((0.86, 0.66, 0.36), (0.15, 0.1, 0.07))}


def smooth_noise(rng: Generator, cell: float) -> Picture:
    """A (HEIGHT, WIDTH) field of about unit spread that varies over `cell` pixels."""
    coarse = rng.standard_normal((int(HEIGHT / cell) + 2, int(WIDTH / cell) + 2), np.float32)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def grid() -> Picture:
    """The x and y of every pixel."""
    return np.indices((HEIGHT, WIDTH), np.float32)[::-1]


def over(below: Picture, sprite: Picture) -> Picture:
    return np.array(Image.alpha_composite(Image.fromarray(below), Image.fromarray(sprite)))


def shade(picture: Picture, light: Picture) -> Picture:
    """The picture's colours times `light`."""
    return cv2.multiply(picture, cv2.merge([light, light, light, np.ones_like(light)]), dtype=cv2.CV_8U)


def warp(picture: Picture, matrix: Any) -> Picture:
    return cv2.warpAffine(picture, np.array(matrix, float), (WIDTH, HEIGHT))


@lru_cache(maxsize=8)
def coat(species: str, seed: tuple[int, ...]) -> Picture:
    """One flank's markings. Part of the pattern is common to the species, so strangers match a little too."""
    own, common = np.random.default_rng(seed), np.random.default_rng(0)
    x, y = grid()
    if species == "striped":
        # Stripes stand upright on the flank, and fan out into rings on the haunch and legs.
        phase = np.where(x < 330, x, 330 + 120 * np.arctan2(x - 330, np.maximum(270 - y, 1))) / 3.6
        legs = np.clip((y - 225) / 35, 0, 1)
        bends = 1.2 * smooth_noise(common, 30) + 1.3 * smooth_noise(own, 45) + 0.6 * smooth_noise(own, 17)
        field = (1 - legs) * np.sin(phase + bends) + legs * np.sin(y / 2.2 + bends) + 0.2 * smooth_noise(own, 12)
    else:
        speckle = 0.75 * common.standard_normal(x.shape, np.float32) + 0.65 * own.standard_normal(x.shape, np.float32)
        band = cv2.GaussianBlur(speckle, (0, 0), 3.2) - cv2.GaussianBlur(speckle, (0, 0), 4.5)
        field = band / band.std() - 0.6
    dark = np.clip(128 + 500 * field, 0, 255).astype(int)
    ground, marking = 255 * np.array(_COLOURS[species]) * own.uniform(0.92, 1.05, (2, 1))
    colour = np.linspace(ground, marking, 256).astype(np.uint8)[dark]
    eye, nose, radius = _FACES[species]
    for centre, size, paint in ((eye, 7, ground), (eye, 4, marking / 3), (nose, radius, marking)):
        cv2.circle(colour, centre, size, paint.tolist(), -1)
    colour[352:] = marking  # hooves
    return np.asarray(colour)


def draw_animal(species: str, seed: tuple[int, ...], rng: Generator) -> Picture:
    """A sprite of the animal facing left, in a random pose."""
    skin, sprite = coat(species, seed), np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    for (swing, brightness, strokes), shape in zip(_PUPPETS[species], _shapes(species), strict=True):
        part = cv2.merge([cv2.convertScaleAbs(skin, alpha=brightness), shape])
        sprite = over(
            sprite, warp(part, cv2.getRotationMatrix2D(strokes[0][0][:2], np.degrees(rng.uniform(-swing, swing)), 1))
        )
    bulk = cv2.blur(sprite[..., 3].astype(np.float32) / 255, (27, 27))
    return shade(sprite, np.clip(0.55 + 0.45 * bulk + 6 * np.gradient(bulk, axis=0), 0.3, 1.1))


def bend(sprite: Picture, rng: Generator, amount: float) -> Picture:
    """The sprite with its body flexed, turned a little from the camera, and tilted."""
    x, y = grid()
    turn = rng.uniform(0, 0.45 * amount)
    across = (x - WIDTH / 2) * (1 + turn) + rng.normal(0, 0.08) * (y - HEIGHT / 2)
    depth = 1 + rng.choice([-1, 1]) * turn * across / (1.5 * WIDTH)
    x, y = WIDTH / 2 + across * depth, HEIGHT / 2 + (y - HEIGHT / 2) * depth + rng.normal(0, 0.07) * across
    flex = rng.uniform(3, 9) * amount
    x, y = ((axis + flex * smooth_noise(rng, 65)).astype(np.float32) for axis in (x, y))
    return cv2.remap(sprite, x, y, cv2.INTER_LINEAR)


@lru_cache
def _shapes(species: str) -> list[Picture]:
    shapes = []
    for _, _, strokes in _PUPPETS[species]:
        shape = np.zeros((HEIGHT, WIDTH), np.uint8)
        for stroke in strokes:
            for x, y, radius in np.linspace(stroke[:-1], stroke[1:], 40).reshape(-1, 3).round().astype(int).tolist():
                cv2.circle(shape, (x, y), radius, 255, -1, cv2.LINE_AA)
        shapes.append(cv2.GaussianBlur(shape, (0, 0), 0.8))
    return shapes
