"""The group step of identify: taking the frames of one visit to a camera station for one animal.

A burst is a run (`runs`), or a part of one whose frames do not disagree. Frames that cannot be compared never disagree,
which is how a burst joins the two flanks that facing cameras see. It is stored as `BURST` events from the model.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import chain, islice, pairwise
from math import isnan

from resight.catalogue.cameras import camera_codes
from resight.catalogue.caveats import caveats_of
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.identity_graph import Joining
from resight.catalogue.linking import link_automatically
from resight.catalogue.lost_photos import lost_entries
from resight.catalogue.other_frames import FramedAnnotations
from resight.catalogue.records import Caveat, Entry, station_of
from resight.catalogue.runs import find_runs, seconds_of, sequences
from resight.catalogue.state import State
from resight.catalogue.store import CatalogueStore, LostModel
from resight.data.annotation import USUAL_QUALITY
from resight.data.sheets import squash
from resight.data.viewpoints import viewpoint_distance
from resight.model.linking import EVEN_ODDS
from resight.runtime.union_find import UnionFind
from resight.verifier import Verifier
from resight.vision.sides import given_viewpoint

#: Each frame is verified against so many comparable ones before it, so that a match can reach past two poor frames.
FRAMES_COMPARED = 3
#: A burst is searched for by so many of its frames: two for each of two facing cameras.
MAX_BEST_FRAMES = 4

GROUPED = "grouped"  # the key under which a lineage keeps the last step at which the bursts were up to date

IdPair = tuple[int, int]


class Comparison(Enum):
    """What the verifier makes of two frames that could show the same markings."""

    MATCH = auto()  # likelier one animal than not, and not by their scenery
    MISMATCH = auto()  # surely different, and of one side
    NO_MATCH = auto()  # as with two animals, but also with one that has turned round or is blurred


def group_bursts(catalogue: CatalogueStore) -> None:
    """Bring the catalogue's bursts up to date with its frames. The caller holds the lock on adding and searching."""
    stored = catalogue.state()
    frames = _frames_to_group(stored)
    moved_apart = _moved_apart(stored, frames)
    state = stored.after(moved_apart)
    runs = [run for run in find_runs(state, frames) if _is_open(state, run) and not lost_entries(run, catalogue.cache)]
    if not (runs or moved_apart):
        stored.lineage.keep(GROUPED, None)
        return
    try:
        comparisons = _compare(state, runs, catalogue.verifier(state.model))
    except LostModel:  # identify says so, and the frames are grouped once it is back
        return
    joins = [join for run, within in zip(runs, comparisons, strict=True) for join in joins_within(run, within)]

    with catalogue.transaction() as transaction:  # from its own state, since a reviewer may have answered meanwhile
        transaction.append(_moved_apart(transaction.state, frames))
        transaction.append(_now_parted(transaction.state, runs, joins))
        transaction.append(burst_events(transaction.state, joins))
        link_automatically(transaction)
    if transaction.id == stored.revision + 1:  # otherwise what was answered meanwhile has yet to be looked at
        transaction.state.lineage.keep(GROUPED, None)


def _frames_to_group(state: State) -> list[Entry]:
    """All the entries of the stations at which something has changed since their frames were last grouped."""
    _, changed = state.lineage.recall(GROUPED) or (None, state.entries.keys())
    stations = {state.entries[annotation_id].station for annotation_id in changed} - {None}
    return [
        state.entries[frame]
        for frame in sorted(each for station in stations for each in state.ids_with(station_of, station))
    ]


def joins_within(run: Sequence[Entry], comparisons: Mapping[IdPair, Comparison]) -> list[IdPair]:
    """The pairs of frames' ids that join a run into its bursts, surest first.

    Frames that match are joined first, and then neighbours in time, each from the shortest pause to the longest. Two
    frames stay apart if the parts that they belong to by then disagree. So a run is parted where it pauses longest.
    """

    def pause(pair: tuple[Entry, Entry]) -> float:
        return seconds_of(pair[1]) - seconds_of(pair[0])

    frames = {frame.id: frame for frame in run}
    matches = [(frames[a], frames[b]) for (a, b), found in comparisons.items() if found == Comparison.MATCH]
    parts = UnionFind[int]()
    joins = []
    for earlier, later in sorted(matches, key=pause) + sorted(pairwise(run), key=pause):
        if parts.find(earlier.id) == parts.find(later.id):
            continue
        if _may_be_one_species(earlier, later) and not _disagree(parts, earlier.id, later.id, comparisons):
            parts.join(earlier.id, later.id)
            joins.append((earlier.id, later.id))
    return joins


def burst_events(state: State, joins: Sequence[IdPair]) -> list[Event]:
    """The events for the joins that are new. Like a link, a burst merges no individuals and overrules nobody."""
    joining = Joining.starting_from(state.graph)
    return [Event(EventKind.BURST, a, b, source=Source.MODEL) for a, b in joins if joining.join_unless_reserved(a, b)]


def best_frames(state: State, due: Sequence[Entry], keypoint_count: Callable[[Entry], int]) -> set[int]:
    """The ids to search for, of these annotations: the best frames of each burst, and all that are in none.

    The best are large, and rich in keypoints. Each camera and side has its best one chosen before any has a second.
    """

    def merit(frame: Entry) -> tuple[int, float]:
        _, _, width, height = frame.annotation.box
        return frame.annotation.quality or USUAL_QUALITY, keypoint_count(frame) * (width * height) ** 0.5

    bursts = defaultdict[int, list[Entry]](list)
    for entry in due:
        bursts[min(state.burst_of(entry.id), default=entry.id)].append(entry)
    best: set[int] = set()
    for frames in bursts.values():
        if len(frames) > MAX_BEST_FRAMES:
            frames = _views_in_turn(sorted(frames, key=merit, reverse=True))
        best.update(frame.id for frame in frames[:MAX_BEST_FRAMES])
    return best


