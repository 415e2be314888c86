"""The rules on bursts and on guarded scores, on states built by hand."""

from datetime import datetime, timedelta
from itertools import pairwise

import pytest
from helpers import EAGER
from states import bursts, names, questions

from resight.catalogue.bursts import Comparison, burst_events, joins_within
from resight.catalogue.caveats import with_unfamiliar_searches
from resight.catalogue.corrections import split
from resight.catalogue.deployments import deployments_of, stated_deployments
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.labels import confirmed_identities
from resight.catalogue.linking import with_automatic_events
from resight.catalogue.questions import Reply, answer
from resight.catalogue.records import AdoptedModel, Caveat, Entry, Score, Search, SearchOutcome, SearchResults
from resight.catalogue.runs import find_runs
from resight.catalogue.state import State
from resight.catalogue.statuses import standings
from resight.catalogue.undoing import revoke, undo
from resight.data.deployments import Deployment
from resight.data.photos import Photo
from resight.model.guards import reasons
from resight.runtime.union_find import connected_components
from resight.web.review import individuals, views

NOON = datetime(2024, 5, 1, 12)
SURE = 0.99
NO = 0.01
SCENERY = Caveat.of(reasons.SHARED_SCENERY)
UNFAMILIAR = Caveat.of(reasons.UNFAMILIAR)
OTHER_SIDE = Caveat.of(reasons.MAYBE_OPPOSITE_SIDES)


def frames(seconds, pictures=None, linking=EAGER, **columns):
    """A state with no searches. Annotation k was taken at station A, `seconds[k - 1]` after noon."""
    entries = []
    for row, after_noon in enumerate(seconds):
        picture = pictures[row] if pictures else str(row)
        cells = {"image_id": str(row + 1), "station": "A", "time": str(NOON + timedelta(seconds=after_noon))}
        cells |= {column: values[row] for column, values in columns.items()}
        photo = Photo(b"", picture, 9, 9, picture=picture)
        entries.append(Entry(row + 1, 1, photo, None, {column: cell for column, cell in cells.items() if cell}))
    return State(1, AdoptedModel("", "", linking), entries)


def searched(state, scores=(), in_burst=()):
    """The state after its searches and automatic linking. A score is two ids, a probability and maybe a caveat."""
    keys = {entry.id: entry.search_key for entry in state.added}
    stored = []
    for a, b, p, *caveats in scores:
        caveat = caveats[0] if caveats else Caveat.NONE
        stored.append(Score(keys[a], keys[b], p, Caveat.NO_EVIDENCE_OF_SAME not in caveat, caveat))
    searches = [Search(key, 100, SearchOutcome.IN_BURST if k in in_burst else 0) for k, key in keys.items()]
    return saved(state.with_results(SearchResults(searches, stored)), [])


def saved(state, events):
    state = state.at_revision(state.revision + 1).after(events)
    return with_automatic_events(state)


def with_burst(state, *ids):
    return state.after(burst_events(state, list(pairwise(ids))))


def named(state, **ids):
    return state.after(Event(EventKind.NAME, k, value=name, source=Source.TABLE) for name, k in ids.items())


def runs(state):
    return [
        [frame.id for frame in run]
        for run in find_runs(state, [entry for entry in state.entries.values() if entry.station])
    ]


def parts(state, matches=(), mismatches=(), no_matches=()):
    """The number of each frame's burst, once the state's only run is parted by these comparisons."""
    comparisons = dict.fromkeys(matches, Comparison.MATCH) | dict.fromkeys(mismatches, Comparison.MISMATCH)
    comparisons |= dict.fromkeys(no_matches, Comparison.NO_MATCH)
    joins = joins_within(state.added, comparisons)
    return connected_components(len(state.added), [(a - 1, b - 1) for a, b in joins]).tolist()


def test_a_run_ends_at_a_long_pause_and_at_another_station():
    assert runs(frames([170, 0, 340, 530, 535, 536], station="AAAAAB")) == [[2, 1, 3], [4, 5]]


