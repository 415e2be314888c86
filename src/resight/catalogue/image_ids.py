"""The image ids by which people and programs refer to a catalogue's annotations.

Two tables may give one id to different photos. Then each gets its annotation's number too, as in `IMG_1 (17)`.
"""

from resight.catalogue.records import Entry
from resight.catalogue.state import State
from resight.data.cells import as_text
from resight.data.faults import some
from resight.runtime.errors import InputError


def image_ids(state: State) -> dict[int, str]:
    """The unique image id of each annotation, by its id."""
    return {annotation_id: image_id_of(state, annotation_id) for annotation_id in state.entries}


def image_id_of(state: State, annotation_id: int) -> str:
    """The unique image id of one annotation."""
    given = state.entries[annotation_id].image_id
    return given if len(state.index(_given_id)[given]) == 1 else f"{given} ({annotation_id})"


def annotation_with(state: State, image_id: object) -> int:
    """The id of the annotation that has this image id. Raises `InputError` unless there is just one."""
    text = as_text(image_id)
    given, _, number = text.rpartition(" (")
    found = state.ids_with(_given_id, text) or [
        each for each in state.ids_with(_given_id, given) if number == f"{each})"
    ]
    if not found:
        raise InputError(f"The catalogue has no image_id {text!r}.")
    if len(found) > 1:
        raise InputError(
            f"Several annotations have that id. Give one of {some(image_id_of(state, each) for each in found)}."
        )
    return found[0]


def _given_id(entry: Entry) -> str | None:
    return entry.cells.get("image_id")
