"""The events in a catalogue's log, from which its individuals are derived.

The log only grows, so taking something back adds an event too. An `UNDO` takes back a whole transaction: the latest one
by a person. A `REVOKE` takes back one event, of any age and source. The app labels both buttons "Undo". An
`OVERRULE` ends an event that a second look has contradicted. That event was meant, so it still counts as an opinion.

A **link** is a `POSITIVE` event that is no person's answer. The model's links are sure matches, and a table's links
join the photos of one encounter. A `BURST` event is the model's guess from time and place alone, and is no link.

The database, the page's JSON and some messages call events "decisions". That has nothing to do with a verdict's
`decision`, so the code here says "event".
"""

import json
from enum import StrEnum
from typing import NamedTuple

from resight.data.annotation import Box

#: Annotation ids start at 1, so this stands in `Event.a` or `Event.b` when an event is about fewer than two.
NO_ANNOTATION = 0


class EventKind(StrEnum):
    """What an event says about its annotations `a` and `b`. The values are stored, so they must not change."""

    POSITIVE = "positive"  # they show one animal. In the model's links, `value` is the probability
    NEGATIVE = "negative"  # they show different animals
    INCOMPARABLE = "incomparable"  # the photos cannot tell
    PHOTOBOMB = "photobomb"  # they match on a second animal
    NAME = "name"  # a table gave `a` the name in `value`
    NEW = "new"  # `a` is a new individual, for which the catalogue made up the name in `value`
    RENAME = "rename"  # a person chose the name in `value` for the individual of `a`
    KEPT = "kept"  # after a split or a merge, `a` stays with `b`, or with the name in `value`
    BOX = "box"  # `a` has a new box, which is in `value` as JSON
    STAYS = "stays"  # saved with a new box: it holds the animal that the old box did
    LEAVES = "leaves"  # saved with a new box: it holds another animal
    SIDE = "side"  # `a` shows the viewpoint in `value`
    TRAITS = "traits"  # `value` has an individual's name and its sex, age or notes, as JSON
    SEARCH_AGAIN = "again"  # the scores of `a` no longer count
    BURST = "burst"  # they are frames of one burst
    COPY = "copy"  # `a` is the picture of `b`, resized or saved again
    EXCLUDE = "exclude"  # `a` is left out of results. From a table, it is set aside for the reason in `value`
    DEPLOYMENT = "deployment"  # a station's cameras worked at the place and between the times in `value`, as JSON
    UNDO = "undo"  # the transaction whose number is in `value` no longer holds
    REVOKE = "revoke"  # the event whose id is in `value` no longer holds
    OVERRULE = "overrule"  # the same, because a later answer contradicts it


#: What a person can say about a pair of annotations.
ANSWER_KINDS = (EventKind.POSITIVE, EventKind.NEGATIVE, EventKind.INCOMPARABLE, EventKind.PHOTOBOMB)
#: The events that attach a name to an annotation for the first time.
NAMING_KINDS = (EventKind.NAME, EventKind.NEW, EventKind.RENAME)
#: The events that end one other event.
ENDING_KINDS = (EventKind.REVOKE, EventKind.OVERRULE)
#: The value of an answer on a link that was drawn at random.
SPOT_CHECK = "spot check"


class Source(StrEnum):
    """Where an event came from. The values are stored, so they must not change."""

    PERSON = "person"
    TABLE = "table"
    MODEL = "model"


class Event(NamedTuple):
    """One line of the log. The fields from `id` on are filled in when it is appended."""

    kind: EventKind
    a: int = NO_ANNOTATION
    b: int = NO_ANNOTATION
    value: str = ""  # its meaning depends on the kind
    source: Source = Source.PERSON
    id: int = 0  # its position in the log, from 1
    transaction: int = 0  # the number of the transaction that saved it
    by: str = ""  # a person's name, or the model's version
    at: str = ""  # the time in UTC, as ISO 8601

    @property
    def annotation_ids(self) -> set[int]:
        """The ids of the annotations that the event is about: two, one or none."""
        return {self.a, self.b} - {NO_ANNOTATION}

    @property
    def name(self) -> str | None:
        """The name to which the event ties `a`, if it does."""
        return self.value if self.kind in NAMING_KINDS or (self.kind == EventKind.KEPT and not self.b) else None

    @property
    def box(self) -> Box:
        """The new box of a `BOX` event, in pixels."""
        x, y, width, height = json.loads(self.value)
        return x, y, width, height

    @property
    def target(self) -> int:
        """The number of the transaction that an `UNDO` takes back, or the id of the event that ends."""
        return int(self.value)

    def is_link_from(self, source: Source) -> bool:
        """Whether the event joins two annotations, and came from `source`."""
        return self.source == source and self.kind == EventKind.POSITIVE
