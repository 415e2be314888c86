"""Telling which of a detector's classes are animals."""

from collections.abc import Mapping

#: Those of the COCO data set, on which most public detectors are trained. To such a detector a snow leopard is a little
#: of a cat, a sheep and a bear, so their probabilities are summed.
COCO_ANIMALS = frozenset(("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"))
#: The other classes that a detector for wildlife may have.
NOT_ANIMALS = frozenset(("person", "people", "human", "vehicle", "car", "empty", "blank", "background", "n/a"))


def animal_classes(labels: Mapping[int, str]) -> list[int]:
    """Return the numbers of the classes that are animals. Raises ValueError if there is none.

    A detector that lacks any of COCO's animals is taken to be made for wildlife, so all but `NOT_ANIMALS` count.
    """
    names = {number: str(label).casefold() for number, label in labels.items()}
    if COCO_ANIMALS.issubset(names.values()):
        animals = [number for number, name in names.items() if name in COCO_ANIMALS]
    else:
        animals = [number for number, name in names.items() if name not in NOT_ANIMALS]
    if not animals:
        raise ValueError("none of its classes is an animal")
    return sorted(animals)
