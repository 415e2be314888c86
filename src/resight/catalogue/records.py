"""What a catalogue stores beside its events: annotations, the results of searches, and its model."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum, IntFlag
from functools import cached_property
from typing import NamedTuple

from immutables import Map

from resight.data.annotation import Annotation, Box
from resight.data.photos import Photo
from resight.data.rows import read_row
from resight.data.sheets import squash
from resight.model.guards import reasons
from resight.model.linking import Linking
from resight.runtime.cache import digest
from resight.vision.sides import INFERRED_SIDE

#: The columns that decide an annotation's pixels or its possible candidates. They are hashed in this order.
SEARCHED_COLUMNS = ("bbox", "theta", "spine", "viewpoint", "species")
#: The start of the version of a model that a catalogue taught itself. No registered model has a space in its name.
SELF_TAUGHT = "a self-taught model "


@dataclass(frozen=True)
class Entry:
    """One annotation, as a catalogue stores it. A row that is not stored yet has 0 as its id and transaction."""

    id: int  # from 1, in the order of adding
    transaction: int  # the number of the transaction that added it
    photo: Photo
    mask: Photo | None
    cells: Mapping[str, str]  # its row of the table, without the empty cells
    same: tuple[str, ...] = ()  # the columns in which its candidates must agree with it, from `--same`
    redrawn: Box | None = None  # the latest box that a person drew
    side: str | None = None  # the latest viewpoint that a person gave it. Its search is not repeated for that
    search_request: int = 0  # the id of the latest `SEARCH_AGAIN` event on it

    @property
    def image_id(self) -> str:
        """The id that its table gave it, which need not be unique in the catalogue."""
        return self.cells["image_id"]

    @cached_property
    def station(self) -> str | None:
        """Its camera station, or None. Earlier releases stored that column's header as the table spelt it."""
        return next((cell for column, cell in self.cells.items() if squash(column) == "station"), None)

    # These three are read from the cells, which reading a table has spelt in one way. That is far quicker than parsing
    # the whole `annotation`, and opening a review needs them of every entry.

    @property
    def given_viewpoint(self) -> str | None:
        """Its viewpoint, unless that is unknown or was inferred."""
        viewpoint = self.cells.get("viewpoint")
        return self.side or (None if viewpoint == self.cells.get(INFERRED_SIDE) else viewpoint)

    @property
    def time(self) -> datetime | None:
        """When it was taken."""
        return datetime.fromisoformat(self.cells["time"]) if "time" in self.cells else self.photo.time

    @property
    def place(self) -> tuple[float, float] | None:
        """Its latitude and longitude."""
        if "latitude" in self.cells and "longitude" in self.cells:
            return float(self.cells["latitude"]), float(self.cells["longitude"])
        return self.photo.place

    @property
    def present_cells(self) -> Mapping[str, str]:
        """Its cells, with any side that a person has given."""
        if not self.side:
            return self.cells
        return {column: cell for column, cell in self.cells.items() if column != INFERRED_SIDE} | {
            "viewpoint": self.side
        }

    @property
    def files(self) -> list[Photo]:
        """Its photo, and its mask if it has one."""
        return [self.photo, self.mask] if self.mask else [self.photo]

    @cached_property
    def annotation(self) -> Annotation:
        """The annotation to describe and verify, with its redrawn box if it has one."""
        cells = {column: cell for column, cell in self.present_cells.items() if column not in ("path", "mask")}
        as_added = replace(read_row(cells, self.photo), mask=self.mask)
        if self.redrawn:
            return replace(as_added, bbox=self.redrawn, theta=0.0, spine=None)
        return as_added

    @cached_property
    def key(self) -> str:
        """Hash of its pixels and its first box, by which it is recognised when a table is added again.

        File names would not do, since they recur, nor would metadata, since it gets edited.
        """
        whole_photo = (0, 0, self.photo.width, self.photo.height)
        box = json.loads(self.cells.get("bbox", "null")) or whole_photo
        return digest(self.photo.picture, [round(side) for side in box])

    @cached_property
    def search_key(self) -> str:
        """Hash of the inputs to this annotation's search. Stored scores are ignored once it changes."""
        cells = [self.cells.get(column) for column in (*SEARCHED_COLUMNS, *self.same)]
        mask = self.mask.sha256 if self.mask else None
        return digest(self.id, mask, cells, self.redrawn, self.search_request)


def station_of(entry: Entry) -> str | None:
    """The key by which a state finds the annotations of one station."""
    return entry.station


