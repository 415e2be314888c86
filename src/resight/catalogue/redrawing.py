"""Whether a redrawn box still holds the same animal, and the decisions that record it."""

import json
import math

from resight.catalogue.individuals import LEAVES, STAYS
from resight.catalogue.records import Decision
from resight.catalogue.state import State
from resight.data.annotation import Annotation, Box

#: The share of the smaller box that must lie inside the other for both to hold one animal. A box that is shifted by a
#: fifth of its width and height passes. The boxes of two animals that overlap by half do not.
MIN_OVERLAP = 0.6


def redraw(state: State, annotation_id: int, box: Box, other_animal: bool = False) -> list[Decision]:
    """The decisions that give an annotation a new box, in pixels.

    It stays with its individual if the box was trimmed or widened. It leaves if the box was moved elsewhere, or if
    the person says that it holds an `other_animal`. The only photo of a given name stays, or that name would be lost.
    """
    moved = overlap(_upright_bounds(state.entries[annotation_id].annotation), box) < MIN_OVERLAP
    animal = state.individuals[annotation_id]
    alone_under_given_name = animal.given and len(animal.members) == 1
    leaves = other_animal or (moved and not alone_under_given_name)
    return [Decision(LEAVES if leaves else STAYS, annotation_id), Decision("box", annotation_id, value=json.dumps(box))]


def overlap(first: Box, second: Box) -> float:
    """The share of the smaller box's area that lies inside the other, from 0 to 1."""
    x1, y1, width1, height1 = first
    x2, y2, width2, height2 = second
    shared_width = max(0, min(x1 + width1, x2 + width2) - max(x1, x2))
    shared_height = max(0, min(y1 + height1, y2 + height2) - max(y1, y2))
    return shared_width * shared_height / min(width1 * height1, width2 * height2)


def _upright_bounds(annotation: Annotation) -> Box:
    """The smallest upright box around the annotation's own, which may be turned."""
    x, y, width, height = annotation.box
    cos = abs(math.cos(annotation.theta))
    sin = abs(math.sin(annotation.theta))
    outer_width = width * cos + height * sin
    outer_height = width * sin + height * cos
    return x + (width - outer_width) / 2, y + (height - outer_height) / 2, outer_width, outer_height
