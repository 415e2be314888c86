"""What a reviewer is shown, as plain data, and what each of their actions records."""

from collections.abc import Sequence
from typing import Any

from resight.catalogue.individuals import LEAVES, STAYS, with_former_boxes
from resight.catalogue.questions import Question, last_answer, questions
from resight.catalogue.records import ANSWERS, MODEL, PERSON, Decision, Entry
from resight.catalogue.state import State
from resight.catalogue.tables import worth_retraining
from resight.runtime.cache import digest
from resight.runtime.errors import InputError

STRIP = 12  # of an animal's photos, beside a question
REVOCABLE = (*ANSWERS, "name", "new", "box", "exclude")


def progress(state: State) -> dict[str, Any]:
    """What is left, and the next question."""
    asked = questions(state)
    return {
        "revision": state.revision,
        "questions": len(asked),
        "open": len(state.unplaced),
        "unsearched": len(state.unsearched),
        "individuals": sum(bool(animal.name) for animal in state.animals),
        "model_version": state.model.version,
        "budget_holds": state.model.linking is not None,
        "retrain": worth_retraining(state, len(asked)),
        "can_undo": last_answer(state) is not None,
        "question": _question(state, asked[0]) if asked else None,
    }


def gallery(state: State) -> dict[str, Any]:
    """Every animal by its first photo, and the excluded photos."""
    animals = [
        {"name": animal.name, "count": len(members), "cover": _photo(state, members[0])}
        for animal, members in state.animals.items()
    ]
    return {"animals": animals, "excluded": [_photo(state, k) for k in state.entries if k not in state.active]}


def dossier(state: State, k: int) -> dict[str, Any]:
    """The animal of an annotation: its photos, and the decisions on them that can be undone, newest first."""
    animal = state.individuals[k]
    members, names = set(animal.members), {0: "", **{n: each.cells["image_id"] for n, each in state.entries.items()}}
    decisions = []
    for decision, pointed in zip(state.decisions, with_former_boxes(state.decisions), strict=True):
        about = decision if decision.kind == "exclude" else pointed  # an exclusion outlasts the box
        if decision.kind in REVOCABLE and any(n and state.individuals[n] is animal for n in (about.a, about.b)):
            decisions.append(decision._asdict() | {"a": names[decision.a], "b": names[decision.b]})
    return {"name": animal.name, "photos": [_photo(state, n) for n in sorted(members)], "decisions": decisions[::-1]}


def picture_key(entry: Entry) -> str:
    """Hash of what the annotation's pictures show: its photo's content, and its box."""
    return digest(entry.photo.sha256, entry.annotation.box, entry.annotation.theta)


def question_on(state: State, subject: int) -> Question:
    if (found := next((each for each in questions(state) if each.subject == subject), None)) is None:
        raise InputError("There is no such question.")
    return found


def undo(state: State) -> Sequence[Decision]:
    """Take back the latest answer, with all that the model made of it."""
    if (act := last_answer(state)) is None:
        raise InputError("There is nothing to undo.")
    taken = [each for each in state.decisions if each.act == act and each.source == PERSON]
    return [Decision("undo", taken[0].a, value=str(act)), *_fallen(state, taken)]


def revoke(state: State, decision: int) -> Sequence[Decision]:
    """Take back one decision, whoever made it and when. A split or a merge goes whole."""
    found = next((each for each in state.decisions if each.id == decision and each.kind in REVOCABLE), None)
    if found is None:
        raise InputError("That decision is not in force.")
    beside = (each for each in state.decisions if (each.act, each.source) == (found.act, found.source))
    parts = [each for each in beside if each.kind in ("kept", "again", STAYS, LEAVES)]
    if found.kind == "box" and _built_upon(state, found, moved=any(each.kind == LEAVES for each in parts)):
        raise InputError("Later decisions on this photo rest on that box. Undo those first.")
    revoked = [
        Decision("revoke", found.a, found.b, str(found.id)),
        *(Decision("revoke", value=str(each.id)) for each in parts),
    ]
    return [*revoked, *_fallen(state, [found, *parts]), *[Decision("again", found.a)] * (found.kind == "name")]


def _built_upon(state: State, box: Decision, moved: bool) -> bool:
    """Whether a person has drawn another box since or, if this one `moved` to another animal, has placed that."""
    kinds = ("box", "new", "kept", *ANSWERS) if moved else ("box",)
    later = (each for each in state.decisions if each.source == PERSON and each.act > box.act)
    return any(each.kind in kinds and box.a in (each.a, each.b) for each in later)


def _fallen(state: State, taken: Sequence[Decision]) -> list[Decision]:
    """Revokes what the model made of the searches that these decisions asked for."""
    searched = {each.a for each in taken if each.kind in ("box", "again")}
    later = (each for each in state.decisions if each.source == MODEL and each.act > taken[0].act)
    if any(each.kind == STAYS for each in taken):
        # Photos added since matched the same animal, and have no scores against the old box to be linked by again.
        added_since = {k for k, entry in state.entries.items() if entry.act > taken[0].act}
        later = (each for each in later if added_since.isdisjoint((each.a, each.b)))
    return [Decision("revoke", value=str(each.id), source=MODEL) for each in later if searched & {each.a, each.b}]


def _question(state: State, question: Question) -> dict[str, Any]:
    def animal(k: int) -> dict[str, Any]:
        others = [_photo(state, n) for n in state.animals[state.individuals[k]][-STRIP:] if n != k]
        return {"name": state.individuals[k].name, "photos": [_photo(state, k), *others]}

    candidates = [
        {
            "subject": animal(lead.a),
            "other": animal(lead.b),
            "p": lead.p,
            "conflict": state.individuals[lead.a].conflicts(state.individuals[lead.b]),
        }
        for lead in question.leads
    ]
    return {"id": question.subject, "subject": animal(question.subject), "candidates": candidates}


def _photo(state: State, k: int) -> dict[str, Any]:
    entry = state.entries[k]
    (x, y, w, h), width, height = entry.annotation.box, entry.photo.width, entry.photo.height
    facts = [entry.cells.get(column) for column in ("time", "viewpoint", "species", *entry.same)]
    return {
        "id": k,
        "look": picture_key(entry),
        "label": " · ".join(filter(None, [entry.cells["image_id"], *facts])),
        "box": [x / width, y / height, w / width, h / height],
        "excluded": k not in state.active,
    }
