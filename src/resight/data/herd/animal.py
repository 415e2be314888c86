"""Drawing one animal of the herd: a jointed puppet whose coat depends only on the individual and the side.

The coat is painted once over the whole canvas. Each body part is cut out of it and swung about its first joint, so
the markings move with the limbs as real ones do. All lengths are in pixels, and the puppet faces left. The numbers
only shape the drawing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from resight.data.herd.canvas import (
    HEIGHT,
    WIDTH,
    Field,
    Picture,
    overlay,
    pixel_coordinates,
    shade,
    smooth_noise,
    warp,
)
from resight.runtime.arrays import Pixels

Stroke = Sequence[tuple[int, int, int]]  # a brush stroke through joints: the x, y and radius at each
Colour = tuple[float, float, float]  # red, green and blue, from 0 to 1

#: The brightness of the legs on the far side, which are in the body's shadow.
FAR_SIDE = 0.7
#: Everything below this y is hoof.
HOOF_LINE = 352
#: How many discs paint a stroke from one joint to the next. Fewer would give it a beaded outline.
DISCS_PER_BONE = 40


@dataclass(frozen=True)
class _Part:
    """A rigid part of the puppet."""

    strokes: Sequence[Stroke]
    swing: float  # the most that it turns about its first joint, either way, in radians
    brightness: float = 1

    @property
    def pivot(self) -> tuple[int, int]:
        x, y, _ = self.strokes[0][0]
        return x, y


@dataclass(frozen=True)
class _Species:
    """How to draw the animals of one species."""

    parts: Sequence[_Part]  # from the farthest to the nearest
    pattern: Callable[[Generator, Generator], Field]  # positive where the coat is marked
    ground_colour: Colour
    marking_colour: Colour
    eye: tuple[int, int]
    nose: tuple[int, int]
    nose_radius: int


def _stripes(individual: Generator, common: Generator) -> Field:
    """A sine wave whose phase is bent by noise. The `common` part of the noise is the same for the whole species."""
    x, y = pixel_coordinates()
    # The stripes stand upright on the flank, fan out over the haunch, and become rings on the legs.
    haunch = 330 + 120 * np.arctan2(x - 330, np.maximum(270 - y, 1))
    phase = np.where(x < 330, x, haunch) / 3.6
    on_legs = np.clip((y - 225) / 35, 0, 1)
    bends = 1.2 * smooth_noise(common, 30) + 1.3 * smooth_noise(individual, 45) + 0.6 * smooth_noise(individual, 17)
    ragged_edges = 0.2 * smooth_noise(individual, 12)
    return (1 - on_legs) * np.sin(phase + bends) + on_legs * np.sin(y / 2.2 + bends) + ragged_edges


def _spots(individual: Generator, common: Generator) -> Field:
    """The peaks of band-passed noise. The `common` part of the noise is the same for the whole species."""
    common_noise = common.standard_normal((HEIGHT, WIDTH), np.float32)
    individual_noise = individual.standard_normal((HEIGHT, WIDTH), np.float32)
    noise = 0.75 * common_noise + 0.65 * individual_noise
    band = cv2.GaussianBlur(noise, (0, 0), 3.2) - cv2.GaussianBlur(noise, (0, 0), 4.5)
    return band / band.std() - 0.6


def _striped_species() -> _Species:
    """An animal like a zebra."""
    foreleg = [(215, 190, 27), (216, 250, 15), (213, 298, 9), (215, 345, 6), (211, 360, 9)]
    hindleg = [(385, 180, 42), (388, 240, 23), (412, 288, 10), (408, 345, 6), (404, 360, 9)]
    tail = [(420, 140, 7), (447, 170, 5), (455, 225, 6), (456, 255, 10), (455, 280, 3)]
    neck_and_head = [(208, 168, 46), (160, 116, 33), (128, 88, 26), (100, 112, 20), (76, 138, 14)]
    ear = [(134, 70, 8), (136, 50, 7), (135, 36, 2)]
    trunk = [(225, 175, 56), (300, 186, 60), (378, 172, 56)]
    return _Species(
        parts=[
            _Part([foreleg], swing=0.3, brightness=FAR_SIDE),
            _Part([hindleg], swing=0.25, brightness=FAR_SIDE),
            _Part([tail], swing=0.3, brightness=0.8),
            _Part([foreleg], swing=0.2),
            _Part([hindleg], swing=0.15),
            _Part([neck_and_head, ear], swing=0.5),
            _Part([trunk], swing=0),
        ],
        pattern=_stripes,
        ground_colour=(0.93, 0.9, 0.83),
        marking_colour=(0.12, 0.1, 0.1),
        eye=(114, 88),
        nose=(74, 140),
        nose_radius=15,
    )


def _spotted_species() -> _Species:
    """An animal like a leopard."""
    foreleg = [(215, 190, 28), (222, 250, 17), (214, 318, 11), (212, 336, 11), (200, 341, 9)]
    hindleg = [(385, 180, 40), (376, 243, 24), (414, 292, 11), (408, 336, 10), (396, 341, 9)]
    tail = [(410, 152, 12), (452, 190, 9), (476, 250, 8), (505, 270, 8), (526, 250, 7)]
    neck_and_head = [(208, 178, 44), (158, 160, 30), (122, 148, 32), (94, 162, 17)]
    ear = [(136, 122, 10), (141, 108, 7)]
    trunk = [(225, 183, 54), (295, 190, 53), (378, 178, 47)]
    return _Species(
        parts=[
            _Part([foreleg], swing=0.4, brightness=FAR_SIDE),
            _Part([hindleg], swing=0.3, brightness=FAR_SIDE),
            _Part([tail], swing=0.4),
            _Part([foreleg], swing=0.3),
            _Part([hindleg], swing=0.2),
            _Part([neck_and_head, ear], swing=0.25),
            _Part([trunk], swing=0),
        ],
        pattern=_spots,
        ground_colour=(0.86, 0.66, 0.36),
        marking_colour=(0.15, 0.1, 0.07),
        eye=(106, 141),
        nose=(80, 157),
        nose_radius=6,
    )


_SPECIES_BY_NAME = {"striped": _striped_species(), "spotted": _spotted_species()}
SPECIES = tuple(_SPECIES_BY_NAME)


def draw_animal(species: str, coat_seed: tuple[int, ...], rng: Generator) -> Picture:
    """Return a sprite of an animal that faces left. `coat_seed` decides its markings, and `rng` its pose."""
    coat = _paint_coat(species, coat_seed)
    sprite = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    for part, silhouette in zip(_SPECIES_BY_NAME[species].parts, _silhouettes(species), strict=True):
        cut_out = cv2.merge([cv2.convertScaleAbs(coat, alpha=part.brightness), silhouette])
        angle = np.degrees(rng.uniform(-part.swing, part.swing))
        sprite = overlay(sprite, warp(cut_out, cv2.getRotationMatrix2D(part.pivot, angle, 1)))
    return _light_from_above(sprite)


def bend(sprite: Picture, rng: Generator, amount: float) -> Picture:
    """Return the sprite turned a little from the camera, tilted and flexed, so that no rigid map matches two photos.

    `amount` scales the turn and the flexing. It is 1 for a usual photo from the field.
    """
    x, y = pixel_coordinates()
    # For each pixel of the result, find where in the sprite it comes from. The turn narrows the body, and makes one
    # of its ends nearer than the other.
    turn = rng.uniform(0, 0.45 * amount)
    shear = rng.normal(0, 0.08)
    from_centre = (x - WIDTH / 2) * (1 + turn) + shear * (y - HEIGHT / 2)
    far_end = rng.choice([-1, 1])
    depth = 1 + far_end * turn * from_centre / (1.5 * WIDTH)
    tilt = rng.normal(0, 0.07)
    source_x = WIDTH / 2 + from_centre * depth
    source_y = HEIGHT / 2 + (y - HEIGHT / 2) * depth + tilt * from_centre

    flex_pixels = rng.uniform(3, 9) * amount
    source_x = source_x + flex_pixels * smooth_noise(rng, 65)
    source_y = source_y + flex_pixels * smooth_noise(rng, 65)
    return cv2.remap(sprite, source_x.astype(np.float32), source_y.astype(np.float32), cv2.INTER_LINEAR)


@lru_cache(maxsize=8)  # photos are drawn animal by animal, so only the last few coats are used again
def _paint_coat(species: str, seed: tuple[int, ...]) -> Pixels:
    """One flank's coat over the whole canvas, shape (HEIGHT, WIDTH, 3).

    A part of the pattern is common to the species, so that strangers match a little too.
    """
    traits = _SPECIES_BY_NAME[species]
    individual = np.random.default_rng(seed)
    common = np.random.default_rng(0)
    darkness = np.clip(128 + 500 * traits.pattern(individual, common), 0, 255).astype(int)
    usual_colours = 255 * np.array([traits.ground_colour, traits.marking_colour])
    ground, marking = usual_colours * individual.uniform(0.92, 1.05, (2, 1))
    palette = np.linspace(ground, marking, 256).astype(np.uint8)
    coat = palette[darkness]

    cv2.circle(coat, traits.eye, 7, ground.tolist(), cv2.FILLED)
    cv2.circle(coat, traits.eye, 4, (marking / 3).tolist(), cv2.FILLED)
    cv2.circle(coat, traits.nose, traits.nose_radius, marking.tolist(), cv2.FILLED)
    coat[HOOF_LINE:] = marking
    return np.asarray(coat)


def _light_from_above(sprite: Picture) -> Picture:
    """Make a flat sprite seem round: darken it towards its outline, and most of all along its underside."""
    thickness = cv2.blur(sprite[..., 3].astype(np.float32) / 255, (27, 27))
    facing_up = np.gradient(thickness, axis=0)
    return shade(sprite, np.clip(0.55 + 0.45 * thickness + 6 * facing_up, 0.3, 1.1))


@lru_cache
def _silhouettes(species: str) -> list[Pixels]:
    """The opacity of each of the species' parts at rest, each of shape (HEIGHT, WIDTH)."""
    return [_silhouette(part) for part in _SPECIES_BY_NAME[species].parts]


def _silhouette(part: _Part) -> Pixels:
    opacity = np.zeros((HEIGHT, WIDTH), np.uint8)
    for stroke in part.strokes:
        discs = np.linspace(stroke[:-1], stroke[1:], DISCS_PER_BONE).reshape(-1, 3)
        for x, y, radius in discs.round().astype(int).tolist():
            cv2.circle(opacity, (x, y), radius, 255, cv2.FILLED, cv2.LINE_AA)
    return cv2.GaussianBlur(opacity, (0, 0), 0.8)
