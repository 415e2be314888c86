"""Choosing the other frames of a station that show what lies behind an animal. No pixel is read here.

`background` then compares an annotation with its frames. They are of other visits, so that an animal which stood still
through a burst is not taken for scenery. Whether they show an animal does not matter, since it will not be there twice.

Only training and the catalogue give annotations their frames. Elsewhere, a verdict depends on its pair alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from resight.data.annotation import Annotation
from resight.data.photos import Photo
from resight.data.times import posix_seconds
from resight.runtime.arrays import Floats

#: Frames that are closer in time than this may be of one visit.
VISIT_SECONDS = 3600
#: Each of an annotation's frames must be decoded, so they are few. Some will be of a facing camera, or in another
#: light, or have an animal in the way.
MAX_FRAMES = 6
DAY_SECONDS = 24 * 3600
#: For each week between two frames, they count as an hour further apart in the time of day, as plants grow.
DRIFT_PER_SECOND = 1 / (7 * 24)


class _View(NamedTuple):
    """What the frames of one camera have in common, as far as a table tells."""

    station: str
    camera: str | None
    width: int
    height: int


class _Frame(NamedTuple):
    """A photo and its time. Frames sort by time, and then by content, so that a table's order does not matter."""

    seconds: float
    sha256: str
    photo: Photo


class StationFrames:
    """The frames that have a station and a time, from which annotations are given their `other_frames`.

    Only the first and the last of each hour are kept, since an animal is likeliest to be out of the way in those.
    """

    def __init__(self) -> None:
        self._by_hour: dict[_View, dict[float, list[_Frame]]] = defaultdict(dict)
        self._in_order: dict[_View, tuple[list[Photo], Floats]] = {}  # the same photos and times, once asked for

    def add(self, annotations: Iterable[Annotation]) -> None:
        """Take in the photos of these annotations. Empty frames serve best."""
        for annotation in annotations:
            if view := _view_of(annotation):
                frame = _Frame(posix_seconds(annotation.time), annotation.photo.sha256, annotation.photo)
                of_hour = self._by_hour[view].setdefault(frame.seconds // VISIT_SECONDS, [])
                of_hour[:] = min([frame, *of_hour]), max([frame, *of_hour])
                self._in_order.pop(view, None)

    def attach_to(self, annotation: Annotation) -> Annotation:
        """Return the annotation with the frames of other visits that are likeliest to be lit as it is, if any."""
        view = _view_of(annotation)
        if view is None or view not in self._by_hour:
            return annotation
        photos, seconds = self._photos_and_times(view)
        apart = abs(seconds - posix_seconds(annotation.time))
        in_time_of_day = np.minimum(apart % DAY_SECONDS, -apart % DAY_SECONDS)
        likeliest_first = np.argsort(in_time_of_day + DRIFT_PER_SECOND * apart, kind="stable")
        chosen = [photos[place] for place in likeliest_first[apart[likeliest_first] > VISIT_SECONDS][:MAX_FRAMES]]
        # A copy of the photo, under a corrected time, would show the animal itself as scenery.
        other_frames = tuple(photo for photo in chosen if photo.picture != annotation.photo.picture)
        return replace(annotation, other_frames=other_frames)

    def _photos_and_times(self, view: _View) -> tuple[list[Photo], Floats]:
        if view not in self._in_order:
            frames = sorted(set[_Frame]().union(*self._by_hour[view].values()))
            self._in_order[view] = [frame.photo for frame in frames], np.array([frame.seconds for frame in frames])
        return self._in_order[view]


def with_other_frames(annotations: Sequence[Annotation], also_from: Iterable[Annotation] = ()) -> list[Annotation]:
    """Return the annotations, each with other frames of its station from among them and those in `also_from`."""
    frames = StationFrames()
    frames.add([*annotations, *also_from])
    return [frames.attach_to(annotation) for annotation in annotations]


def _view_of(annotation: Annotation) -> _View | None:
    """Return None without a station, and also without a time, since then nothing tells the visits apart."""
    cells = dict(annotation.other_cells)
    if "station" not in cells or annotation.time is None:
        return None
    return _View(cells["station"], cells.get("camera"), annotation.photo.width, annotation.photo.height)
