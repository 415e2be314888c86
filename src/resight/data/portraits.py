"""Choosing the pictures by which a person would best know an animal."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from resight.data.annotation import USUAL_QUALITY, Annotation

Item = TypeVar("Item")

#: A box that comes within this share of the photo's edge has probably lost a part of its animal there.
EDGE = 0.03
MAX_PORTRAITS = 2


def merit(annotation: Annotation) -> tuple[int, int, float]:
    """What portraits are ranked by: the stated quality, then how little of the animal is cut off, then its size."""
    x, y, width, height = annotation.box
    photo = annotation.photo
    margins = x / photo.width, y / photo.height, 1 - (x + width) / photo.width, 1 - (y + height) / photo.height
    edges_touched = sum(margin < EDGE for margin in margins) if annotation.bbox else 0
    return annotation.quality or USUAL_QUALITY, -edges_touched, width * height


def portraits(items: Iterable[Item], annotation_of: Callable[[Item], Annotation]) -> list[Item]:
    """Return the best item of each of two sides at most. The flanks come first, and an unknown side last."""
    rising = sorted(items, key=lambda item: merit(annotation_of(item)))
    best = {annotation_of(item).viewpoint or "": item for item in rising}
    sides = sorted(best, key=lambda side: (side not in ("left", "right"), not side, side))
    return [best[side] for side in sides[:MAX_PORTRAITS]]
