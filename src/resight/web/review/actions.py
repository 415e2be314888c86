"""The routes by which a reviewer changes a catalogue. Each returns the progress, once the change is on the disk."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from resight.catalogue import corrections, questions, staleness, traits, undoing
from resight.catalogue.events import Event, EventKind
from resight.catalogue.identity_graph import Joining
from resight.catalogue.questions import Reply
from resight.catalogue.state import State
from resight.catalogue.turns import question_on
from resight.data.rows import read_row
from resight.web.errors import Refused
from resight.web.review import pictures
from resight.web.review.session import Action, ReviewSession, entry_of

Fraction = Annotated[float, Field(ge=0, le=1)]
Progress = dict[str, Any]


class OnQuestion(BaseModel):
    """A question, by the id of its subject and by its key. An annotation may be the subject of several."""

    subject: int
    question: str | None = None


class Skipping(Action, OnQuestion):
    """Putting a question off."""


class Answer(Action, OnQuestion):
    """A reply to a question, about its candidate in the position `candidate`."""

    word: Reply
    candidate: int = 0
    shown: tuple[int, int] | None = None  # the two annotations on the screen


class Confirming(Action):
    """The answer "same" on the first candidate of each of several questions."""

    questions: list[OnQuestion] = Field(min_length=1)


class Undoing(Action):
    """Taking back the transaction with this number, or else the reviewer's own latest."""

    transaction: int | None = None


class Revoking(Action):
    """Taking back the event whose id is `decision`."""

    decision: int


class Chosen(Action):
    """The ids of the annotations to split off, exclude or restore."""

    photos: list[int] = Field(min_length=1)
    reason: Literal["", "cannot be identified"] = ""  # for excluding them


class Moving(Chosen):
    """Giving annotations to the animal of the annotation `to`. If they are all of their own animal, the two merge."""

    to: int


class OnPhoto(Action):
    """An action on the annotation whose id is `photo`, or on its animal."""

    photo: int


class Merging(OnPhoto):
    """Making its animal one with that of the annotation `to`."""

    to: int


class Renaming(OnPhoto):
    """A new name for its animal."""

    name: str


class Describing(OnPhoto):
    """The traits of its individual that were edited."""

    traits: dict[str, str]


class Siding(OnPhoto):
    """The side that it shows."""

    side: Literal["left", "right"]


class Redrawing(OnPhoto):
    """A new box for it."""

    box: tuple[Fraction, Fraction, Fraction, Fraction]  # x, y, width and height, of the photo's
    other_animal: bool = False  # although the new box lies on the old one


def routes(session: ReviewSession) -> APIRouter:
    """All the routes that change a catalogue, but for adding photos."""
    router = APIRouter()
    for add_routes in (_answering, _taking_back, _changing_animals, _changing_photos):
        add_routes(router, session)
    return router


def _answering(router: APIRouter, session: ReviewSession) -> None:
    @router.post("/answer")
    def answer(given: Answer) -> Progress:
        if given.word == Reply.NONE:
            session.await_candidates(given.subject)
        seen = session.seen_by(given)
        question = question_on(seen, given.subject, given.question)
        saved = session.catalogue.reply(
            seen, question, given.word, given.candidate, given.shown, session.name_of(given)
        )
        return session.after(given, seen, saved)

    @router.post("/confirm")
    def confirm(given: Confirming) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            joining = Joining.starting_from(now.graph)
            events = []
            for asked in given.questions:
                meant = questions.answer(seen, question_on(seen, asked.subject, asked.question), Reply.SAME)
                # One that someone else has answered meanwhile, or that another of these contradicts, is asked again.
                if staleness.answer_holds(seen, now, meant) and joining.join_unless_reserved(meant[0].a, meant[0].b):
                    events += meant
            staleness.require(bool(events))
            return events

        return session.save(given, events_for)

    @router.post("/skip")
    def skip(given: Skipping) -> Progress:
        session.catalogue.turns.skip(given.key, question_on(session.seen_by(given), given.subject, given.question))
        return session.progress(given)


def _taking_back(router: APIRouter, session: ReviewSession) -> None:
    @router.post("/undo")
    def undo(given: Undoing) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            if given.transaction:
                return undoing.undo_transaction(now, given.transaction)
            staleness.require(staleness.same_last_answer(seen, now, session.name_of(given)))
            return undoing.undo(now, session.name_of(given))

        return session.save(given, events_for)

    @router.post("/redo")
    def redo(given: Action) -> Progress:
        return session.save(given, lambda _, now: undoing.redo(now, session.name_of(given)))

    @router.post("/revoke")
    def revoke(given: Revoking) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            staleness.require(staleness.equally_in_force(seen, now, given.decision))
            return undoing.revoke(now, given.decision)

        return session.save(given, events_for)


def _changing_animals(router: APIRouter, session: ReviewSession) -> None:
    @router.post("/split")
    def split(given: Chosen) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            leaving = {entry_of(seen, k).id for k in given.photos}
            staleness.require(staleness.still_together(seen, now, leaving))
            return corrections.split(now, leaving)

        return session.save(given, events_for)

    @router.post("/move")
    def move(given: Moving) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            leaving = {entry_of(seen, k).id for k in given.photos}
            staleness.require(staleness.animals_as_shown(seen, now, {*leaving, entry_of(seen, given.to).id}))
            return corrections.move(now, leaving, given.to)

        return session.save(given, events_for)

    @router.post("/merge")
    def merge(given: Merging) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            ends = entry_of(seen, given.photo).id, entry_of(seen, given.to).id
            staleness.require(staleness.animals_as_shown(seen, now, set(ends)))
            return corrections.move(now, now.graph[given.photo].members, given.to)

        return session.save(given, events_for)

    @router.post("/rename")
    def rename(given: Renaming) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            staleness.require(staleness.animals_as_shown(seen, now, {entry_of(seen, given.photo).id}))
            return corrections.rename(now, given.photo, given.name)

        return session.save(given, events_for)

    @router.post("/traits")
    def describe(given: Describing) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            staleness.require(staleness.animals_as_shown(seen, now, {entry_of(seen, given.photo).id}))
            return traits.describe(now, given.photo, given.traits)

        return session.save(given, events_for)


def _changing_photos(router: APIRouter, session: ReviewSession) -> None:
    def unchanged(seen: State, now: State, photos: list[int]) -> list[int]:
        ids = [entry_of(seen, k).id for k in dict.fromkeys(photos)]
        staleness.require(staleness.photos_unchanged(seen, now, ids))
        return ids

    @router.post("/exclude")
    def exclude(given: Chosen) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            return [Event(EventKind.EXCLUDE, k, value=given.reason) for k in unchanged(seen, now, given.photos)]

        return session.save(given, events_for)

    @router.post("/restore")
    def restore(given: Chosen) -> Progress:
        return session.save(given, lambda seen, now: corrections.restore(now, unchanged(seen, now, given.photos)))

    @router.post("/side")
    def side(given: Siding) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            unchanged(seen, now, [given.photo])
            return corrections.give_side(now, given.photo, given.side)

        return session.save(given, events_for)

    @router.post("/box")
    def box(given: Redrawing) -> Progress:
        def events_for(seen: State, now: State) -> list[Event]:
            unchanged(seen, now, [given.photo])
            photo = now.entries[given.photo].photo
            if pictures.is_lost(photo):
                raise Refused("request", "This photo is lost. Add the original again before you redraw its box.")
            pixels = read_row({"bbox_fraction": list(given.box)}, photo).box
            return corrections.redraw(now, given.photo, pixels, given.other_animal)

        return session.save(given, events_for)
