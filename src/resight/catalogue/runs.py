"""Runs: the frames of one station that follow each other within minutes, with one animal in each.

A run is what time and place alone suggest. `bursts` then parts it where its frames disagree.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from resight.catalogue.events import EventKind
from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.data.times import posix_seconds
from resight.features.columns import cell_of

#: The longest pause within a run. It spans a camera's recovery, an animal that sniffs about out of view, and the drift
#: between two cameras' clocks. A longer one would save few questions, and would more often join two animals.
MAX_PAUSE_SECONDS = 180


def find_runs(state: State, entries: Sequence[Entry]) -> list[list[Entry]]:
    """Each run of two or more frames, in the order of time. `entries` are all those of some stations.

    A frame with several animals ends a run, since the one that stays may not be the one that came first.
    """
    crowded = _crowded_pictures(state, entries)
    frames = [entry for entry in entries if state.is_active(entry.id) or entry.photo.picture in crowded]
    runs = []
    for sequence in sequences(frame for frame in frames if not _is_never_grouped(state, frame)):
        for is_crowded, stretch in groupby(sequence, lambda frame: frame.photo.picture in crowded):
            if not is_crowded:
                runs.append(list(stretch))
    return [run for run in runs if len(run) > 1]


def sequences(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The entries that have a station and a time of day, parted at each other station and each long pause."""
    frames = sorted(filter(_is_timed_frame, entries), key=lambda frame: (frame.station, seconds_of(frame)))
    found: list[list[Entry]] = []
    for frame in frames:
        if found and _follows(frame, found[-1][-1]):
            found[-1].append(frame)
        else:
            found.append([frame])
    return found


def seconds_of(frame: Entry) -> float:
    """The frame's time, in seconds since 1970."""
    return posix_seconds(frame.annotation.time)


def _follows(frame: Entry, earlier: Entry) -> bool:
    return frame.station == earlier.station and seconds_of(frame) - seconds_of(earlier) <= MAX_PAUSE_SECONDS


def _is_timed_frame(entry: Entry) -> bool:
    """Whether it has a station and a time of day. Dates alone would join a whole day's frames."""
    return entry.station is not None and entry.annotation.has_time_of_day


def _crowded_pictures(state: State, entries: Sequence[Entry]) -> set[str]:
    """The pictures with several animals. One that is set aside counts, but not a box that a person has excluded."""
    animals = defaultdict[str, float](float)
    for entry in entries:
        if state.is_active(entry.id) or (state.reason_set_aside(entry.id) and "bbox" in entry.cells):
            animals[entry.photo.picture] += _stated_count(entry)
    return {picture for picture, count in animals.items() if count > 1}


def _stated_count(entry: Entry) -> float:
    """How many animals the row stands for. Camtrap DP and many sheets have one row, with a `count`, for a group."""
    try:
        return max(1, float(cell_of(entry.annotation, "count") or 1))
    except ValueError:
        return 1


def _is_never_grouped(state: State, frame: Entry) -> bool:
    """Whether more is known about the frame than a guess could add.

    A table gave its encounter, its burst was undone, or a person moved its box to another animal.
    """
    for event in state.history.about(frame.id):
        undoes_burst = event.kind == EventKind.REVOKE and state.history.target_of(event).kind == EventKind.BURST
        if undoes_burst or event.kind == EventKind.LEAVES:
            return True
    return "encounter" in frame.cells
