"""Which of a station's cameras took each frame of a visit. Cameras that face each other see opposite flanks.

People keep a station's cameras apart by a `camera` column or by folders, or not at all. Then the backgrounds tell.
"""

from collections.abc import Sequence
from pathlib import PurePath

import cv2
import numpy as np

from resight.catalogue.boxes import upright_bounds
from resight.catalogue.records import Entry
from resight.data.annotation import Annotation
from resight.features.columns import cell_of
from resight.runtime.arrays import Floats
from resight.vision.chip import cut_chip
from resight.vision.correlation import correlation_where_known

#: Backgrounds are compared as squares of so many pixels a side, which blurs away grass that moves in the wind.
THUMBNAIL_SIDE = 32
#: The share of the height, at the top and at the bottom, in which all cameras of one make print a like banner.
BANNER_HEIGHT = 0.1
#: Two backgrounds that correlate less are different views. Minutes apart, one view correlates nearly perfectly.
MIN_CORRELATION = 0.8
#: With fewer pixels of background in common, a correlation says little.
MIN_SHARED_PIXELS = 100


def camera_codes(frames: Sequence[Entry]) -> list[int]:
    """A number for each frame, which is the same for frames that nothing shows to be of different cameras."""
    labels = [_camera_label(frame) for frame in frames]
    backgrounds = [_background(frame.annotation) for frame in frames]
    latest_frames: list[int] = []  # of each camera
    codes = []
    for place, label in enumerate(labels):
        for code, latest in enumerate(latest_frames):
            if labels[latest] == label and not _differ(backgrounds[latest], backgrounds[place]):
                latest_frames[code] = place
                break
        else:
            latest_frames.append(place)
        codes.append(latest_frames.index(place))
    return codes


def _camera_label(frame: Entry) -> str:
    """The frame's `camera` cell, or else the folder that it was added from."""
    return cell_of(frame.annotation, "camera") or str(PurePath(frame.cells.get("path", "")).parent)


def _background(annotation: Annotation) -> Floats:
    """A grey thumbnail of the whole frame, with NaN for the animal's box and the banners. With no box, all is NaN."""
    side = THUMBNAIL_SIDE
    if annotation.bbox is None:
        return np.full((side, side), np.nan)
    photo = annotation.photo
    pixels = cut_chip(Annotation(photo), 2 * side).pixels.mean(axis=2)
    grey = np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA), float)

    x, y, width, height = upright_bounds(annotation)
    centres = (np.arange(side) + 0.5) / side
    in_columns = abs(centres * photo.width - x - width / 2) < width / 2 + photo.width / side
    in_rows = abs(centres * photo.height - y - height / 2) < height / 2 + photo.height / side
    grey[np.outer(in_rows, in_columns)] = np.nan
    grey[(centres < BANNER_HEIGHT) | (centres > 1 - BANNER_HEIGHT)] = np.nan
    return grey


def _differ(first: Floats, second: Floats) -> bool:
    """Whether two backgrounds are evidently different views."""
    return correlation_where_known(first, second, MIN_SHARED_PIXELS) < MIN_CORRELATION
