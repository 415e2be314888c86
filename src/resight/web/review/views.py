"""What the pages show of the questions and of photos, as plain data. The keys are those that the scripts read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from resight.catalogue.agenda import agenda
from resight.catalogue.candidates import CandidatePair
from resight.catalogue.deployments import place_of
from resight.catalogue.events import EventKind
from resight.catalogue.image_ids import image_id_of
from resight.catalogue.questions import Kind, Question
from resight.catalogue.records import Caveat, Entry
from resight.catalogue.state import State
from resight.catalogue.summary import summarise
from resight.data.sheets import squash
from resight.runtime.cache import digest

#: How many of an animal's latest photos are offered beside a question. Each costs the browser a thumbnail.
MAX_PHOTOS_SHOWN = 12
#: The columns that may name a photo's place, in the order in which they are preferred.
PLACE_COLUMNS = ("station", "site", "location", "locationname", "locality", "place")
#: A match is easy if its first candidate is at least this likely.
EASY_CHANCE = 0.6
#: Easy matches are sought among so many of the first questions, which are the likeliest.
QUESTIONS_SEARCHED = 100
#: How many photos of each reason for not using one are shown. They are the latest.
MAX_UNUSED_SHOWN = 500


def progress(state: State) -> dict[str, Any]:
    """The summary, and how many photos there are of each kind."""
    totals = agenda(state).totals
    return asdict(summarise(state)) | {
        "photos": len(state.entries),
        "unused": len(state.entries) - totals["annotations"],
        "open": totals["unplaced"],
        "unsearched": len(state.unsearched),
        "easy": len(_easy(agenda(state).queue[:QUESTIONS_SEARCHED])),
    }


def next_questions(state: State, question: Question | None, following: Sequence[Question]) -> dict[str, Any]:
    """A reviewer's question, and the first pictures of those `following` it, for the page to fetch."""
    coming = [end for each in following for pair in each.candidates[:1] for end in (pair.a, pair.b)]
    return {
        "question": _question_view(state, question) if question else None,
        "coming": [{"id": end, "look": picture_key(state.entries[end])} for end in coming],
    }


def easy_matches(state: State, questions: Iterable[Question]) -> dict[str, Any]:
    """Those of the first questions that have a likely candidate, each with the two photos to compare."""
    matches = []
    for question in _easy(islice(questions, QUESTIONS_SEARCHED)):
        pair = question.candidates[0]
        photos = [photo_view(state, pair.a), photo_view(state, pair.b)]
        matches.append(
            {"subject": pair.a, "question": question.key, "name": state.graph[pair.b].name, "photos": photos}
        )
    return {"matches": matches}


def unused_photos(state: State) -> dict[str, Any]:
    """The photos that are set aside or excluded, by their reason. The rarest reason comes first."""
    reasons = {event.a: event.value or "excluded" for event in state.events_of(EventKind.EXCLUDE)}
    by_reason = defaultdict[str, list[int]](list)
    for annotation_id, reason in reasons.items():
        by_reason[reason].append(annotation_id)
    groups = [
        {"reason": reason, "count": len(ids), "photos": [photo_view(state, each) for each in ids[-MAX_UNUSED_SHOWN:]]}
        for reason, ids in by_reason.items()
    ]
    return {"groups": sorted(groups, key=lambda group: group["count"])}


def photo_view(state: State, annotation_id: int) -> dict[str, Any]:
    """One annotation, with its box in fractions of the photo, and when and where it was taken."""
    entry = state.entries[annotation_id]
    photo = entry.photo
    annotation = entry.annotation
    x, y, width, height = annotation.box
    return {
        "id": annotation_id,
        "look": picture_key(entry),
        "label": image_id_of(state, annotation_id),
        "box": [x / photo.width, y / photo.height, width / photo.width, height / photo.height],
        "time": time_text(entry),
        "site": site_of(entry),
        "place": place_of(state, entry),
        "side": annotation.viewpoint,
        "excluded": not state.is_active(annotation_id),
        "burst": state.burst_of(annotation_id),
    }


def picture_key(entry: Entry) -> str:
    """Hash of what the annotation's pictures show: its photo's content, and its box."""
    return digest(entry.photo.sha256, entry.annotation.box, entry.annotation.theta)


def time_text(entry: Entry) -> str | None:
    """When it was taken, on the clock as written, as in `2024-05-01 18:30:05`. A date alone has no time of day."""
    time = entry.time
    return time.replace(tzinfo=None).isoformat(" ", "seconds").removesuffix(" 00:00:00") if time else None


def site_of(entry: Entry) -> str | None:
    """The name of the place at which it was taken."""
    cells = {squash(column): cell for column, cell in entry.cells.items()}
    return next((cells[column] for column in (*PLACE_COLUMNS, *map(squash, entry.same)) if column in cells), None)


def _easy(questions: Iterable[Question]) -> list[Question]:
    """Those that have a likely candidate. Two animals that are each other's are listed once."""
    easy: dict[frozenset[int], Question] = {}
    for question in questions:
        for best in question.candidates[:1]:
            if question.kind == Kind.PLACING and best.chance >= EASY_CHANCE and not best.is_on_scenery:
                easy.setdefault(frozenset((best.a, best.b)), question)
    return list(easy.values())


def _question_view(state: State, question: Question) -> dict[str, Any]:
    animal = state.graph[question.subject]
    return {
        "id": question.subject,
        "key": question.key,
        "kind": question.kind.value,
        "members": list(animal.entries) if question.kind == Kind.PLACING else [],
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
    """Why a candidate's likelihood is not to be trusted. Empty if it is."""
    if Caveat.SCENERY in caveat:
        return "It may be the scenery that matches. Judge by the coat alone."
    if Caveat.UNFAMILIAR in caveat:
        return "These photos are unlike those that resight learned from, so its order is only a guide."
    return "These may be opposite sides, which never match." if caveat else ""


def _animal_view(state: State, annotation_id: int, side: Collection[int]) -> dict[str, Any]:
    """The annotation's animal, with that annotation as its first photo, and then the best frames of its burst.

    Its other bursts are shown by their best frames alone. Where a question is on one `side` of the animal against the
    rest, only the annotation's own side is shown.
    """
    animal = state.graph[annotation_id]
    members = [member for member in animal.entries if (member in side) == (annotation_id in side)]
    best = [member for member in members if member in (state.best_frames(member) or [member])]
    own_burst = list(dict.fromkeys([*state.best_frames(annotation_id), *state.burst_of(annotation_id)]))
    shown = dict.fromkeys([annotation_id, *own_burst[:MAX_PHOTOS_SHOWN], *best[-MAX_PHOTOS_SHOWN:]])
    return {"name": animal.name, "photos": [photo_view(state, member) for member in shown]}
