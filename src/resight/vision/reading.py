"""Reading a user's data with every option: `data.reading`, and then the options that look at what the photos show."""

from functools import partial
from typing import TYPE_CHECKING, Unpack

from resight.data.reading import Data, Dataset, Options, read_data
from resight.runtime.errors import InputError

if TYPE_CHECKING:
    from resight.vision.sides import SideModel

AUTO = "auto"


def read_dataset(data: Data, side_model: "SideModel | None" = None, /, **options: Unpack[Options]) -> Dataset:
    """Return the dataset that `read_data` does, with detected boxes and inferred sides if the options ask for them.

    `side_model` is that of the model at hand, which then names the sides as it did in training.
    """
    sides = options.get("sides")
    if sides not in (None, AUTO):
        raise InputError(f"--sides is {sides!r}, and its only value is {AUTO}.")
    detects = options.get("boxes") == AUTO  # a `Path` never equals it, and so can name a file called `auto`
    if options.get("detector") and not detects:
        raise InputError(f"--detector is used only with --boxes {AUTO}.")

    # These modules are slow to import, and most reading needs neither.
    add_boxes = None
    if detects:
        from resight.vision.detecting import add_detected_boxes

        add_boxes = partial(
            add_detected_boxes,
            detector=options.get("detector"),
            confidence=options.get("confidence"),
            where=options.get("where"),
        )
    dataset = read_data(data, add_boxes, **options)
    if sides:
        from resight.vision.side_filling import with_inferred_sides

        dataset = with_inferred_sides(dataset, side_model)
    return dataset