def _views_in_turn(frames: Sequence[Entry]) -> list[Entry]:
    """The first frame of each camera and side, then the second of each, and so on."""
    seen = Counter[tuple[int, str | None]]()
    turn = {}
    for frame, camera in zip(frames, camera_codes(frames), strict=True):
        view = camera, frame.annotation.viewpoint
        turn[frame.id] = seen[view]
        seen[view] += 1
    return sorted(frames, key=lambda frame: turn[frame.id])


def _burst_events(state: State, frames: Iterable[Entry]) -> list[Event]:
    """The `BURST` events in force on these frames, oldest first."""
    events = {event for frame in frames for event in state.history.about(frame.id) if event.kind == EventKind.BURST}
    return sorted(events, key=lambda event: event.id)


def _moved_apart(state: State, frames: Sequence[Entry]) -> list[Event]:
    """Revoke the events whose two frames a later table has moved apart, by correcting a time or a station."""
    events = _burst_events(state, frames)
    if not events:
        return []
    together = UnionFind((sequence[0].id, frame.id) for sequence in sequences(frames) for frame in sequence)
    return [_withdrawal(event) for event in events if together.find(event.a) != together.find(event.b)]


def _now_parted(state: State, runs: Sequence[Sequence[Entry]], joins: Sequence[IdPair]) -> list[Event]:
    """Revoke the events whose two frames these runs no longer join, since frames that came later tell them apart."""
    run_of = UnionFind((run[0].id, frame.id) for run in runs for frame in run)
    parts = UnionFind(joins)
    events = (event for event in _burst_events(state, chain(*runs)) if run_of.find(event.a) == run_of.find(event.b))
    return [_withdrawal(event) for event in events if parts.find(event.a) != parts.find(event.b)]


def _withdrawal(event: Event) -> Event:
    """A revocation that names no frames. Unlike the undoing of a burst, it leaves them free to be grouped again."""
    return Event(EventKind.REVOKE, value=str(event.id), source=Source.MODEL)


def _is_open(state: State, run: Sequence[Entry]) -> bool:
    """Whether the run has several animals, and one of them has no individual yet."""
    animals = {state.graph[frame.id] for frame in run}
    return len(animals) > 1 and not all(animal.name for animal in animals)


def _compare(state: State, runs: Sequence[Sequence[Entry]], verifier: Verifier) -> list[dict[IdPair, Comparison]]:
    """For each run, how its comparable frames compare. A pair that the verifier calls incomparable is left out.

    Parting frames claims nothing about their animals, and costs a question at worst. So it needs no error budget, and
    also goes by the probabilities of a model that does not know the species.
    """
    frames = [(number, a, b) for number, run in enumerate(runs) for a, b in _comparable_pairs(run)]
    framed = FramedAnnotations(state, verifier.model.features.extractor, verifier.cache)
    pairs = [(framed.of(a), framed.of(b)) for _, a, b in frames]
    verdicts = verifier.verify_pairs(pairs)
    caveats = caveats_of(pairs, verdicts, verifier)

    comparisons: list[dict[IdPair, Comparison]] = [{} for _ in runs]
    for (number, a, b), verdict, caveat in zip(frames, verdicts.to_dict("records"), caveats, strict=True):
        sides_known = verifier.model.sides or (given_viewpoint(a.annotation) and given_viewpoint(b.annotation))
        if verdict["p_positive"] > EVEN_ODDS and Caveat.SCENERY not in caveat:
            comparisons[number][a.id, b.id] = Comparison.MATCH
        elif verdict["decision"] == "negative" and sides_known:
            comparisons[number][a.id, b.id] = Comparison.MISMATCH
        elif verdict["decision"] != "incomparable":
            comparisons[number][a.id, b.id] = Comparison.NO_MATCH
    return comparisons


def _comparable_pairs(run: Sequence[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """Each frame after the latest few that show its side or, where a side is not given, are from its camera."""
    camera = {frame.id: code for frame, code in zip(run, camera_codes(run), strict=True)}

    def are_comparable(a: Entry, b: Entry) -> bool:
        distance = viewpoint_distance(given_viewpoint(a.annotation), given_viewpoint(b.annotation))
        return camera[a.id] == camera[b.id] if isnan(distance) else distance <= 1

    for place, frame in enumerate(run):
        comparable = (earlier for earlier in reversed(run[:place]) if are_comparable(earlier, frame))
        for earlier in islice(comparable, FRAMES_COMPARED):
            yield earlier, frame


def _may_be_one_species(a: Entry, b: Entry) -> bool:
    return len({squash(frame.cells["species"]) for frame in (a, b) if "species" in frame.cells}) < 2


def _disagree(parts: UnionFind[int], a: int, b: int, comparisons: Mapping[IdPair, Comparison]) -> bool:
    """Whether two frames' parts have more mismatches between them than matches.

    An animal that turns, or looks into the camera, matches none of its other frames. So a mere lack of a match counts
    only if each part has shown that it can be matched, by having a match of its own.
    """
    two_parts = {parts.find(a), parts.find(b)}
    between = Counter[Comparison]()
    with_a_match = set()
    for (first, second), comparison in comparisons.items():
        if {parts.find(first), parts.find(second)} == two_parts:
            between[comparison] += 1
        if comparison == Comparison.MATCH:
            with_a_match.add(parts.find(first))
    mismatches = between[Comparison.MISMATCH]
    if two_parts <= with_a_match:
        mismatches += between[Comparison.NO_MATCH]
    return mismatches > between[Comparison.MATCH]
