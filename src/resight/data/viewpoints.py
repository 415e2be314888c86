"""Viewpoints: which side of the animal faces the camera."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import numpy as np
from numpy.typing import NDArray

AROUND = ("right", "frontright", "front", "frontleft", "left", "backleft", "back", "backright")
_SYNONYMS = {"dorsal": "up", "top": "up", "ventral": "down", "bottom": "down", "rear": "back"}
_SYNONYMS |= {"above": "up", "below": "down", "lhs": "left", "rhs": "right", "side": "", "flank": "", "lateral": ""}
_GRAMMAR = re.compile("(up|down)?(front|back)?(left|right)?")
_AXES = {"up": 1, "down": -1, "front": 1, "back": -1, "left": 1, "right": -1, None: 0}


def parse_viewpoint(text: str) -> str:
    """The standard spelling of a viewpoint typed as words, as L or R, or as the thesis's code from 1 to 8."""
    word = re.sub(r"[\s_-]", "", text.casefold())
    word = {"l": "left", "r": "right", **{str(k): name for k, name in enumerate(AROUND, 1)}}.get(word, word)
    for synonym, standard in _SYNONYMS.items():
        word = word.replace(synonym, standard)
    word = re.sub("^(left|right)(front|back)$", r"\2\1", word)
    if not word or not _GRAMMAR.fullmatch(word):
        raise ValueError(f"is not a viewpoint; use {', '.join(AROUND)}, up or down")
    return word


def are_viewpoints(texts: Iterable[str]) -> bool:
    """Whether a third or more of the different values name a side in words. Numbers may be anything."""
    filled, named = {text.casefold() for text in texts if text}, set()
    for text in filled:
        with suppress(ValueError):
            named |= {text} if parse_viewpoint(text) and not text.isdigit() else set()
    return 3 * len(named) >= len(filled) > 0


def viewpoint_code(viewpoint: str | None) -> float:
    """1 to 8 around the animal, 9 from straight above, 10 from straight below, and NaN if unknown."""
    if viewpoint is None:
        return np.nan
    side = viewpoint.removeprefix("up").removeprefix("down") or viewpoint
    return (*AROUND, "up", "down").index(side) + 1


@cache
def viewpoint_distance(a: str | None, b: str | None) -> float:
    """The angle between two viewpoints in steps of 45°, which is the thesis's cyclic distance. NaN if unknown."""
    if a is None or b is None:
        return np.nan
    return float(np.rint(np.arccos(np.clip(_direction(a) @ _direction(b), -1, 1)) / (np.pi / 4)))


def _direction(viewpoint: str) -> NDArray[np.float64]:
    vector = np.array([_AXES[part or None] for part in _GRAMMAR.findall(viewpoint)[0]], float)
    return vector / np.linalg.norm(vector)
