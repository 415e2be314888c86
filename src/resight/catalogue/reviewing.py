"""What a reviewer is shown of a state, as plain data for the review page, and the summary that commands print.

The keys of the dictionaries are those that the page's scripts read.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from resight.catalogue.agenda import agenda
from resight.catalogue.candidates import CandidatePair
from resight.catalogue.corrections import REVOCABLE_KINDS, last_answer
from resight.catalogue.doubts import worthwhile_questions
from resight.catalogue.estimates import Estimate, estimate
from resight.catalogue.events import Event, EventKind
from resight.catalogue.labels import worth_retraining
from resight.catalogue.questions import Question
from resight.catalogue.records import Caveat, Entry
from resight.catalogue.state import State
from resight.catalogue.thresholds import thresholds_of
from resight.model.guards import reasons
from resight.runtime.cache import digest

#: How many of an animal's latest photos are offered beside a question. Each costs the browser a thumbnail.
MAX_PHOTOS_SHOWN = 12
CAPTION_COLUMNS = ("image_id", "station", "time", "viewpoint", "species")


@dataclass(frozen=True)
class Summary:
    """A catalogue in a few figures. The fields are keys in the JSON results of `identify` and `review`."""

    questions: int  # that must be answered before there is a count
    optional_questions: int  # that are worth asking, since they would make the count surer
    individuals: int
    bursts: int
    set_aside: int  # how many frames and boxes
    model_version: str
    budget_holds: bool  # whether the model has an error budget for these animals, and so may link by itself
    budget_rests_on: str | None  # if it holds: `labels`, or `decoys` if it is an estimate
    self_taught: bool  # whether the catalogue was given no model, and so learns by itself
    retrain: bool  # whether people have answered enough for a better model, which a person must train
    link_above: float | None  # None if no link would keep the budget
    new_below: float
    estimate: Estimate | None  # of the errors that remain, if the model can tell
    remaining_errors: str  # the same in words, or empty


def summarise(state: State) -> Summary:
    """The summary of a state."""
    totals = agenda(state).totals
    open_questions = len(agenda(state).queue)
    thresholds = thresholds_of(state)
    errors = estimate(state)
    return Summary(
        questions=open_questions,
        optional_questions=len(worthwhile_questions(state)),
        individuals=totals["individuals"],
        bursts=totals["bursts"],
        set_aside=len(state.ids_where(_is_set_aside)),
        model_version=state.model.version,
        budget_holds=state.model.linking is not None,
        budget_rests_on=state.model.linking.rests_on if state.model.linking else None,
        self_taught=state.model.is_self_taught,
        retrain=not state.model.is_self_taught and worth_retraining(state, totals["resighted"], open_questions),
        link_above=thresholds.link if thresholds.link <= 1 else None,
        new_below=thresholds.new,
        estimate=errors,
        remaining_errors=str(errors or ""),
    )


def progress(state: State, question: Question | None) -> dict[str, Any]:
    """What is left to review, and the reviewer's next question."""
    summary = summarise(state)
    return {
        "optional_questions": summary.optional_questions,
        "remaining_errors": summary.remaining_errors,
        "revision": state.revision,
        "questions": summary.questions,
        "open": agenda(state).totals["unplaced"],
        "unsearched": len(state.unsearched),
        "individuals": summary.individuals,
        "set_aside": summary.set_aside,
        "model_version": summary.model_version,
        "budget_holds": summary.budget_holds,
        "budget_rests_on": summary.budget_rests_on,
        "self_taught": summary.self_taught,
        "retrain": summary.retrain,
        "can_undo": last_answer(state) is not None,
        "question": _question_view(state, question) if question else None,
    }


def all_animals(state: State) -> dict[str, Any]:
    """Every animal with its first photo, and the excluded photos."""
    animals = [
        {"name": animal.name, "count": len(animal.entries), "cover": _photo_view(state, min(animal.entries))}
        for animal in state.animals
    ]
    excluded = sorted(state.entries.keys() - state.active.keys() - state.set_aside.keys())
    return {"animals": animals, "excluded": [_photo_view(state, annotation_id) for annotation_id in excluded]}


def set_aside_photos(state: State) -> dict[str, Any]:
    """The frames and boxes that are set aside, by their reason. The rarest reason comes first."""
    by_reason = defaultdict[str, list[dict[str, Any]]](list)
    for annotation_id, reason in state.set_aside.items():
        by_reason[reason].append(_photo_view(state, annotation_id))
    rarest_first = sorted(by_reason, key=lambda reason: len(by_reason[reason]))
    return {"groups": [{"reason": reason, "photos": by_reason[reason]} for reason in rarest_first]}