def key_of(entry: Entry) -> str:
    """The key by which a state recognises an annotation that is added again."""
    return entry.key


class Caveat(IntFlag):
    """What a guard found wrong with a pair's probability. The values are stored, so they must not change."""

    NONE = 0
    NO_EVIDENCE_OF_SAME = 1  # however high it is
    NO_EVIDENCE_OF_DIFFERENT = 2  # however low it is
    SCENERY = 4  # it may come from scenery, and so is no guide even to what to look at first
    COPY = 8  # the two are one picture, so they show one animal, and say nothing about another sighting
    UNFAMILIAR = NO_EVIDENCE_OF_SAME | NO_EVIDENCE_OF_DIFFERENT

    @classmethod
    def of(cls, reason: str) -> "Caveat":
        """The caveat of a verdict with this reason."""
        caveat = cls.NONE
        if reason in reasons.NO_EVIDENCE_OF_SAME:
            caveat |= cls.NO_EVIDENCE_OF_SAME
        if reason in reasons.NO_EVIDENCE_OF_DIFFERENT:
            caveat |= cls.NO_EVIDENCE_OF_DIFFERENT
        if reason == reasons.SHARED_SCENERY:
            caveat |= cls.SCENERY
        return caveat


class Score(NamedTuple):
    """The verifier's result for a query and one of its candidates, which are named by their search keys."""

    query: str
    candidate: str
    p: float  # the probability that they show one animal
    linkable: bool  # whether the pair was verified in full, no photobomb is suspected, and no guard objects
    caveat: Caveat = Caveat.NONE


class Scores:
    """All of a catalogue's scores, by the search keys of both their ends. It never changes."""

    def __init__(self, scores: Iterable[Score] = ()) -> None:
        self._by_search_key = Map(_by_search_key(scores))

    def with_more(self, scores: Iterable[Score]) -> "Scores":
        """These scores and some more. The time that it takes depends only on those."""
        grown = {key: (*self.involving(key), *added) for key, added in _by_search_key(scores).items()}
        more = Scores()
        more._by_search_key = self._by_search_key.update(grown)
        return more

    def involving(self, search_key: str) -> Sequence[Score]:
        """The scores that have this search key as their query or their candidate."""
        return self._by_search_key.get(search_key, ())

    def __iter__(self) -> Iterator[Score]:
        for search_key in sorted(self._by_search_key):
            yield from (score for score in self._by_search_key[search_key] if score.query == search_key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scores) and list(self) == list(other)


def _by_search_key(scores: Iterable[Score]) -> dict[str, Sequence[Score]]:
    found = defaultdict(list)
    for score in scores:
        found[score.query].append(score)
        found[score.candidate].append(score)
    return dict(found)


class SearchOutcome(IntEnum):
    """How a search for an annotation ended. The values are stored, so they must not change."""

    COMPLETE = 0
    NO_PATTERN = 1  # the chip has too few keypoints to match anything, so finding no match proves nothing
    PHOTO_LOST = 2  # searches went on without it
    IN_BURST = 3  # better frames of its burst were searched for in its place


class Search(NamedTuple):
    """The record that an annotation has been searched for."""

    search_key: str
    gallery_size: int  # how many annotations it was allowed to match. More of them give more chance matches
    outcome: SearchOutcome = SearchOutcome.COMPLETE

    @classmethod
    def again(cls, entry: Entry, stage: str) -> "Search":
        """The record of looking again by this annotation. Its key is no annotation's, so earlier releases ignore it."""
        return cls(f"{entry.search_key} {stage}", 0)

    @property
    def query(self) -> str:
        """The search key of the annotation that was searched for."""
        return self.search_key.partition(" ")[0]


class SearchResults(NamedTuple):
    """Some searches, and the scores that they found."""

    searches: Sequence[Search] = ()
    scores: Sequence[Score] = ()


def by_search_key(searches: Iterable[Search]) -> Map[str, Search]:
    """The last search under each search key. A photo that was lost has a second one once it is restored."""
    return Map({search.search_key: search for search in searches})


class AdoptedModel(NamedTuple):
    """The model that a catalogue searches with, and of which it keeps a copy."""

    key: str  # the name of the copy's file
    version: str
    linking: Linking | None  # None if its error budget does not hold for these animals, so that it only ranks

    @property
    def is_self_taught(self) -> bool:
        """Whether the catalogue was given no model, and so learns by itself."""
        return self.version.startswith(SELF_TAUGHT)