@pytest.mark.parametrize(
    "columns",
    [
        {"station": ["", ""], "group": ["g", "g"]},
        {"time": ["2024-05-01 00:00:00"] * 2},
        {"time": ["", ""]},
        {"encounter": ["first", "second"]},
        {"count": ["2", "2"]},
    ],
)
def test_no_run_without_station_and_clock_or_where_the_table_knows_better(columns):
    assert runs(frames([0, 1], **columns)) == []


def test_a_second_animal_ends_a_run_even_if_set_aside_but_not_once_a_person_excludes_its_box():
    state = frames([0, 5, 10, 10, 15, 20], pictures="abccde", bbox=["", "", "[0, 0, 4, 9]", "[5, 0, 4, 9]", "", ""])
    assert runs(state) == [[1, 2], [5, 6]]
    assert runs(state.after([Event(EventKind.EXCLUDE, 4, value="cut off", source=Source.TABLE)])) == [[1, 2], [5, 6]]
    assert runs(state.after([Event(EventKind.EXCLUDE, 4)])) == [[1, 2, 3, 5, 6]]


def test_a_run_is_parted_where_it_disagrees_and_each_facing_frame_goes_with_the_nearest():
    assert parts(frames([0, 1, 40, 41])) == [0, 0, 0, 0]
    assert parts(frames([0, 1, 40, 41]), mismatches=[(1, 3)]) == [0, 0, 1, 1]
    assert parts(frames([0, 5, 10]), matches=[(1, 3)], mismatches=[(1, 2), (2, 3)]) == [0, 1, 0]
    assert parts(frames([0, 5], species=["lynx", "fox"])) == [0, 1]


def test_one_chance_match_does_not_hold_two_animals_together():
    state = frames([0, 2, 40, 42])
    assert parts(state, matches=[(1, 2), (2, 3), (3, 4)], mismatches=[(1, 3), (2, 4)]) == [0, 0, 1, 1]


def test_a_frame_that_matches_nothing_stays_but_two_parts_that_each_match_within_are_parted():
    assert parts(frames([0, 2, 40]), matches=[(1, 2)], no_matches=[(1, 3), (2, 3)]) == [0, 0, 0]
    assert parts(frames([0, 2, 40, 42]), matches=[(1, 2), (3, 4)], no_matches=[(2, 3)]) == [0, 0, 1, 1]


def test_a_burst_is_one_question_by_its_best_frames_and_no_label():
    state = named(frames([0, 1, 2, 9000], linking=None), Ada=4)
    state = searched(with_burst(state, 1, 2, 3), [(3, 4, 0.7)], in_burst=[1])
    [question] = questions(state)
    shown = views.next_questions(state, questions(state)[0], [])["question"]["subject"]["photos"]
    assert [(photo["id"], photo["burst"]) for photo in shown] == [(3, [1, 2, 3]), (2, [1, 2, 3]), (1, [1, 2, 3])]

    state = saved(state, answer(state, question, Reply.SAME, 0))
    assert names(state) == ["Ada"] * 4
    assert confirmed_identities(state).by_annotation == {3: "Ada", 4: "Ada"}


def test_a_burst_merges_no_individuals_and_gives_way_to_names_without_a_question():
    assert names(with_burst(named(frames([0, 1, 2]), Ada=1, Bo=3), 1, 2, 3)) == ["Ada", "Ada", "Bo"]
    state = searched(named(with_burst(frames([0, 1]), 1, 2), Ada=1, Bo=2))
    assert (names(state), questions(state), bursts(state)) == (["Ada", "Bo"], [], {})


def test_two_boxes_of_one_photo_part_a_burst_that_matches_both_but_no_chain_of_bursts():
    state = frames([0, 1, 1000, 1001, 2000, 2000], pictures="abcdee")
    state = with_burst(with_burst(state, 1, 2), 3, 4)

    def after_answers(*pairs):
        return state.after(Event(EventKind.POSITIVE, a, b) for a, b in pairs)

    assert not after_answers((5, 1), (6, 2)).are_joined(1, 2)
    assert len(after_answers((5, 1), (2, 3), (4, 6)).animals) == 1


