"""What a fixed camera's consecutive frames say about an animal's side, whatever the animal looks like.

An animal walks head first, so one whose box moves to the left shows its left side. And it seldom turns round within
seconds, so each frame speaks for its neighbours. Evidence is given as the log-odds of left, which add up.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from resight.data.annotation import Annotation
from resight.data.times import posix_seconds
from resight.runtime.arrays import Arrays, Floats, Indices
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.chip import cut_chip
from resight.vision.correlation import correlation_where_known

#: Part of the cache keys. Raise it whenever `_scenery` comes to give other numbers.
CACHE_VERSION = 1

#: The longest pause within a walk. After it, a frame says next to nothing about the following one.
MAX_PAUSE_SECONDS = 90
#: What one frame says about the next fades by a factor of e in so many seconds.
FADING_SECONDS = 30
#: Even without a pause, it is not certain: this allows for a turn, or another animal, in one step of twenty.
MAX_PERSISTENCE = 0.9
#: A box that has moved by this fraction of its width has surely walked. Less may be a turn of the head or the tail.
FULL_STRIDE = 0.25
#: The log-odds that such a stride gives, which are a probability of 0.88.
STRIDE_LOG_ODDS = 2.0

#: Scenery is compared in squares of so many pixels a side, less any shading that is broader than so many pixels.
#: What remains is detail, which two photos share only if the camera has not moved.
SCENERY_SIDE = 64
SHADING_SIGMA = 2
#: Added to a grey level before its logarithm, so that the noise in deep shadow is no detail.
SHADOW_FLOOR = 8
#: The share of the height, at the top and at the bottom, in which all cameras of one make print a like banner.
BANNER_HEIGHT = 0.12
#: Two frames are of one camera if their scenery correlates this well, over at least so many pixels. On the synthetic
#: camera traps, one camera's frames get 1 and those of two cameras less than 0.1.
MIN_CORRELATION = 0.5
MIN_SHARED_PIXELS = 200


@dataclass(frozen=True)
class Walk:
    """The n frames, at least two, in which one camera saw one animal pass. They are in the order of time."""

    places: Indices  # (n,) where they are among the annotations
    persistence: Floats  # (n - 1,) for each step, the probability that the side stays less that of a turn
    heading: Floats  # (n,) the log-odds of left, from how the box moves into and out of each frame


def find_walks(annotations: Sequence[Annotation], cache: Cache) -> list[Walk]:
    """Return the walks among some annotations. Those take a box and a time, and one animal in each frame."""
    walks = []
    sequences = _close_in_time(annotations)
    frames = [annotations[place] for sequence in sequences for place in sequence]
    run_all(partial(_cached_scenery, cache=cache), frames, "Following the animals")
    for sequence in sequences:
        for places in _by_camera(sequence, annotations, cache):
            if len(places) > 1:
                walks.append(_walk(places, [annotations[place] for place in places]))
    return walks


def along_walks(log_odds: Floats, walks: Sequence[Walk]) -> Floats:
    """Return the annotations' log-odds of left, (n,), with what their walks add: the heading, and the other frames."""
    result = log_odds.copy()
    for walk in walks:
        own = log_odds[walk.places] + walk.heading
        from_earlier = _passed_on(own, walk.persistence)
        from_later = _passed_on(own[::-1], walk.persistence[::-1])[::-1]
        result[walk.places] = own + from_earlier + from_later
    return result


def _passed_on(own: Floats, persistence: Floats) -> Floats:
    """Return the log-odds that each frame gets from all those before it, as in a Markov chain of two states."""
    received = np.zeros(len(own))
    for step, kept in enumerate(persistence):
        received[step + 1] = 2 * np.arctanh(kept * np.tanh((own[step] + received[step]) / 2))
    return received


def _close_in_time(annotations: Sequence[Annotation]) -> list[Indices]:
    """Return the places of the lone, boxed animals with a time of day, in sequences that have no long pause."""
    animals_in = Counter(annotation.photo.picture for annotation in annotations)
    usable = [
        place
        for place, annotation in enumerate(annotations)
        if annotation.bbox and annotation.has_time_of_day and animals_in[annotation.photo.picture] == 1
    ]
    usable.sort(key=lambda place: (posix_seconds(annotations[place].time), annotations[place].key))
    pauses = np.diff([posix_seconds(annotations[place].time) for place in usable])
    sequences = np.split(np.array(usable, int), np.flatnonzero(pauses > MAX_PAUSE_SECONDS) + 1)
    return [sequence for sequence in sequences if len(sequence) > 1]


def _by_camera(sequence: Indices, annotations: Sequence[Annotation], cache: Cache) -> list[list[int]]:
    """Part a sequence so that each frame follows one of the same scenery, after no long pause."""
    parts: list[list[int]] = []
    for place in sequence.tolist():
        frame = annotations[place]
        for part in reversed(parts):
            if _follows(frame, annotations[part[-1]], cache):
                part.append(place)
                break
        else:
            parts.append([place])
    return parts


def _follows(frame: Annotation, earlier: Annotation, cache: Cache) -> bool:
    if posix_seconds(frame.time) - posix_seconds(earlier.time) > MAX_PAUSE_SECONDS:
        return False
    first, second = (_cached_scenery(each, cache)["detail"].astype(float) for each in (earlier, frame))
    return correlation_where_known(first, second, MIN_SHARED_PIXELS) >= MIN_CORRELATION


def _walk(places: Sequence[int], frames: Sequence[Annotation]) -> Walk:
    pauses = np.diff([posix_seconds(frame.time) for frame in frames])
    persistence = MAX_PERSISTENCE * np.exp(-pauses / FADING_SECONDS)

    left, _, width, _ = np.array([frame.box for frame in frames], float).T
    strides = -np.diff(left + width / 2) / np.maximum(width[1:], width[:-1])  # to the left, in widths of the box
    of_step = STRIDE_LOG_ODDS * persistence * np.clip(strides / FULL_STRIDE, -1, 1)
    of_step[pauses == 0] = 0  # nothing says which of the two frames came first
    heading = (np.append(of_step, 0) + np.append(0, of_step)) / 2  # a step's two frames share its evidence
    return Walk(np.array(places), persistence, heading)


def _cached_scenery(annotation: Annotation, cache: Cache) -> Arrays:
    return cache.fetch("sceneries", digest(CACHE_VERSION, annotation.key), lambda: {"detail": _scenery(annotation)})


def _scenery(annotation: Annotation) -> Floats:
    """Return the detail in a thumbnail of the whole frame, with NaN in and around the box, and for the banners."""
    photo = annotation.photo
    grey = cut_chip(Annotation(photo), 2 * SCENERY_SIDE).pixels.mean(axis=2)
    small = np.log(cv2.resize(grey, (SCENERY_SIDE, SCENERY_SIDE), interpolation=cv2.INTER_AREA) + SHADOW_FLOOR)
    detail = small - cv2.GaussianBlur(small, (0, 0), SHADING_SIGMA)

    x, y, width, height = np.array(annotation.box) / [photo.width, photo.height, photo.width, photo.height]
    centres = (np.arange(SCENERY_SIDE) + 0.5) / SCENERY_SIDE
    margin = (SHADING_SIGMA + 1) / SCENERY_SIDE  # as far as the blur carries the animal
    in_rows = abs(centres - y - height / 2) < height / 2 + margin
    in_columns = abs(centres - x - width / 2) < width / 2 + margin
    detail[np.outer(in_rows, in_columns)] = np.nan
    detail[abs(centres - 1 / 2) > 1 / 2 - BANNER_HEIGHT] = np.nan
    return np.asarray(detail, np.float16)
