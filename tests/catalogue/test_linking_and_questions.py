"""The policy of a catalogue, on states built by hand: the identity graph, linking, questions and corrections."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from states import LEFT, NO, RIGHT, SURE, TRIMMED, UNSURE, boxed, catalogue, named, names, questions, reply, save

from resight.catalogue.corrections import redraw, split
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.labels import confirmed_identities
from resight.catalogue.linking import with_automatic_events
from resight.catalogue.questions import answer
from resight.catalogue.statuses import standings
from resight.catalogue.turns import open_questions
from resight.catalogue.undoing import revoke, undo
from resight.runtime.errors import InputError
from resight.web.review import individuals


def last_box(state):
    """The id of the latest event that redrew a box."""
    return state.events_of(EventKind.BOX)[-1].id


def test_sure_matches_are_linked_strangers_are_new_and_the_rest_is_asked():
    state = catalogue("abcd", {(2, 1): SURE, (3, 1): UNSURE, (4, 1): NO})
    assert list(standings(state).values()) == [
        ("R-0001", "new"),
        ("R-0001", "matched"),
        ("", "review"),
        ("R-0002", "new"),
    ]
    assert names(reply(state, "same"))[2] == "R-0001"
    assert names(reply(state, "different"))[2] == names(reply(state, "none"))[2] == "R-0003"


def test_a_model_with_no_budget_decides_nothing():
    state = catalogue("abc", {(2, 1): SURE, (3, 1): NO}, linking=None)
    assert state.history == []
    assert len(questions(state)) == 3


def test_nothing_is_linked_across_a_negative_one_photo_two_names_or_a_photobomb():
    assert names(catalogue("abc", {(2, 1): SURE, (3, 2): SURE}, Event(EventKind.NEGATIVE, 1, 3))) == ["R-0001", "", ""]
    two_boxes = catalogue("abb", {(2, 1): SURE, (3, 1): SURE}, named(1, "Ada"))
    two_names = catalogue("abc", {(3, 1): SURE, (3, 2): SURE}, named(1, "Ada"), named(2, "Bo"))
    photobomb = catalogue("ab", {(2, 1): SURE}, named(1, "Ada"), photobombs=[(2, 1)])
    assert names(two_boxes) == ["Ada", "", ""]
    assert names(two_names) == ["Ada", "Bo", ""]
    assert names(photobomb) == ["Ada", ""]
    assert all(questions(state) for state in (two_boxes, two_names, photobomb))


def test_only_a_person_merges_individuals_and_the_given_or_older_name_stays():
    state = catalogue("abc", {(3, 1): SURE, (3, 2): 0.98}, Event(EventKind.NEW, 1, value="R-0001"), named(2, "Ada"))
    assert names(state) == ["R-0001", "Ada", "R-0001"]
    assert names(reply(state, "same")) == ["Ada"] * 3


def test_a_new_name_collides_with_no_given_or_undone_one():
    state = reply(catalogue("ab", {(2, 1): UNSURE}, named(1, "r-0001")), "none")
    assert names(state) == ["r-0001", "R-0002"]
    assert names(reply(save(state, undo(state)), "none"))[1] == "R-0003"


def test_the_likeliest_match_is_asked_first_and_implied_answers_are_skipped():
    scores = {(2, 1): 0.51, (3, 1): 0.53, (2, 3): 0.505}
    state = catalogue("abc", scores, named(1, "Ada"))
    assert [question.subject for question in questions(state)] == [3, 2]
    assert [len(question.candidates) for question in questions(reply(state, "same"))] == [1]
    assert not questions(reply(reply(state, "same"), "different"))


def test_cannot_tell_leaves_the_animal_to_the_person():
    state = reply(catalogue("ab", {(2, 1): UNSURE}, named(1, "Ada")), "unsure")
    assert names(state) == ["Ada", ""]
    assert [question.candidates for question in questions(state)] == [()]


def test_a_split_outranks_the_model_and_the_rest_stay_whole_under_their_name():
    state = catalogue("abcd", {(2, 1): SURE, (3, 1): SURE, (4, 1): SURE})
    assert names(save(state, split(state, [1]))) == ["R-0002", *["R-0001"] * 3]
    assert names(save(state, split(state, [2, 3]))) == ["R-0001", "R-0002", "R-0002", "R-0001"]


def test_a_revoked_link_is_asked_and_not_made_again():
    state = catalogue("ab", {(2, 1): SURE}, named(1, "Ada"))
    state = save(state, revoke(state, state.history[-1].id))
    assert names(state) == ["Ada", ""]
    assert len(questions(state)) == 1


def test_a_later_name_never_merges_two_named_animals_unasked():
    joined = reply(catalogue("abcd", {(2, 1): UNSURE}, named(3, "Ada"), named(4, "Bo"), linking=None), "same")
    joined = save(joined, [named(1, "Ada"), named(2, "Bo")])
    assert names(joined) == ["Ada", "Bo", "Ada", "Bo"]
    assert names(reply(joined, "same")) == ["Ada"] * 4


def test_renaming_one_photo_after_a_split_moves_only_that_photo():
    state = catalogue("abcd", {}, named(1, "Ada"), named(2, "Ada"), named(3, "Ada"), named(4, "Bo"))
    assert names(save(save(state, split(state, [3])), [named(2, "Bo")])) == ["Ada", "Bo", "R-0001", "Bo"]


def test_names_from_a_table_overrule_the_models_links():
    state = catalogue("abcd", {(2, 1): SURE, (4, 3): SURE})
    corrected = ["R-0002", "R-0001", "R-0002", "R-0002"]
    assert names(save(state, [named(k, name) for k, name in enumerate(corrected, 1)])) == corrected


def test_one_answer_merges_two_names_and_revoking_it_parts_them():
    scores = {(3, 1): SURE, (4, 2): SURE, (4, 3): 0.98}
    state = catalogue("abcd", scores, named(1, "Ada"), named(2, "Bo"))
    merged = reply(state, "same", question=next(open_questions(state)))
    assert names(merged) == ["Ada"] * 4
    assert questions(merged) == []
    said = next(event for event in merged.history if event.is_link_from(Source.PERSON))
    assert names(save(merged, revoke(merged, said.id))) == ["Ada", "Bo"] * 2


def test_training_sees_only_what_people_confirmed():
    scores = {(2, 1): SURE, (3, 2): UNSURE, (4, 1): 0.51, (5, 1): NO}
    state = reply(reply(catalogue("abcde", scores, named(1, "Ada")), "same"), "none")
    assert names(state) == ["Ada", "Ada", "Ada", "R-0002", "R-0001"]
    assert confirmed_identities(state) == ({1: "Ada", 2: "unnamed 2", 3: "unnamed 2", 4: "R-0002"}, {"unnamed 2"})


@pytest.mark.parametrize(
    ("seeds", "name", "next_name"), [([], "R-0001", "R-0002"), ([named(1, "Ada")], "Ada", "R-0001")]
)
def test_a_trimmed_box_stays_a_moved_one_leaves_and_the_other_photos_keep_their_name(seeds, name, next_name):
    state = boxed(catalogue("abc", {(2, 1): SURE, (3, 1): SURE}, *seeds), 1, LEFT)
    assert names(state) == names(boxed(state, 1, TRIMMED)) == [name] * 3
    for moved in (boxed(state, 1, RIGHT), boxed(state, 1, TRIMMED, other_animal=True)):
        assert names(moved) == names(boxed(moved, 1, moved.entries[1].redrawn)) == [next_name, name, name]
        assert names(save(moved, revoke(moved, last_box(moved)))) == [name] * 3
        assert [shown["kind"] for shown in individuals.details(moved, 1)["decisions"]] == ["new", "box"]


def test_a_moved_box_does_not_lose_a_given_name_that_has_no_other_photo():
    assert names(boxed(boxed(catalogue("a", {}, named(1, "Ada")), 1, LEFT), 1, RIGHT)) == ["Ada"]


def test_a_box_of_an_earlier_release_still_ends_the_models_links():
    state = catalogue("ab", {(2, 1): SURE}).after([Event(EventKind.BOX, 2, value="[0, 0, 4, 9]")])
    assert names(state) == ["R-0001", ""]


def test_a_moved_box_cannot_be_revoked_under_a_later_answer():
    state = boxed(catalogue("abc", {(2, 1): SURE}), 2, LEFT)
    state = save(boxed(state, 2, RIGHT), [Event(EventKind.POSITIVE, 2, 3)])
    with pytest.raises(InputError, match="Undo those first"):
        revoke(state, last_box(state))


def test_an_animal_is_not_new_just_because_its_candidate_is_being_searched_for():
    state = catalogue("ab", {(2, 1): UNSURE})
    state = state.after(redraw(state, 1, LEFT))
    assert with_automatic_events(state) is state


IDS = st.integers(1, 7)
WORDS = st.sampled_from(["same", "same", "different", "unsure", "photobomb", "none", "split"])


@given(
    st.text("abcdefghi", min_size=7, max_size=7),
    st.dictionaries(st.tuples(IDS, IDS), st.sampled_from([SURE, 0.98, UNSURE, NO]), min_size=5, max_size=16),
    st.dictionaries(IDS, st.sampled_from(["Ada", "Bo"]), max_size=2),
    st.lists(WORDS, max_size=8),
)
def test_whatever_is_answered_it_holds_can_be_undone_and_the_review_ends(pictures, scores, seeds, words):
    scores = {(a, b): p for (a, b), p in scores.items() if pictures[a - 1] != pictures[b - 1]}
    state = catalogue(pictures, scores, *(named(k, name) for k, name in seeds.items()))
    for animal in state.animals:
        assert len({seeds[k] for k in animal.members if k in seeds}) <= 1
        assert len(animal.pictures) == len(animal.members) or len(seeds.keys() & animal.members) > 1
    for word in words:
        assert with_automatic_events(state) is state
        asked = questions(state)
        largest = max((animal.members for animal in state.animals), key=len)
        if word == "split" and len(largest) > 1:
            events = split(state, largest[:1])
        elif word != "split" and asked:
            events = answer(state, asked[0], word if asked[0].candidates else "none", 0)
        else:
            continue
        after = save(state, events)
        for event in events:
            if event.kind in (EventKind.POSITIVE, EventKind.NEGATIVE):
                assert after.are_joined(event.a, event.b) == (event.kind == EventKind.POSITIVE)
        assert standings(save(after, undo(after))) == standings(state)
        state = after
    for _ in range(20):
        state = reply(state, "none") if questions(state) else state
    assert all(names(state))
    assert not questions(state)
    by_model = {event.kind for event in state.history if event.source == Source.MODEL}
    assert by_model <= {EventKind.POSITIVE, EventKind.NEW}


@given(
    st.dictionaries(st.tuples(IDS, IDS), st.sampled_from([SURE, 0.98, UNSURE]), min_size=4, max_size=12),
    st.dictionaries(IDS, st.sampled_from(["Ada", "Bo"]), max_size=2),
    st.lists(st.sampled_from(["same", "none"]), max_size=3),
    st.lists(st.tuples(IDS, st.sampled_from([LEFT, TRIMMED, RIGHT])), min_size=1, max_size=4),
)
def test_no_new_box_changes_the_individual_of_another_photo(scores, seeds, words, boxes):
    scores = {(a, b): p for (a, b), p in scores.items() if a != b}
    state = catalogue("abcdefg", scores, *(named(k, name) for k, name in seeds.items()))
    for word in words:
        if asked := questions(state):
            state = reply(state, word if asked[0].candidates else "none")
    for k, box in boxes:
        after = boxed(state, k, box)
        for other, (name, _) in standings(state).items():
            if name and other != k:
                assert after.graph[other].name == name
        state = after
