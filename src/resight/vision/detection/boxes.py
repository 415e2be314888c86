"""From a network's many candidate boxes to one box for each animal.

A box is its left, top, right and bottom, in fractions of the photo.
"""

from typing import NamedTuple

import numpy as np

from resight.runtime.arrays import Floats, Indices

#: Two boxes with this intersection over union are of one animal. Neighbours in a herd seldom overlap so much.
SAME_ANIMAL_IOU = 0.6
#: A box is nested in another if this fraction of the smaller one lies inside the larger.
NESTED_FRACTION = 0.7
#: A nested box is mostly a head, a leg or a loose second try. Only one that is this sure is a foal beside its mother.
MIN_NESTED_CONFIDENCE = 0.95
#: Beside an animal, the network takes bushes and shadows for more of them. So a box needs this fraction of the
#: confidence of the photo's best one.
MIN_RELATIVE_CONFIDENCE = 0.6
#: A box with less than this fraction of the photo's area is a speck, some 20 pixels wide to the network. It takes the
#: leaves of a bush for a flock of such animals, so specks count only in a photo that has nothing larger.
SPECK_AREA = 0.002


class Candidates(NamedTuple):
    """Boxes that may hold an animal."""

    boxes: Floats  # (n, 4)
    confidences: Floats  # (n,)


def one_per_animal(looks: list[Candidates], min_confidence: float) -> Candidates:
    """Return a box for each animal, the most confident first, from the candidates of one or more looks at a photo."""
    boxes, confidences = _merge_duplicates(looks)
    counts = confidences >= min_confidence
    is_large = _area(boxes) >= SPECK_AREA
    if (counts & is_large).any():
        counts &= is_large
    counts &= confidences >= MIN_RELATIVE_CONFIDENCE * confidences[counts].max(initial=0)

    by_confidence = np.argsort(-confidences, kind="stable")
    kept: list[int] = []
    for number in by_confidence[counts[by_confidence]]:
        is_nested = (_nesting(boxes[number], boxes[kept]) >= NESTED_FRACTION).any()
        if not is_nested or confidences[number] >= MIN_NESTED_CONFIDENCE:
            kept.append(number)
    return Candidates(boxes[kept], confidences[kept])


def intersection_over_union(box: Floats, others: Floats) -> Floats:
    """Return how well a box (4,) agrees with each of the others (n, 4), from 0 to 1."""
    shared = _shared_area(box, others)
    return np.asarray(shared / (_area(box) + _area(others) - shared))


def _merge_duplicates(looks: list[Candidates]) -> Candidates:
    """Average the boxes of each animal. Its confidence is the mean, over the looks, of the best in each."""
    boxes = np.vstack([look.boxes for look in looks])
    confidences = np.concatenate([look.confidences for look in looks])
    look_numbers = np.repeat(np.arange(len(looks)), [len(look.boxes) for look in looks])

    merged_boxes = []
    merged_confidences = []
    for group in _duplicate_groups(boxes, confidences):
        best_by_look = np.zeros(len(looks))
        np.maximum.at(best_by_look, look_numbers[group], confidences[group])
        merged_boxes.append(np.average(boxes[group], axis=0, weights=confidences[group] ** 2))
        merged_confidences.append(best_by_look.mean())
    return Candidates(np.reshape(merged_boxes, (-1, 4)), np.array(merged_confidences))


def _duplicate_groups(boxes: Floats, confidences: Floats) -> list[Indices]:
    """The most confident box with its duplicates, then the most confident of the rest with its own, and so on."""
    by_confidence = np.argsort(-confidences, kind="stable")
    remaining = by_confidence[_area(boxes[by_confidence]) > 0]
    groups = []
    while len(remaining):
        is_duplicate = intersection_over_union(boxes[remaining[0]], boxes[remaining]) >= SAME_ANIMAL_IOU
        groups.append(remaining[is_duplicate])
        remaining = remaining[~is_duplicate]
    return groups


def _nesting(box: Floats, others: Floats) -> Floats:
    """For each of the others, the fraction of the smaller of the two boxes that lies inside the larger."""
    return np.asarray(_shared_area(box, others) / np.minimum(_area(box), _area(others)))


def _shared_area(box: Floats, others: Floats) -> Floats:
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    return np.asarray(sides.clip(min=0).prod(axis=1))


def _area(boxes: Floats) -> Floats:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).prod(axis=-1))
