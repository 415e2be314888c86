"""What a reviewer is shown of a state, as plain data for the review page, and the summary that commands print.

The keys of the dictionaries are those that the page's scripts read.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from resight.catalogue.corrections import REVOCABLE_KINDS, last_answer
from resight.catalogue.events import Event, EventKind
from resight.catalogue.identity_graph import with_former_boxes
from resight.catalogue.labels import worth_retraining
from resight.catalogue.questions import Question, questions
from resight.catalogue.records import Caveat, Entry
from resight.catalogue.state import CandidatePair, State
from resight.model.guards import reasons
from resight.runtime.cache import digest

#: How many of an animal's latest photos are offered beside a question. Each costs the browser a thumbnail.
MAX_PHOTOS_SHOWN = 12
CAPTION_COLUMNS = ("image_id", "station", "time", "viewpoint", "species")


@dataclass(frozen=True)
class Summary:
    """A catalogue in a few figures. The fields are keys in the JSON results of `identify` and `review`."""

    questions: int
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


def summarise(state: State) -> Summary:
    """The summary of a state, with the length of its review queue."""
    return _summary(state, open_questions=len(questions(state)))


def progress(state: State) -> dict[str, Any]:
    """What is left to review, and the next question."""
    queue = questions(state)
    summary = _summary(state, open_questions=len(queue))
    return {
        "revision": state.revision,
        "questions": summary.questions,
        "open": len(state.unplaced),
        "unsearched": len(state.unsearched),
        "individuals": summary.individuals,
        "set_aside": summary.set_aside,
        "model_version": summary.model_version,
        "budget_holds": summary.budget_holds,
        "budget_rests_on": summary.budget_rests_on,
        "self_taught": summary.self_taught,
        "retrain": summary.retrain,
        "can_undo": last_answer(state) is not None,
        "question": _question_view(state, queue[0]) if queue else None,
    }


def all_animals(state: State) -> dict[str, Any]:
    """Every animal with its first photo, and the excluded photos."""
    animals = [
        {"name": animal.name, "count": len(members), "cover": _photo_view(state, members[0])}
        for animal, members in state.animals.items()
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
    for event, on_former_box in zip(state.events, with_former_boxes(state.events), strict=True):
        if event.kind not in REVOCABLE_KINDS:
            continue
        about = event if event.kind == EventKind.EXCLUDE else on_former_box  # an exclusion outlasts the box
        members = [node for node in about.annotation_ids if state.graph[node] is animal]
        if members and event.kind != EventKind.BURST:
            events.append(_event_view(state, event))
        elif members:  # a burst is listed once, by its first and last frames
            burst = state.bursts.get(members[0])
            if burst and burst[0] not in bursts_listed:
                bursts_listed.add(burst[0])
                events.append(_event_view(state, event._replace(a=burst[0], b=burst[-1], value=str(len(burst)))))
    photos = [_photo_view(state, member) for member in sorted(animal.members)]
    return {"name": animal.name, "photos": photos, "decisions": events[::-1]}


def picture_key(entry: Entry) -> str:
    """Hash of what the annotation's pictures show: its photo's content, and its box."""
    return digest(entry.photo.sha256, entry.annotation.box, entry.annotation.theta)


def _summary(state: State, open_questions: int) -> Summary:
    thresholds = state.thresholds
    return Summary(
        questions=open_questions,
        individuals=sum(1 for animal in state.animals if animal.name),
        bursts=len({burst[0] for burst in state.bursts.values()}),
        set_aside=len(state.set_aside),
        model_version=state.model.version,
        budget_holds=state.model.linking is not None,
        budget_rests_on=state.model.linking.rests_on if state.model.linking else None,
        self_taught=state.model.is_self_taught,
        retrain=not state.model.is_self_taught and worth_retraining(state, open_questions),
        link_above=thresholds.link if thresholds.link <= 1 else None,
        new_below=thresholds.new,
    )


def _question_view(state: State, question: Question) -> dict[str, Any]:
    return {
        "id": question.subject,
        "subject": _animal_view(state, question.subject),
        "candidates": [_candidate_view(state, pair) for pair in question.candidates],
    }


def _candidate_view(state: State, pair: CandidatePair) -> dict[str, Any]:
    return {
        "subject": _animal_view(state, pair.a),
        "other": _animal_view(state, pair.b),
        "p": pair.p,
        "caveat": _caveat_text(pair.caveat),
        "conflict": state.graph[pair.a].conflicts(state.graph[pair.b]),
    }


def _caveat_text(caveat: Caveat) -> str:
    """Why a candidate's percentage is not to be trusted. Empty if it is."""
    if Caveat.SCENERY in caveat:
        return reasons.SHARED_SCENERY
    if Caveat.UNFAMILIAR in caveat:
        return reasons.UNFAMILIAR
    return reasons.MAYBE_OPPOSITE_SIDES if caveat else ""


def _animal_view(state: State, annotation_id: int) -> dict[str, Any]:
    """The annotation's animal, with that annotation as its first photo, and then the best frames of its burst.

    Its other bursts are shown by their best frames alone.
    """
    animal = state.graph[annotation_id]
    members = state.animals[animal]
    burst = state.bursts.get(annotation_id, [])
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
        "excluded": annotation_id not in state.active,
        "burst": state.bursts.get(annotation_id, []),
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
