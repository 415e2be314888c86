"""A contact sheet that shows how a user's photos are prepared, for `resight check --preview`."""

import io
import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from resight.data.annotation import Annotation
from resight.runtime.arrays import Pixels
from resight.runtime.cache import Cache
from resight.vision.binary import binarise, glare
from resight.vision.chip import cut_chip
from resight.vision.description import Extractor

PHOTOS = 24
PHOTOS_ACROSS = 6
GLARE_COLOUR = (1.0, 0.2, 0.7)
MAX_TITLE_LENGTH = 30  # an image id is often a path, whose end says most
#: The heights of one photo's pictures, by pose. A straightened body is a flat strip.
RELATIVE_HEIGHTS: dict[str, list[float]] = {"box": [1, 1], "body": [1, 1, 1], "straight": [1, 0.35, 0.35]}


def contact_sheet(annotations: Mapping[str, Annotation], extractor: Extractor, cache: Cache) -> bytes:
    """A PNG of photos from all through a table: each as boxed, as posed, and binarised with its glare in pink."""
    ids = list(annotations)
    shown = [ids[place] for place in np.unique(np.linspace(0, len(ids) - 1, PHOTOS).astype(int))]
    photos_down = math.ceil(len(shown) / PHOTOS_ACROSS)
    heights = RELATIVE_HEIGHTS[extractor.pose]
    inches = (2.3 * PHOTOS_ACROSS, 0.5 + photos_down * (0.3 + 1.8 * sum(heights)))
    figure = Figure(figsize=inches, layout="constrained")
    figure.suptitle(f"Pose: {extractor.pose}. Pink is glare, and grey is left out.")
    grid = figure.subplots(
        photos_down * len(heights), PHOTOS_ACROSS, height_ratios=heights * photos_down, squeeze=False
    )
    for axes in grid.ravel():
        axes.set_axis_off()

    for place, image_id in enumerate(shown):
        down, across = divmod(place, PHOTOS_ACROSS)
        column = grid.reshape(photos_down, len(heights), PHOTOS_ACROSS)[down, :, across]
        for axes, picture in zip(column, _pictures(annotations[image_id], extractor, cache), strict=True):
            axes.imshow(picture)
        column[0].set_title(image_id[-MAX_TITLE_LENGTH:], size=8, parse_math=False)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return png.getvalue()


def _pictures(annotation: Annotation, extractor: Extractor, cache: Cache) -> list[Pixels]:
    chip = extractor.chip(annotation, cache)
    binary = np.where(glare(chip.pixels)[..., None], GLARE_COLOUR, binarise(chip)[..., None])
    if extractor.pose == "box":  # which needs no posing
        return [chip.pixels, binary]
    return [cut_chip(annotation, extractor.chip_size).pixels, chip.pixels, binary]
