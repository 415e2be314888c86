"""Showing a photo to the network: once, and a second time in another way if its first answer is unsure."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from resight.data.photos import Photo, read_pixels
from resight.runtime.arrays import Pixels
from resight.vision.detection.boxes import Candidates

if TYPE_CHECKING:
    from resight.vision.detection.network import Network

#: A part of the cache key. Raise it when `look_at` would give other candidates for the same photo and weights.
VERSION = 1
#: The long side of the picture at each look, in pixels. Time grows with its square. An animal that can be identified is
#: large in its photo, and is found no more often at 640.
FIRST_SIDE = 544
SECOND_SIDE = 448
#: A photo gets a second look if its best confidence lies between these. Below them it is plainly empty.
UNSURE_FROM = 0.02
UNSURE_TO = 0.7
#: Weaker candidates are not kept, so this is also the least confidence that a user can ask for.
MIN_CANDIDATE_CONFIDENCE = 0.01
#: A picture is infrared if its channels differ by less than this many grey levels, on average.
MAX_INFRARED_COLOUR = 3
#: For equalising contrast (CLAHE): the most that it is multiplied by, and the grid of tiles that each get their own.
MAX_CONTRAST_GAIN = 2
CONTRAST_TILES = (4, 4)


def look_at(photo: Photo, network: "Network") -> list[Candidates]:
    """Return the candidates of each look at a photo, in fractions of the upright photo.

    An infrared flash leaves the near parts of a frame white and the far ones black, so its contrast is evened out.
    The second look is at the mirror image, evened out in any case, at another size.
    """
    pixels = read_pixels(photo, min(FIRST_SIDE / max(photo.width, photo.height), 1))
    first = _candidates(network, _equalised(pixels) if _is_infrared(pixels) else pixels, FIRST_SIDE)
    if not UNSURE_FROM <= first.confidences.max(initial=0) < UNSURE_TO:
        return [first]
    mirrored = _candidates(network, _equalised(np.ascontiguousarray(pixels[:, ::-1])), SECOND_SIDE)
    left, top, right, bottom = mirrored.boxes.T
    return [first, Candidates(np.column_stack([1 - right, top, 1 - left, bottom]), mirrored.confidences)]


def _candidates(network: "Network", pixels: Pixels, long_side: int) -> Candidates:
    boxes, confidences = network.propose(pixels, long_side)
    kept = confidences >= MIN_CANDIDATE_CONFIDENCE
    return Candidates(boxes[kept], confidences[kept])


def _is_infrared(pixels: Pixels) -> bool:
    sample = pixels[::8, ::8]
    return bool(np.ptp(sample, axis=2).mean() < MAX_INFRARED_COLOUR)


def _equalised(pixels: Pixels) -> Pixels:
    channels = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    channels[..., 0] = cv2.createCLAHE(MAX_CONTRAST_GAIN, CONTRAST_TILES).apply(channels[..., 0])
    return np.asarray(cv2.cvtColor(channels, cv2.COLOR_YCrCb2RGB))
