"""`Catalogue`: what a program, or the review page, can do with a catalogue. `resight.open_catalogue` gives one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import pandas as pd

from resight.catalogue import corrections, questions, staleness, undoing
from resight.catalogue.agenda import agenda
from resight.catalogue.background import search_unless_locked
from resight.catalogue.estimates import Estimate, estimate
from resight.catalogue.events import Event
from resight.catalogue.exchange import readable_folder, restore_catalogue
from resight.catalogue.identifying import IdentifyResult, identify
from resight.catalogue.image_ids import annotation_with, image_id_of
from resight.catalogue.learning import Teacher, change_model, is_due_to_learn, learn
from resight.catalogue.linking import link_automatically
from resight.catalogue.listing import make_listing
from resight.catalogue.looking_again import due_to_look_again, look_again
from resight.catalogue.questions import Reply
from resight.catalogue.state import State
from resight.catalogue.store import CatalogueStore, user_name
from resight.catalogue.tables import as_dataset, individuals_of, with_station_prefix
from resight.catalogue.turns import Turns
from resight.data.cells import as_text, parse_name
from resight.data.reading import Data, Dataset, Options, path_of
from resight.runtime.errors import InputError
from resight.runtime.outputs import holds_a_catalogue
from resight.verifier import Verifier
from resight.vision.reading import read_dataset

#: `next_question` looks again for so many animals at a time, and then sees whether that has raised a question.
LOOKS_AT_ONCE = 50


@dataclass(frozen=True)
class Question:
    """Which of the `candidates`, if any, shows the animal in the `subject`? All are image ids."""

    subject: str
    candidates: list[str]  # likeliest first. A photo that resembles no other has none
    kind: str  # why it is asked
    #: For each candidate, the two photos that are best to compare. The first is the subject, or another photo of its
    #: animal, such as one of its other side.
    pairs: list[tuple[str, str]]
    _asked: questions.Question = field(repr=False, compare=False)
    _seen: State = field(repr=False, compare=False)


class Catalogue:
    """An open catalogue. Every change is saved at once. All but `add` are signed with `by`, and can be undone."""

    def __init__(
        self,
        store: CatalogueStore,
        teacher: Teacher | None = None,
        default_verifier: Callable[[], Verifier | None] | None = None,
    ) -> None:
        """`teacher` and `default_verifier` are as for `identify`."""
        self.store = store
        self.teacher = teacher
        self.turns = Turns()
        self._default_verifier = default_verifier

    def table(self) -> pd.DataFrame:
        """A row for each annotation, with its `image_id`, `individual` and `status`, as `resight identify` lists it."""
        return make_listing(self.store.state(), [], self.store.cache)

    def estimate(self) -> Estimate | None:
        """How many duplicates and false merges may remain. None if the model has no error budget for these animals."""
        return estimate(self.store.state())

    def add(
        self, data: Data, *, model: Verifier | None = None, same: Sequence[str] = (), **options: Unpack[Options]
    ) -> pd.DataFrame:
        """Add photos as `resight identify` does, and return their rows of the `table`."""
        return self.identify(data, model, same, options).listing

    def next_question(self, by: str | None = None) -> Question | None:
        """The most useful question for this reviewer, or None once no other is worth asking.

        It first does any searching or learning that is due, which may take a while.
        """
        self._catch_up()
        state = self.store.state()
        asked = self.turns.question_for(state, by or user_name())
        if asked is None:
            return None
        pairs = [(image_id_of(state, pair.a), image_id_of(state, pair.b)) for pair in asked.candidates]
        return Question(image_id_of(state, asked.subject), [b for _, b in pairs], asked.kind.value, pairs, asked, state)

    def answer(self, question: Question, same: str | None, by: str | None = None) -> None:
        """Say which of the question's candidates is the same animal as its subject, or with None that none is.

        Raises `InputError` if the animals have changed since the question was asked. Then ask for the next one.
        """
        if same is not None and as_text(same) not in question.candidates:
            raise InputError(f"{same!r} is not among this question's candidates, {question.candidates}.")
        reply = Reply.NONE if same is None else Reply.SAME
        candidate = 0 if same is None else question.candidates.index(as_text(same))
        self.reply(question._seen, _about_the_subject(question), reply, candidate, by=by)

    def cannot_tell(self, question: Question, by: str | None = None) -> None:
        """Say that these photos cannot tell, which puts the question's candidates aside until there are new photos."""
        if not question.candidates:
            raise InputError("This question has no candidates. Answer it with same=None.")

        def events_for(now: State) -> list[Event]:
            places = range(len(question.candidates))
            events = [event for k in places for event in questions.answer(now, question._asked, Reply.UNSURE, k)]
            staleness.require(staleness.answer_holds(question._seen, now, events))
            return events

        self.change(events_for, by)

    def merge(self, first: str, second: str, by: str | None = None) -> str:
        """Make two animals one, each given by its name or by an image id. Returns the name that it then has, or ""."""

        def events_for(now: State) -> list[Event]:
            a = _annotation_of(now, first)
            b = _annotation_of(now, second)
            if now.are_joined(a, b):
                raise InputError(f"{first} and {second} are one animal already.")
            return corrections.merge(now, a, b)

        state = self.change(events_for, by)
        return state.graph[_annotation_of(state, first)].name or ""

    def split(self, image_ids: str | Iterable[str], by: str | None = None) -> None:
        """Take some of one animal's photos from it, together. They are then identified anew."""
        leaving = [image_ids] if isinstance(image_ids, str) else list(image_ids)
        if not leaving:
            raise InputError("Give the image ids of the photos to split off.")
        self.change(lambda now: corrections.split(now, {annotation_with(now, each) for each in leaving}), by)
        search_unless_locked(self.store, self.store.state().unsearched)

    def rename(self, individual: str, name: str, by: str | None = None) -> None:
        """Give a new name to an animal, which is given by its present name or by an image id."""
        self.change(lambda now: corrections.rename(now, _annotation_of(now, individual), name), by)

    def undo(self, by: str | None = None) -> None:
        """Take back the latest change by that person or, with no name, by anyone, and what the model made of it."""
        self.change(lambda now: undoing.undo(now, by), by)

    # What the commands and the review page build on. It is not public.

    def identify(
        self,
        data: Data | None,
        model: Verifier | None,
        same: Sequence[str],
        options: Options,
        any_species: bool = False,
        by: str = "",
    ) -> IdentifyResult:
        """Read the data, if there is any, and take the identify journey."""
        reading: Options = {**options, "sides": None}  # the sides are inferred once the model is known
        dataset = None if data is None else self._read(data, reading)
        return identify(
            self.store,
            dataset.report_or_raise(needs_animals=False) if dataset else None,  # a card of empty frames is effort too
            model,
            source=(Path() if data is None else path_of(data)).resolve().name,
            same=same,
            default_verifier=self._default_verifier,
            teacher=self.teacher,
            infer_sides=bool(options.get("sides")),
            any_species=any_species,
            by=by,
        )

    def change(self, events_for: Callable[[State], list[Event]], by: str | None) -> State:
        """Save the events that a function gives for the present state, and link. Returns the state that is saved."""
        with self.store.transaction(by or user_name()) as transaction:
            transaction.append(events_for(transaction.state))
            link_automatically(transaction)
        return transaction.state

    def reply(
        self,
        seen: State,
        question: questions.Question,
        reply: Reply,
        candidate: int = 0,
        shown: tuple[int, int] | None = None,
        by: str | None = None,
    ) -> State:
        """Save a reply to a question of the state `seen`, unless it no longer means what the person meant."""

        def events_for(now: State) -> list[Event]:
            meant = questions.answer(seen, question, reply, candidate, shown)
            staleness.require(staleness.answer_holds(seen, now, meant))
            if reply == Reply.NONE:
                staleness.require(staleness.no_unseen_candidate(seen, now, question.subject))
            if question.side:  # photos that have joined the animal since would have no side
                staleness.require(seen.graph[question.subject].members == now.graph[question.subject].members)
            # Worked out again, since the model may have taken the next free name.
            return questions.answer(now, question, reply, candidate, shown)

        return self.change(events_for, by)

    def _read(self, data: Data, reading: Options) -> Dataset | None:
        """The dataset to add. None if the data is a catalogue, and this one was new and has become a copy of it."""
        source = path_of(data)
        if not holds_a_catalogue(source):
            return read_dataset(data, **reading)
        if source.resolve() == self.store.folder.resolve():
            return None
        if not self.store.exists() and not any(value for name, value in reading.items() if name != "skip_bad"):
            restore_catalogue(source, self.store)
            return None
        # Both catalogues may have an R-0001 and a station 1, so the other's say where they are from.
        state = CatalogueStore(readable_folder(source)).state()
        prefix = f"{source.resolve().stem} "
        dataset = as_dataset(state, individuals_of(state, prefix), needs_pixels=True, **reading)
        return dataset if reading.get("stations") else with_station_prefix(dataset, prefix)

    def _catch_up(self) -> None:
        """Do what the review page does in the background."""
        store = self.store
        if store.state().unsearched:
            search_unless_locked(store, store.state().unsearched)
        if self.teacher and is_due_to_learn(store, store.state()):
            model = store.state().model
            verifier = learn(store, self.teacher)
            with store.locked():
                change_model(store, model, verifier, search_first=True)
        while not agenda(store.state()).queue and due_to_look_again(store.state()):
            with store.locked():
                look_again(store, LOOKS_AT_ONCE)


def _about_the_subject(question: Question) -> questions.Question:
    """The question as a program that compares its subject with each candidate has answered it.

    Another photo of the subject's animal may be there by mistake, unless it is of the same visit.
    """
    asked = question._asked
    visits = question._seen.graph[asked.subject].visits
    pairs = [
        pair if visits.find(pair.a) == visits.find(asked.subject) else pair._replace(a=asked.subject)
        for pair in asked.candidates
    ]
    return asked._replace(candidates=tuple(pairs))


def _annotation_of(state: State, animal: str) -> int:
    """The id of an annotation of the animal with this name or, if there is none, with this image id."""
    named = state.graph.get(parse_name(as_text(animal)))
    if named and named.entries:
        return next(iter(named.entries))
    if not as_text(animal):
        raise InputError("Give an individual's name, or an image id.")
    try:
        return annotation_with(state, animal)
    except InputError as error:
        raise InputError(f"No individual is called {animal!r}. {error}") from None
