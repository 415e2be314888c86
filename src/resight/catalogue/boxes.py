"""Comparing two boxes on one photo, to tell whether they hold the same animal."""

import math

from resight.data.annotation import Annotation, Box


def overlap(first: Box, second: Box) -> float:
    """The fraction of the smaller box's area that lies inside the other, from 0 to 1."""
    x1, y1, width1, height1 = first
    x2, y2, width2, height2 = second
    shared_width = max(0, min(x1 + width1, x2 + width2) - max(x1, x2))
    shared_height = max(0, min(y1 + height1, y2 + height2) - max(y1, y2))
    return shared_width * shared_height / min(width1 * height1, width2 * height2)


def upright_bounds(annotation: Annotation) -> Box:
    """The smallest upright box around the annotation's own, which may be turned. In pixels."""
    x, y, width, height = annotation.box
    cos = abs(math.cos(annotation.theta))
    sin = abs(math.sin(annotation.theta))
    outer_width = width * cos + height * sin
    outer_height = width * sin + height * cos
    return x + (width - outer_width) / 2, y + (height - outer_height) / 2, outer_width, outer_height