def animal_details(state: State, annotation_id: int) -> dict[str, Any]:
    """An annotation's animal: its name, its photos, and the events on them that can be revoked, newest first."""
    animal = state.graph[annotation_id]
    events = []
    bursts_listed = set()
    exclusions = [
        event for member in animal.members for event in state.history.about(member) if event.kind == EventKind.EXCLUDE
    ]
    # The animal's own events point at former boxes, and the log has them as they were saved. An exclusion outlasts a
    # box.
    ids = {event.id for event in animal.events if event.kind != EventKind.EXCLUDE} | {event.id for event in exclusions}
    for event in (state.history[event_id - 1] for event_id in sorted(ids)):
        if event.kind not in REVOCABLE_KINDS:
            continue
        members = [end for end in event.annotation_ids if end in animal.members]
        if event.kind != EventKind.BURST:
            events.append(_event_view(state, event))
        elif members:  # a burst is listed once, by its first and last frames
            burst = state.burst_of(members[0])
            if burst and burst[0] not in bursts_listed:
                bursts_listed.add(burst[0])
                events.append(_event_view(state, event._replace(a=burst[0], b=burst[-1], value=str(len(burst)))))
    photos = [_photo_view(state, member) for member in sorted(animal.members)]
    return {"name": animal.name, "photos": photos, "decisions": events[::-1]}


def picture_key(entry: Entry) -> str:
    """Hash of what the annotation's pictures show: its photo's content, and its box."""
    return digest(entry.photo.sha256, entry.annotation.box, entry.annotation.theta)


def _is_set_aside(state: State, annotation_id: int) -> bool:
    return state.reason_set_aside(annotation_id) is not None


def _question_view(state: State, question: Question) -> dict[str, Any]:
    return {
        "id": question.subject,
        "key": question.key,
        "kind": question.kind.value,
        "subject": _animal_view(state, question.subject, question.side),
        "candidates": [_candidate_view(state, pair, question.side) for pair in question.candidates],
    }


def _candidate_view(state: State, pair: CandidatePair, side: Collection[int]) -> dict[str, Any]:
    return {
        "subject": _animal_view(state, pair.a, side),
        "other": _animal_view(state, pair.b, side),
        "p": pair.chance,
        "caveat": _caveat_text(pair.caveat & ~Caveat.COPY),
        "conflict": not side and state.graph[pair.a].conflicts(state.graph[pair.b]),
    }


def _caveat_text(caveat: Caveat) -> str:
    """Why a candidate's percentage is not to be trusted. Empty if it is."""
    if Caveat.SCENERY in caveat:
        return reasons.SHARED_SCENERY
    if Caveat.UNFAMILIAR in caveat:
        return reasons.UNFAMILIAR
    return reasons.MAYBE_OPPOSITE_SIDES if caveat else ""


def _animal_view(state: State, annotation_id: int, side: Collection[int]) -> dict[str, Any]:
    """The annotation's animal, with that annotation as its first photo, and then the best frames of its burst.

    Its other bursts are shown by their best frames alone. Where a question is on one `side` of the animal against
    the rest, only the annotation's own side is shown.
    """
    animal = state.graph[annotation_id]
    members = [member for member in animal.entries if (member in side) == (annotation_id in side)]
    burst = state.burst_of(annotation_id)
    best = [member for member in members if member in (state.best_frames(member) or [member])]
    own_burst = list(dict.fromkeys([*state.best_frames(annotation_id), *burst]))[:MAX_PHOTOS_SHOWN]
    shown = dict.fromkeys([annotation_id, *own_burst, *best[-MAX_PHOTOS_SHOWN:]])
    return {"name": animal.name, "photos": [_photo_view(state, member) for member in shown]}


def _photo_view(state: State, annotation_id: int) -> dict[str, Any]:
    """One annotation, with its box in fractions of the photo."""
    entry = state.entries[annotation_id]
    photo = entry.photo
    x, y, width, height = entry.annotation.box
    captions = [entry.cells.get(column) for column in dict.fromkeys([*CAPTION_COLUMNS, *entry.same])]
    return {
        "id": annotation_id,
        "look": picture_key(entry),
        "label": " · ".join(filter(None, captions)),
        "box": [x / photo.width, y / photo.height, width / photo.width, height / photo.height],
        "excluded": not state.is_active(annotation_id),
        "burst": state.burst_of(annotation_id),
    }


def _event_view(state: State, event: Event) -> dict[str, Any]:
    """One event, with image ids in place of annotation ids."""
    return {
        "kind": event.kind.value,
        "a": state.entries[event.a].image_id if event.a else "",
        "b": state.entries[event.b].image_id if event.b else "",
        "value": event.value,
        "source": event.source.value,
        "id": event.id,
        "act": event.transaction,
        "by": event.by,
        "at": event.at,
    }
