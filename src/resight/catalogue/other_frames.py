"""Giving a catalogue's annotations the other frames of their stations, so that their scenery is not described.

An annotation draws only on the frames that were added with it or before it. So later cards change no description, and
the index and the stored scores stay valid. Scenery that is left out of either photo of a pair cannot match.
"""

from dataclasses import replace
from functools import cache as remembering
from functools import partial
from itertools import groupby

from resight.catalogue.lost_photos import is_lost
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.data.annotation import Annotation
from resight.runtime.cache import Cache
from resight.vision.description import Extractor
from resight.vision.other_frames import StationFrames


class FramedAnnotations:
    """A state's annotations as `extractor` is to describe them. They have no other frames unless it uses them."""

    def __init__(self, state: State, extractor: Extractor, cache: Cache) -> None:
        self._frames = StationFrames()
        self._is_lost = remembering(partial(is_lost, cache=cache))
        self._by_id: dict[int, Annotation] = {}
        if not extractor.background:
            return
        at_stations = [entry for entry in state.entries.values() if entry.station]
        for _, added_together in groupby(at_stations, lambda entry: entry.transaction):
            entries = list(added_together)
            self._frames.add(entry.annotation for entry in entries)
            self._by_id |= {entry.id: self._with_frames(entry) for entry in entries if entry.id not in state.set_aside}

    def of(self, entry: Entry) -> Annotation:
        """The entry's annotation, with its other frames. An entry that is not stored yet may draw on them all."""
        return self._by_id.get(entry.id) or self._with_frames(entry)

    def _with_frames(self, entry: Entry) -> Annotation:
        annotation = self._frames.attach_to(entry.annotation)
        if not annotation.other_frames:
            return annotation
        intact = tuple(frame for frame in annotation.other_frames if not self._is_lost(frame))
        return replace(annotation, other_frames=intact)