def test_a_burst_is_listed_once_undone_whole_and_not_guessed_again():
    state = searched(with_burst(frames([0, 1, 2]), 1, 2, 3), in_burst=[1])
    assert set(standings(state).values()) == {("R-0001", "new")}
    [listed] = [event for event in individuals.details(state, 2)["decisions"] if event["kind"] == "burst"]

    undone = saved(state, revoke(state, listed["id"]))
    assert (names(undone), undone.unsearched, runs(undone)) == (["", "R-0001", ""], {1, 2, 3}, [])
    assert names(saved(undone, undo(undone))) == ["R-0001"] * 3


def test_frames_are_searched_for_once_the_best_ones_leave_their_burst():
    state = searched(with_burst(frames([0, 1, 2]), 1, 2, 3), in_burst=[1, 3])
    assert not state.unsearched
    assert saved(state, [Event(EventKind.EXCLUDE, 2)]).unsearched == {1, 3}
    assert bursts(saved(state, split(state, [2]))) == {1: [1, 3], 3: [1, 3]}


def test_a_burst_whose_frames_match_two_known_animals_is_taken_back():
    state = with_burst(named(frames([0, 1, 9000, 19000]), Ada=3, Bo=4), 1, 2)
    state = searched(state, [(1, 3, SURE), (2, 4, SURE)])
    assert (names(state), bursts(state)) == (["Ada", "Bo", "Ada", "Bo"], {})


@pytest.mark.parametrize(
    ("p", "caveat", "name"),
    [
        (SURE, Caveat.NONE, "Ada"),
        (SURE, SCENERY, ""),
        (SURE, UNFAMILIAR, ""),
        (NO, Caveat.NONE, "R-0001"),
        (NO, UNFAMILIAR, ""),
        (NO, OTHER_SIDE, ""),
    ],
)
def test_a_guarded_score_neither_links_nor_marks_new_but_is_asked_about(p, caveat, name):
    state = searched(named(frames([0, 9000]), Ada=1), [(2, 1, p, caveat)])
    assert names(state) == ["Ada", name]
    assert [len(question.candidates) for question in questions(state)] == ([] if name else [1])


def test_an_unfamiliar_photo_is_not_marked_new_even_when_its_candidates_are_ruled_out():
    state = searched(frames([0, 9000]), [(2, 1, NO, UNFAMILIAR)])
    state = saved(state, answer(state, questions(state)[0], Reply.NONE, 0))
    assert sorted(names(state)) == ["", "R-0001"]


def test_a_pair_that_slips_past_the_species_check_is_unfamiliar_if_most_of_its_search_is():
    caveats = [UNFAMILIAR, UNFAMILIAR, Caveat.NONE, UNFAMILIAR, Caveat.NONE, SCENERY]
    assert with_unfamiliar_searches(caveats, [1, 1, 1, 2, 2, 2]) == [UNFAMILIAR] * 4 + [Caveat.NONE, SCENERY]


def test_scenery_crowds_no_candidate_out_and_hinders_no_true_link():
    state = named(frames(range(0, 80000, 10000)), A=2, B=3, C=4, D=5, E=6, F=7, G=8)
    scenery = [(1, other, 1 - other / 1000, SCENERY) for other in range(2, 7)]
    [question] = questions(searched(state, [*scenery, (1, 7, 0.55), (1, 8, 0.2)]))
    assert [pair.b for pair in question.candidates] == [7, 2, 3, 8, 4]
    assert names(searched(state, [*scenery, (1, 7, 0.95)]))[0] == "F"


def test_a_later_sheet_corrects_the_deployments_that_it_overlaps_and_keeps_the_others():
    spring = Deployment("A", 1.5, 2.5, datetime(2024, 3, 1), None)
    elsewhere = Deployment("B", None, None, datetime(2024, 3, 1), datetime(2024, 6, 1))
    ended = spring._replace(end=datetime(2024, 6, 1, 23, 59, 59))
    summer = spring._replace(start=datetime(2024, 6, 1))
    state = frames([])
    for sheet in ([spring, elsewhere], [ended], [summer]):
        state = state.after(stated_deployments(state, sheet))
    assert deployments_of(state) == [elsewhere, ended, summer]
    assert stated_deployments(state, [ended, summer]) == []
