"""A state that follows from another by small steps equals the one that is derived from its whole log."""

import random
from dataclasses import replace

import pytest
from helpers import EAGER
from states import LEFT, RIGHT, TRIMMED, added, in_new_transaction, named, save

from resight.catalogue import agenda, corrections, doubts, linking, undoing
from resight.catalogue import state as state_module
from resight.catalogue.estimates import estimate
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.linking import with_automatic_events
from resight.catalogue.log import Log
from resight.catalogue.looking_again import due_to_look_again
from resight.catalogue.questions import Reply, answer
from resight.catalogue.records import AdoptedModel, Scores
from resight.catalogue.state import State
from resight.catalogue.statuses import standings
from resight.catalogue.thresholds import thresholds_of
from resight.catalogue.turns import open_questions
from resight.model.likeness import USUAL_WEIGHTS
from resight.runtime.errors import InputError

ANNOTATIONS = 60  # enough that most of them are far from any one change
PROBABILITIES = (0.999, 0.95, 0.6, 0.52, 0.3, 0.06, 0.01)


def from_the_log(state):
    """The same state, with nothing carried over."""
    return replace(state, history=Log(state.history), scores=Scores(state.scores))


def all_that_follows(state):
    animals = [
        (each.members, sorted(each.names), each.negatives, each.events, each.bursts, each.blocked_links, each.entries)
        for each in state.animals
    ]
    return {
        "animals": animals,
        "standings": standings(state),
        "unsearched": state.unsearched,
        "thresholds": thresholds_of(state),
        "questions": repr(list(open_questions(state))),
        "totals": (+agenda.agenda(state).totals, +doubts.doubts(state).totals),
        "estimate": estimate(state),
        "due": [animal.key for animal in due_to_look_again(state)],
        "decided": list(with_automatic_events(state).history),
        "next name": next(state.history.free_names()),
    }


def with_more_photos(state, rng, count):
    """Each has scores with a few that were added shortly before it, and some share their picture."""
    first = len(state.added) + 1
    ids = range(first, first + count)
    scores = {(a, rng.randrange(max(a - 6, 1), a)): rng.choice(PROBABILITIES) for a in [*ids, *ids] if a > 1}
    return added(state, [str(each - (rng.random() < 0.1)) for each in ids], scores)


def random_events(state, rng):
    a = rng.choice(list(state.entries))
    b = min(a + rng.randint(1, 4), len(state.entries))
    asked = list(open_questions(state))
    actions = [
        *[lambda: answer(state, rng.choice(asked), rng.choice(list(Reply)))] * 6 * bool(asked),
        lambda: corrections.merge(state, a, b),
        lambda: corrections.split(state, [a]),
        lambda: corrections.rename(state, a, rng.choice(["Ada", "Cy", "Di"])),
        lambda: corrections.redraw(state, a, rng.choice([LEFT, TRIMMED, RIGHT])),
        lambda: undoing.undo(state),
        lambda: undoing.revoke(state, rng.randint(1, len(state.history) + 1)),
        lambda: corrections.restore(state, state.entries),
        lambda: [Event(EventKind.EXCLUDE, a)],
        lambda: [named(a, rng.choice(["Ada", "Bo", "R-0002"]))],
        lambda: [Event(EventKind.POSITIVE, a, b, source=Source.TABLE)],
        lambda: [Event(EventKind.BURST, a, b, source=Source.MODEL)],
    ]
    try:
        return [] if a == b else rng.choice(actions)()
    except InputError:
        return []


@pytest.mark.parametrize("seed", range(12))
def test_after_any_change_the_state_equals_one_derived_from_the_log(seed):
    rng = random.Random(seed)
    models = [EAGER, replace(EAGER, weights=USUAL_WEIGHTS, start=2.0, new=0.2), None]
    state = with_more_photos(State(0, AdoptedModel("", "", models[seed % 3])), rng, ANNOTATIONS)
    for _ in range(40):
        state = with_automatic_events(state)
        if rng.random() < 0.1:
            state = with_more_photos(state, rng, 2)
        else:
            change = save if rng.random() < 0.5 else in_new_transaction  # the second leaves a new box unsearched
            state = change(state, random_events(state, rng))
        assert all_that_follows(state) == all_that_follows(from_the_log(state))


def test_an_answer_looks_only_at_the_animals_near_it(monkeypatch):
    state = with_automatic_events(with_more_photos(State(0, AdoptedModel("", "", EAGER)), random.Random(0), 1000))
    question = next(open_questions(state))
    estimate(state)
    looked_at = set()

    def recording(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda state, animal: looked_at.add(animal.key) or function(state, animal))

    for module, name in [(agenda, "candidates"), (doubts, "cuts_of"), (linking, "candidates")]:
        recording(module, name)
    monkeypatch.setattr(state_module.State, "events", None)  # which every derivation from the whole log starts with

    after = save(state, answer(state, question, Reply.SAME))
    assert next(open_questions(after)) != question
    assert estimate(after)
    assert 0 < len(looked_at) < 80
