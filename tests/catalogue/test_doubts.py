"""Second looks, name claims, spot checks and the estimate of what remains, on states built by hand."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from helpers import EAGER
from hypothesis import given
from hypothesis import strategies as st
from states import NO, SURE, UNSURE, added, catalogue, named, names, questions, reply, save

from resight.catalogue.corrections import merge, rename, split
from resight.catalogue.cuts import cuts_of
from resight.catalogue.doubts import worthwhile_questions
from resight.catalogue.estimates import count_range, estimate
from resight.catalogue.events import Event, EventKind
from resight.catalogue.questions import Kind
from resight.catalogue.thresholds import thresholds_of
from resight.catalogue.undoing import revoke, undo
from resight.runtime.errors import InputError
from resight.runtime.union_find import connected_components


def alike(*ids):
    """Sure scores among all these annotations."""
    return {(b, a): 0.9999 for a, b in combinations(ids, 2)}


def same(a, b):
    return Event(EventKind.POSITIVE, a, b)


def asked(state, kind=Kind.SECOND_LOOK):
    return [question for question in worthwhile_questions(state) if question.kind == kind]


def ends(question):
    return {question.candidates[0].a, question.candidates[0].b}


@pytest.fixture
def wrongly_merged():
    """Two animals of three photos each, which one answer has made one."""
    state = catalogue("abcdef", alike(1, 2, 3) | alike(4, 5, 6) | {(4, 1): 0.2, (5, 2): NO})
    return save(state, merge(state, 4, 1))


def test_an_answer_that_the_other_photos_contradict_stands_but_is_asked_again_by_other_photos(wrongly_merged):
    [question] = asked(wrongly_merged)

    assert names(wrongly_merged) == ["R-0001"] * 6
    assert questions(wrongly_merged) == []
    assert ends(question) == {2, 5}
    assert estimate(wrongly_merged).false_merges.expected > 0.5


def test_a_second_look_parts_them_with_their_own_names_and_can_be_taken_back(wrongly_merged):
    parted = reply(wrongly_merged, "different", question=asked(wrongly_merged)[0])
    said = parted.events_of(EventKind.NEGATIVE)[-1]

    assert names(parted) == ["R-0001"] * 3 + ["R-0002"] * 3
    assert asked(parted) == []
    assert names(save(parted, undo(parted))) == names(save(parted, revoke(parted, said.id))) == ["R-0001"] * 6


@pytest.mark.parametrize("word", ["same", "unsure"])
def test_a_confirmed_or_undecidable_answer_is_left_alone(wrongly_merged, word):
    after = reply(wrongly_merged, word, question=asked(wrongly_merged)[0])

    assert names(after) == ["R-0001"] * 6
    assert asked(after) == []


def test_two_answers_that_disagree_get_a_third_although_clear_matches_side_with_the_last():
    look_alikes = alike(1, 2, 3, 4) | alike(5, 6, 7, 8) | {(5, 1): 0.9, (6, 2): 0.9}
    state = catalogue("abcdefgh", look_alikes, Event(EventKind.NEGATIVE, 5, 1))

    [question] = asked(save(state, merge(state, 6, 2)))

    assert ends(question).isdisjoint({1, 2, 5, 6})


@pytest.mark.parametrize(("p", "word", "sign"), [(0.6, "none", -1), (0.9, "same", 0), (0.02, "same", 1)])
def test_answers_that_keep_surprising_the_model_correct_its_chances_until_they_are_undone(p, word, sign):
    known = [named(k, f"known {k}") for k in range(1, 9)]
    linking = replace(EAGER, new=0, scale=None)
    state = catalogue("abcdefghijklmnop", {(k + 8, k): p for k in range(1, 9)}, *known, linking=linking)
    before = questions(state)[-1].candidates[0].chance

    for _ in range(7):
        state = reply(state, word)
    after = questions(state)[0].candidates[0].chance
    for _ in range(7):
        state = save(state, undo(state))

    assert np.sign(round(after - before, 6)) == sign
    assert thresholds_of(state).correction == 0


def test_an_answer_that_later_photos_bear_out_is_not_doubted(wrongly_merged):
    assert asked(save(added(wrongly_merged, "g", {(7, 3): 0.9999, (7, 6): 0.9999}), [])) == []


def test_the_largest_consequence_is_asked_first():
    scores = alike(1, 2, 3) | alike(4, 5, 6) | {(4, 1): 0.05, (8, 7): 0.001}
    state = catalogue("abcdefgh", scores)
    state = save(state, merge(state, 8, 7))
    state = save(state, merge(state, 4, 1))

    assert [max(ends(question)) for question in asked(state)] == [5, 8]


def test_a_wrong_different_is_asked_again_until_two_answers_agree():
    state = catalogue("abcd", alike(1, 2) | alike(3, 4), Event(EventKind.NEGATIVE, 3, 1))
    state = added(state, "", {(3, 1): 0.999, (4, 2): 0.99})
    [question] = asked(state)
    joined = reply(state, "same", question=question)

    assert ends(question) == {2, 4}
    assert names(joined) == ["R-0001"] * 4
    assert asked(reply(state, "different", question=question)) == []


def test_of_a_contradiction_the_weakest_edge_is_asked_about():
    """3 was said to be 1, and 4 not to be 1, yet 3 and 4 match. The first answer has the least to go on."""
    state = catalogue(
        "abcde", alike(1, 2) | alike(4, 5) | {(3, 1): UNSURE}, same(3, 1), Event(EventKind.NEGATIVE, 4, 1)
    )
    state = added(state, "", {(4, 3): 0.9999, (5, 3): 0.9999})
    [question] = asked(state)

    assert ends(question) == {2, 3}
    assert names(reply(state, "different", question=question)) == ["R-0001"] * 2 + ["R-0002"] * 3


def test_a_faint_match_between_individuals_is_an_optional_question():
    state = catalogue("ab", {(2, 1): 0.1})
    [question] = asked(state, Kind.DUPLICATE)

    assert (names(state), questions(state)) == (["R-0001", "R-0002"], [])
    assert estimate(state).duplicates.expected > 0.1
    assert estimate(reply(state, "none", question=question)).duplicates.expected < 0.03


def test_two_given_names_that_match_are_put_to_a_person():
    state = catalogue("abc", {(2, 1): SURE, (3, 1): UNSURE}, named(1, "Ada"), named(2, "Bo"), named(3, "Cy"))
    [question] = worthwhile_questions(state)

    assert (question.kind, ends(question), questions(state)) == (Kind.NAME_CLAIM, {1, 2}, [])
    assert names(reply(state, "same", question=question)) == ["Ada", "Ada", "Cy"]
    assert not worthwhile_questions(reply(state, "different", question=question))


def test_one_name_on_two_animals_joins_at_once_and_stays_with_the_earlier_table():
    state = catalogue("a", {}, named(1, "Ada"))
    state = save(added(state, "bc", alike(2, 3) | {(2, 1): NO}), [named(2, "Ada"), named(3, "Ada")])
    [question] = worthwhile_questions(state)

    assert (question.kind, names(state)) == (Kind.NAME_CLAIM, ["Ada"] * 3)
    assert names(reply(state, "different", question=question)) == ["Ada", "R-0001", "R-0001"]
    assert not worthwhile_questions(reply(state, "same", question=question))


def test_spot_checks_lower_the_estimate_of_wrong_links_or_raise_it_and_the_threshold():
    linking = replace(EAGER, false_link=0.01)
    state = catalogue(list(map(str, range(600))), {(k + 1, k): 0.9999 for k in range(1, 600, 2)}, linking=linking)
    drawn = asked(state, Kind.SPOT_CHECK)
    confirmed = refuted = state
    for question in drawn:
        confirmed = reply(confirmed, "same", question=question)
        refuted = reply(refuted, "different", question=question)

    assert 3 < len(drawn) < 20
    assert asked(confirmed, Kind.SPOT_CHECK) == []
    assert estimate(confirmed).wrong_link_share < estimate(state).wrong_link_share < 0.01
    assert estimate(refuted).wrong_link_share > 0.01
    assert thresholds_of(refuted).link > thresholds_of(state).link == thresholds_of(confirmed).link
    assert len(set(names(refuted))) == 300 + len(drawn)


def test_a_model_with_no_budget_has_no_doubts_and_no_estimate():
    state = catalogue("ab", {(2, 1): NO}, same(2, 1), Event(EventKind.NEW, 1, value="R-0001"), linking=None)

    assert (worthwhile_questions(state), estimate(state)) == ([], None)


def test_a_new_name_takes_precedence_and_the_old_one_still_leads_to_the_animal():
    state = catalogue("abcd", alike(1, 2), named(1, "Ada"), named(3, "Bo"))
    renamed = save(state, rename(state, 2, " Grace  H "))

    assert names(save(renamed, [named(4, "Ada")])) == ["Grace H", "Grace H", "Bo", "Grace H"]
    assert names(save(renamed, split(renamed, [1])))[:2] == ["R-0002", "Grace H"]
    assert names(save(renamed, [named(1, "Cy"), named(2, "Cy")]))[:2] == ["Cy", "Cy"]
    assert names(save(renamed, undo(renamed))) == names(state)
    for name in ("Bo", "", "unknown"):
        with pytest.raises(InputError):
            rename(renamed, 1, name)


@given(st.lists(st.tuples(st.integers(1, 8), st.integers(1, 8)).filter(lambda edge: edge[0] != edge[1]), max_size=10))
def test_the_bridges_are_the_answers_without_which_an_animal_would_come_apart(edges):
    state = catalogue("abcdefgh", {}, *(same(*edge) for edge in edges), linking=None)

    def parts(edges):
        return connected_components(9, edges).max()

    bridges = sum(parts(edges[:k] + edges[k + 1 :]) > parts(edges) for k in range(len(edges)))
    cuts = [cut for animal in state.animals for cut in cuts_of(state, animal)]
    assert len(cuts) == bridges
    assert all(sum((a in cut.side) != (b in cut.side) for a, b in edges) == 1 for cut in cuts)


@pytest.mark.parametrize(("known", "extrapolated", "observed"), [(0.5, 0, 1), (3, 2, 1), (10, 400, 5)])
def test_a_range_holds_four_in_five_of_the_counts_that_it_describes(known, extrapolated, observed):
    rng = np.random.default_rng(0)
    counts = rng.poisson(known + rng.gamma(observed, extrapolated / observed, 20_000))

    found = count_range(known, extrapolated, observed)

    assert ((found.low <= counts) & (counts <= found.high)).mean() >= 0.79
    assert ((found.low < counts) & (counts < found.high)).mean() < 0.81
