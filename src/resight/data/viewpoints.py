"""Viewpoints: which side of the animal faces the camera.

A viewpoint is one word of up to three parts, in this order: `up` or `down`, `front` or `back`, and `left` or `right`.
Reading spells every viewpoint so, and the features and labels then compare them as directions.
"""

import re
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

#: The eight viewpoints around the animal, 45° apart. A table may give them by their codes, which count from 1.
AROUND = ("right", "frontright", "front", "frontleft", "left", "backleft", "back", "backright")

#: Whole cells that stand for a viewpoint.
_SHORTHANDS = {"l": "left", "r": "right"} | {str(code): name for code, name in enumerate(AROUND, 1)}
#: Parts of a cell, and what replaces them.
_SYNONYMS = {
    "dorsal": "up",
    "top": "up",
    "ventral": "down",
    "bottom": "down",
    "rear": "back",
    "above": "up",
    "below": "down",
    "lhs": "left",
    "rhs": "right",
    "side": "",
    "flank": "",
    "lateral": "",
}
_THREE_PARTS = re.compile("(up|down)?(front|back)?(left|right)?")
#: Which way each part points along its own axis.
_SIGNS = {"up": 1, "down": -1, "front": 1, "back": -1, "left": 1, "right": -1, "": 0}


def parse_viewpoint(text: str) -> str:
    """Return the standard spelling of a viewpoint that is typed in words, as L or R, or as a code from 1 to 8."""
    word = re.sub(r"[\s_-]", "", text.casefold())
    word = _SHORTHANDS.get(word, word)
    for synonym, standard in _SYNONYMS.items():
        word = word.replace(synonym, standard)
    word = re.sub("^(left|right)(front|back)$", r"\2\1", word)
    if not word or not _THREE_PARTS.fullmatch(word):
        raise ValueError(f"is not a viewpoint; use {', '.join(AROUND)}, up or down")
    return word


def are_viewpoints(texts: Iterable[str]) -> bool:
    """Whether a column with a vague header, such as `side`, holds viewpoints.

    It does if a third or more of its different values name a side in words. Numbers may be anything.
    """
    values = {text.casefold() for text in texts if text}
    sides = sum(map(_names_a_side, values))
    return bool(values) and 3 * sides >= len(values)


def viewpoint_code(viewpoint: str | None) -> float:
    """Return 1 to 8 for a side in `AROUND`, 9 for straight above, 10 for straight below, and NaN for unknown."""
    if viewpoint is None:
        return np.nan
    side = viewpoint.removeprefix("up").removeprefix("down") or viewpoint
    return (*AROUND, "up", "down").index(side) + 1


@cache
def viewpoint_distance(a: str | None, b: str | None) -> float:
    """Return the angle between two viewpoints in whole steps of 45°, from 0 to 4. It is NaN if either is unknown.

    For two viewpoints in `AROUND`, this is the number of steps between them around that circle.
    """
    if a is None or b is None:
        return np.nan
    angle = np.arccos(np.clip(_direction(a) @ _direction(b), -1, 1))
    return float(np.rint(angle / (np.pi / 4)))


def _names_a_side(text: str) -> bool:
    try:
        parse_viewpoint(text)
    except ValueError:
        return False
    return not text.isdigit()


def _direction(viewpoint: str) -> NDArray[np.float64]:
    """The unit vector from the animal to the camera, shape (3,): up, front and left."""
    parts = _THREE_PARTS.findall(viewpoint)[0]
    vector = np.array([_SIGNS[part] for part in parts], float)
    return vector / np.linalg.norm(vector)
