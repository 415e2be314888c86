"""Looking again for what an animal's first searches missed, and for what would show it to be two.

An animal is looked for by its best photos of each side, among the annotations that those have no score with yet. That
is due again when it gains a better photo, doubles its visits or merges with another individual. An animal that was seen
once is the likeliest to be a missed match, and gets a deeper search. One with a given name is compared with the other
named animals only here.

Each of its `cuts` is also given a few scores, so that the verifier is asked about it before any person is.

Nothing waits for this. It only adds scores, from which links and questions follow as from any others.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from resight.catalogue.animal import Animal
from resight.catalogue.candidates import scored_pairs
from resight.catalogue.cuts import cuts_of, pairs_across
from resight.catalogue.gallery import comparable_with, other_animals, rows_of
from resight.catalogue.records import Entry, Score, Search, SearchOutcome, SearchResults
from resight.catalogue.searcher import Depth, Searcher
from resight.catalogue.searching import save_results
from resight.catalogue.state import State
from resight.catalogue.store import CatalogueStore
from resight.data.annotation import USUAL_QUALITY
from resight.runtime.arrays import Mask

PHOTOS_PER_SIDE = 2
SEEN_ONCE = Depth(verified=40, in_full=40, kept=5)
SEEN_OFTEN = Depth(verified=10, in_full=10, kept=5)
NAMED = Depth(verified=5, in_full=0, kept=3)  # only a clear match can put two given names in doubt
ACROSS_CUT = Depth(verified=3, in_full=3, kept=3)
#: Scores across one cut may join its sides, and so leave a larger cut that has none.
MAX_ROUNDS_ACROSS = 3


def due_to_look_again(state: State) -> list[Animal]:
    """The animals that are due, those with the latest photos first. None is, while any annotation is unsearched."""
    due = [] if state.unsearched else [state.graph[key] for key in state.ids_where(_is_key_of_due_animal)]
    return sorted(due, key=lambda animal: -animal.members[-1])


def look_again(catalogue: CatalogueStore, at_most: int) -> int:
    """Look again for so many of the animals that are due, and link. Returns how many. The caller holds the lock."""
    state = catalogue.state()
    animals = due_to_look_again(state)[:at_most]
    if not animals:
        return 0
    searcher = Searcher(catalogue, state)
    queries = defaultdict[Depth, list[Entry]](list)
    searches = []
    for animal in animals:
        for photo, record in _looks_to_take(state, animal):
            searches.append(record)
            if photo.id not in searcher.lost_ids:
                queries[_depth_for(animal)].append(photo)

    scores = []
    for depth, photos in queries.items():
        scores += searcher.round(state, photos, partial(_not_yet_scored, state), depth)
    scores += _across_cuts(searcher, state, animals)
    save_results(catalogue, SearchResults(searches, list(dict.fromkeys(scores))), state.model)
    return len(animals)


def best_photos(entries: Iterable[Entry]) -> list[Entry]:
    """The best few of an animal's annotations for each side, best first."""
    by_side = defaultdict[str | None, list[Entry]](list)
    for entry in sorted(entries, key=_merit, reverse=True):
        by_side[entry.given_viewpoint].append(entry)
    return [entry for photos in by_side.values() for entry in photos[:PHOTOS_PER_SIDE]]


def _merit(entry: Entry) -> tuple[float, float, int]:
    """What an animal's photos are ranked by: their stated quality, then the size of their box, then their age."""
    whole_photo = (0, 0, entry.photo.width, entry.photo.height)
    _, _, width, height = entry.redrawn or (json.loads(entry.cells["bbox"]) if "bbox" in entry.cells else whole_photo)
    return float(entry.cells.get("quality", USUAL_QUALITY)), width * height, -entry.id


def _is_key_of_due_animal(state: State, annotation_id: int) -> bool:
    animal = state.graph[annotation_id]
    return annotation_id == animal.key and bool(_looks_to_take(state, animal))


def _looks_to_take(state: State, animal: Animal) -> list[tuple[Entry, Search]]:
    """The best photos by which the animal has not been looked for as it is now, each with the record to store."""
    # The stage changes when the visits double, and after a merge.
    stage = f"visits {animal.visit_count.bit_length()}, names {max(len(animal.names), 1)}"
    searchable = [entry for entry in animal.entries.values() if state.outcome(entry.id) == SearchOutcome.COMPLETE]
    looks = [(photo, Search.again(photo, stage)) for photo in best_photos(searchable)]
    return [(photo, record) for photo, record in looks if record.search_key not in state.searches]


def _depth_for(animal: Animal) -> Depth:
    if animal.has_given_name:
        return NAMED
    return SEEN_ONCE if animal.visit_count == 1 else SEEN_OFTEN


def _not_yet_scored(state: State, query: Entry) -> Mask:
    return other_animals(state, query) & ~rows_of(state, (pair.b for pair in scored_pairs(state, [query])))


def _across_cuts(searcher: Searcher, state: State, animals: Sequence[Animal]) -> list[Score]:
    """Scores for the cuts of these animals that have none, by the best photo of each viewpoint on one side."""
    found: list[Score] = []
    for _ in range(MAX_ROUNDS_ACROSS):
        far_sides: dict[int, set[int]] = {}  # by query
        for animal in animals:
            for cut in cuts_of(state, animal):
                if not pairs_across(state, animal, cut.side):
                    near = sorted((animal.entries[each] for each in cut.side & animal.entries.keys()), key=_merit)
                    queries = {entry.given_viewpoint: entry.id for entry in near if entry.id not in searcher.lost_ids}
                    far_sides |= dict.fromkeys(queries.values(), animal.entries.keys() - cut.side)
        queries_now = [state.entries[query_id] for query_id in far_sides]
        scores = searcher.round(state, queries_now, partial(_far_side, state, far_sides), ACROSS_CUT)
        state = state.with_results(SearchResults(scores=scores))
        found += scores
    return found


def _far_side(state: State, far_sides: dict[int, set[int]], query: Entry) -> Mask:
    return comparable_with(state, query) & rows_of(state, far_sides[query.id])
