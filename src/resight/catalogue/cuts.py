"""Where an animal could come apart: the cuts of its photos that one answer, one link or a name alone holds together.

Think of a graph of the animal's visits, whose edges are the answers, the links and the clear matches. As in Crall's
thesis, the animal is settled if no single edge holds that graph together. An edge that does is a bridge. A name is no
edge, so the parts that only a name joins are cuts too. So is an answer that overruled another, since two people, or
one person twice, have then disagreed, however well the photos match.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from resight.catalogue.animal import Animal
from resight.catalogue.candidates import CandidatePair, best_first
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.records import Caveat
from resight.catalogue.state import State, once_per_state
from resight.runtime.union_find import UnionFind

#: From this probability up, a pair of photos holds two visits together as an answer would.
CLEAR_MATCH = 0.9

Edge = tuple[int, int]


class Cut(NamedTuple):
    """One side of an animal, against the rest of it."""

    side: frozenset[int]  # annotation ids, and those of any former boxes
    is_bridge: bool  # otherwise only a name holds it to the rest


@once_per_state
def inner_pairs(state: State, animal: Animal) -> list[CandidatePair]:
    """The scored pairs among the animal's own annotations, best first, with the lower id as `a`."""
    ids = {entry.search_key: entry.id for entry in animal.entries.values()}
    pairs = []
    for key, query in ids.items():
        for score in state.scores.involving(key):
            if score.candidate in ids and score.query == key:
                a, b = sorted((query, ids[score.candidate]))
                pairs.append(CandidatePair(score.p, a, b, score.linkable, score.caveat))
    return best_first(pairs)


def pairs_across(state: State, animal: Animal, side: frozenset[int]) -> list[CandidatePair]:
    """The `inner_pairs` that have `a` on this side and `b` on the other."""
    pairs = [pair for pair in inner_pairs(state, animal) if (pair.a in side) != (pair.b in side)]
    return [pair if pair.a in side else pair._replace(a=pair.b, b=pair.a) for pair in pairs]


@once_per_state
def cuts_of(state: State, animal: Animal) -> list[Cut]:
    """The cuts of the animal that have active annotations on both sides. A settled animal has none."""
    if animal.visit_count < 2:
        return []
    stated = [(event.a, event.b) for event in _joining_events(animal)]
    already = {frozenset(edge) for edge in stated}
    matches = [
        (pair.a, pair.b)
        for pair in inner_pairs(state, animal)
        if pair.p >= CLEAR_MATCH
        and Caveat.NO_EVIDENCE_OF_SAME not in pair.caveat
        and frozenset((pair.a, pair.b)) not in already
    ]
    units = _units(animal)
    parts, bridged = _parts_and_bridges(units, [(units[a][0], units[b][0]) for a, b in stated + matches])

    cuts = [Cut(frozenset(side), is_bridge=True) for side in bridged]
    for answer in _disputed_answers(state, animal):
        side = side_of(animal, answer)
        if not any((answer.a in cut.side) != (answer.b in cut.side) for cut in cuts):
            cuts.append(Cut(side, is_bridge=True))
    if len(parts) > 1:
        cuts += [Cut(frozenset(part), is_bridge=False) for part in parts[len(parts) == 2 :]]  # two parts have one cut
    return [cut for cut in cuts if 0 < len(cut.side.intersection(animal.entries)) < len(animal.entries)]


def side_of(animal: Animal, link: Event) -> frozenset[int]:
    """The nodes that stay with `link.a` if the link goes. Empty if other events would still join it to `link.b`."""
    units = _units(animal)
    joined = UnionFind((unit[0], node) for node, unit in units.items())
    for event in _joining_events(animal):
        if event != link:
            joined.join(event.a, event.b)
    side = frozenset(node for node in units if joined.find(node) == joined.find(link.a))
    return frozenset() if link.b in side else side


def _joining_events(animal: Animal) -> Iterator[Event]:
    """The answers and the model's links within the animal."""
    for event in animal.events:
        if event.kind == EventKind.POSITIVE and event.source != Source.TABLE and animal.holds_both(event):
            yield event


def _disputed_answers(state: State, animal: Animal) -> list[Event]:
    """The answers "same" within the animal that overruled an answer "different"."""
    overrulings = animal.events_of(EventKind.OVERRULE)
    disputes = {each.transaction for each in overrulings if state.history.target_of(each).kind == EventKind.NEGATIVE}
    return [
        event for event in _joining_events(animal) if event.transaction in disputes and event.source == Source.PERSON
    ]


def _units(animal: Animal) -> dict[int, list[int]]:
    """For each node, all those that no cut parts from it: its visit, or what a person kept together in a split."""
    kept = [event for event in animal.events_of(EventKind.KEPT) if animal.holds_both(event)]
    together = UnionFind((animal.visits.find(event.a), animal.visits.find(event.b)) for event in kept)
    by_root = defaultdict[int, list[int]](list)
    for node in sorted(node for node in animal.nodes if isinstance(node, int)):
        by_root[together.find(animal.visits.find(node))].append(node)
    return {node: unit for unit in by_root.values() for node in unit}


def _parts_and_bridges(units: dict[int, list[int]], edges: Sequence[Edge]) -> tuple[list[list[int]], list[list[int]]]:
    """The nodes of each connected part of the graph, and those beyond each bridge. `edges` join units' first nodes.

    This is Tarjan's depth-first search. A unit's subtree hangs on a bridge if no other edge leads from it to a unit
    that was reached earlier.
    """
    adjacent = defaultdict[int, list[tuple[int, int]]](list)
    for number, (a, b) in enumerate(edges):
        adjacent[a].append((b, number))
        adjacent[b].append((a, number))

    reached: list[int] = []  # every node, in the order in which its unit was reached
    place: dict[int, int] = {}  # of each unit's first node in that list
    earliest: dict[int, int] = {}  # the first place that an edge from its subtree leads to
    parts = []
    bridged = []
    for root in units:
        if units[root][0] in place:
            continue
        path = [(root, -1, iter(adjacent[root]))]
        earliest[root] = place[root] = len(reached)
        reached += units[root]
        while path:
            unit, came_by, onward = path[-1]
            for other, edge in onward:
                if other not in place:
                    earliest[other] = place[other] = len(reached)
                    reached += units[other]
                    path.append((other, edge, iter(adjacent[other])))
                    break
                if edge != came_by:
                    earliest[unit] = min(earliest[unit], place[other])
            else:
                path.pop()
                if path and earliest[unit] == place[unit]:
                    bridged.append(reached[place[unit] :])
                elif path:
                    earliest[path[-1][0]] = min(earliest[path[-1][0]], earliest[unit])
        parts.append(reached[place[root] :])
    return parts, bridged
