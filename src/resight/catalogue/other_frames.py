"""Giving a catalogue's annotations the other frames of their stations, so that their scenery is not described.

An annotation draws only on the frames that were added with it or before it. So later cards change no description, and
the index and the stored scores stay valid. Scenery that is left out of either photo of a pair cannot match.
"""

from dataclasses import replace
from functools import cache as remembering
from functools import partial
from itertools import groupby

from resight.catalogue.lost_photos import is_lost
from resight.catalogue.records import Entry, station_of
from resight.catalogue.state import State
from resight.data.annotation import Annotation
from resight.runtime.cache import Cache
from resight.vision.description import Extractor
from resight.vision.other_frames import StationFrames


class FramedAnnotations:
    """A state's annotations as `extractor` is to describe them. They have no other frames unless it uses them."""

    def __init__(self, state: State, extractor: Extractor, cache: Cache) -> None:
        self._state = state
        self._uses_frames = extractor.background
        self._is_lost = remembering(partial(is_lost, cache=cache))
        self._frames: dict[str, StationFrames] = {}  # by station, once one of its annotations was asked for
        self._by_id: dict[int, Annotation] = {}

    def of(self, entry: Entry) -> Annotation:
        """The entry's annotation, with its other frames. An entry that is not stored yet may draw on them all."""
        if not (self._uses_frames and entry.station):
            return entry.annotation
        if entry.station not in self._frames:
            self._frames[entry.station] = self._go_through(entry.station)
        return self._without_lost(self._by_id.get(entry.id) or self._frames[entry.station].attach_to(entry.annotation))

    def _go_through(self, station: str) -> StationFrames:
        """Give each of a station's annotations the frames that there were when it was added. Returns them all."""
        frames = StationFrames()
        at_station = [self._state.entries[each] for each in self._state.ids_with(station_of, station)]
        for _, added_together in groupby(at_station, lambda entry: entry.transaction):
            entries = list(added_together)
            frames.add(entry.annotation for entry in entries)
            described = [entry for entry in entries if not self._state.reason_set_aside(entry.id)]
            self._by_id |= {entry.id: frames.attach_to(entry.annotation) for entry in described}
        return frames

    def _without_lost(self, annotation: Annotation) -> Annotation:
        intact = tuple(frame for frame in annotation.other_frames if not self._is_lost(frame))
        return annotation if intact == annotation.other_frames else replace(annotation, other_frames=intact)
