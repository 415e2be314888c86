"""What a catalogue holds."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from resight.data.annotation import Annotation, Box
from resight.data.photos import Photo
from resight.data.rows import read_row
from resight.model.linking import Linking
from resight.runtime.cache import digest

PERSON, TABLE, MODEL = "person", "table", "model"
ANSWERS = ("positive", "negative", "incomparable", "photobomb")  # the kinds of decision on a pair
PASSED_OVER = 2  # as a search's `blank`: the photo was lost, so searches went on without it


@dataclass(frozen=True)
class Entry:
    """One annotation."""

    id: int
    act: int  # that added it
    photo: Photo
    mask: Photo | None
    cells: Mapping[str, str]  # the columns of its row that are known
    same: tuple[str, ...] = ()  # the columns in which its candidates must agree with it
    redrawn: Box | None = None
    again: int = 0  # the latest decision that asked for a new search

    @property
    def files(self) -> list[Photo]:
        """Its photo, and its mask if it has one."""
        return [self.photo, self.mask] if self.mask else [self.photo]

    @cached_property
    def annotation(self) -> Annotation:
        cells = {column: cell for column, cell in self.cells.items() if column not in ("path", "mask")}
        given = replace(read_row(cells, self.photo), mask=self.mask)
        return replace(given, bbox=self.redrawn, theta=0.0, spine=None) if self.redrawn else given

    @cached_property
    def key(self) -> str:
        """What it is known by: its pixels and its first box, since file names recur and metadata gets edited."""
        whole = 0, 0, self.photo.width, self.photo.height
        return digest(self.photo.picture, [round(side) for side in json.loads(self.cells.get("bbox", "0")) or whole])

    @cached_property
    def look(self) -> str:
        """Names what its search depends on. Scores are kept under it, so they lapse when it changes."""
        shown = [self.cells.get(column) for column in ("bbox", "theta", "spine", "viewpoint", "species", *self.same)]
        return digest(self.id, self.mask and self.mask.sha256, shown, self.redrawn, self.again)


class Decision(NamedTuple):
    """docs/reference.md lists the kinds."""

    kind: str
    a: int = 0  # annotations, or 0 for none
    b: int = 0
    value: str = ""
    source: str = PERSON
    id: int = 0
    act: int = 0  # what was saved together: one answer, or one step of `identify`
    by: str = ""
    at: str = ""

    @property
    def box(self) -> Box:
        x, y, w, h = json.loads(self.value)
        return x, y, w, h


class Score(NamedTuple):
    query: str  # the `look` of each
    candidate: str
    p: float
    linkable: bool  # it was judged in full, and no photobomb is suspected


class Scores(tuple[Score, ...]):
    """With look-ups that outlast an answer, so that a large catalogue is not sifted again after each."""

    @cached_property
    def ranked(self) -> list[Score]:
        return sorted(self, key=lambda each: -each.p)

    @cached_property
    def by_look(self) -> Mapping[str, list[Score]]:
        found = defaultdict(list)
        for each in self:
            found[each.query].append(each)
            found[each.candidate].append(each)
        return found


class Search(NamedTuple):
    look: str
    met: int  # how many annotations it might have matched
    blank: int  # True if it has no pattern to describe, or `PASSED_OVER`


def latest_searches(searches: Iterable[Search]) -> list[Search]:
    """One for each look, since a photo that was lost is searched for again once it is restored."""
    return list({each.look: each for each in searches}.values())


class Adopted(NamedTuple):
    """A model of which the catalogue has a copy."""

    key: str
    version: str
    linking: Linking | None  # None if its budget does not hold for these animals


def in_force(decisions: Sequence[Decision]) -> list[Decision]:
    """Without the acts that were undone, and the decisions that were revoked."""
    undone = {int(each.value) for each in decisions if each.kind == "undo"}
    kept = [each for each in decisions if each.act not in undone and each.kind != "undo"]
    revoked = {int(each.value) for each in kept if each.kind == "revoke"}
    return [each for each in kept if each.id not in revoked]
