"""A contact sheet of what preparation makes of a user's photos."""

import io
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from resight.data.annotation import Annotation
from resight.runtime.cache import Cache
from resight.vision.binary import binarise, glare
from resight.vision.chip import cut_chip
from resight.vision.description import Extractor

PHOTOS, ACROSS = 24, 6
GLARE_COLOUR = (1.0, 0.2, 0.7)


def contact_sheet(annotations: Mapping[str, Annotation], extractor: Extractor, cache: Cache) -> bytes:
    """A PNG of photos from all through a table: each as boxed, as posed, and binarised with its glare in pink."""
    names = list(annotations)
    shown = [names[k] for k in np.unique(np.linspace(0, len(names) - 1, PHOTOS).astype(int))]
    down, heights = -(-len(shown) // ACROSS), [1, *[0.35 if extractor.pose == "straight" else 1] * 2]
    stages = slice(extractor.pose == "box", None)  # a boxed chip is not posed again
    figure = Figure(figsize=(2.3 * ACROSS, 0.5 + down * (0.3 + 1.8 * sum(heights[stages]))), layout="constrained")
    figure.suptitle(f"Pose: {extractor.pose}. Pink is glare, and grey is left out.")
    grid = figure.subplots(down * len(heights[stages]), ACROSS, height_ratios=heights[stages] * down, squeeze=False)
    for axes in grid.ravel():
        axes.set_axis_off()
    for k, name in enumerate(shown):
        chip = extractor.chip(annotations[name], cache)
        binary = np.where(glare(chip.pixels)[..., None], GLARE_COLOUR, binarise(chip)[..., None])
        column = grid.reshape(down, -1, ACROSS)[k // ACROSS, :, k % ACROSS]
        pictures = [cut_chip(annotations[name], extractor.chip_size).pixels, chip.pixels, binary]
        for axes, picture in zip(column, pictures[stages], strict=True):
            axes.imshow(picture)
        column[0].set_title(name[-30:], size=8, parse_math=False)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return png.getvalue()
