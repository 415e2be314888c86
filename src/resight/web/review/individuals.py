"""What the pages show of the animals: the list of them all, and one animal's own page."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field

from resight.catalogue.animal import Animal
from resight.catalogue.candidates import candidates
from resight.catalogue.deployments import place_of
from resight.catalogue.records import Entry
from resight.catalogue.state import State, once_per_state
from resight.catalogue.traits import traits_of
from resight.data.cells import parse_name
from resight.data.portraits import merit, portraits
from resight.runtime.text import natural_order
from resight.web.review.recent import events_on
from resight.web.review.session import Reviewer
from resight.web.review.views import photo_view, site_of, time_text

PAGE_SIZE = 60
#: How many of the individuals that it most resembles are offered for a merge.
MAX_LOOKALIKES = 6

Order = Literal["name", "photos", "latest"]


class ListQuery(Reviewer):
    """Which individuals to list."""

    find: str = Field("", max_length=200)  # in a name, present or former, or in a photo's id
    order: Order = "name"
    page: int = Field(1, ge=1)


def listed(state: State, asked: ListQuery) -> dict[str, Any]:
    """One page of the individuals, each with its best photo. A photo's id also finds an animal that has no name yet."""
    sought = parse_name(asked.find).casefold()
    animals = _in_order(state, asked.order)
    found = [animal for animal in animals if (sought in _searched_text(animal) if sought else animal.names)]
    pages = max(-(-len(found) // PAGE_SIZE), 1)
    page = min(asked.page, pages)
    shown = found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    return {"animals": [_tile(state, animal) for animal in shown], "found": len(found), "page": page, "pages": pages}


def details(state: State, annotation_id: int) -> dict[str, Any]:
    """All that is known of an annotation's animal."""
    animal = state.graph[annotation_id]
    best = portraits(animal.entries.values(), lambda entry: entry.annotation)
    lookalikes = [other for other in candidates(state, animal) if other.names][:MAX_LOOKALIKES]
    return {
        "name": animal.name,
        "former_names": [name.text for name in sorted(animal.names)[1:]],
        "count": len(animal.entries),
        "best": [photo_view(state, entry.id) for entry in best],
        "traits": traits_of(state, animal),
        "visits": _visits(state, animal),
        "photos": [photo_view(state, member) for member in animal.members],
        "lookalikes": [_tile(state, other) for other in lookalikes],
        "decisions": events_on(state, animal),
    }


@once_per_state
def _in_order(state: State, order: Order) -> list[Animal]:
    keys: dict[Order, Callable[[Animal], Any]] = {
        "name": lambda animal: (not animal.names, natural_order(animal.name or "")),
        "photos": lambda animal: -len(animal.entries),
        "latest": lambda animal: -animal.profile.dated[-1].seconds if animal.profile.dated else float("inf"),
    }
    return sorted(state.animals, key=keys[order])


def _searched_text(animal: Animal) -> str:
    texts = [name.text for name in animal.names] + [entry.image_id for entry in animal.entries.values()]
    return "\n".join(texts).casefold()


def _tile(state: State, animal: Animal) -> dict[str, Any]:
    times = filter(None, map(time_text, animal.entries.values()))
    cover = max(animal.entries.values(), key=lambda entry: merit(entry.annotation))
    return {
        "name": animal.name,
        "count": len(animal.entries),
        "last_seen": max(times, default="")[:10],
        "cover": photo_view(state, cover.id),
    }


def _visits(state: State, animal: Animal) -> list[dict[str, Any]]:
    """The animal's photos by day and place, earliest first. Those with no date come last."""
    by_visit = defaultdict[object, list[Entry]](list)
    for entry in animal.entries.values():
        by_visit[entry.time and entry.time.date(), site_of(entry) or place_of(state, entry)].append(entry)
    visits = [
        {
            "time": min(filter(None, map(time_text, entries)), default=None),
            "site": next(filter(None, map(site_of, entries)), None),
            "place": next(filter(None, (place_of(state, entry) for entry in entries)), None),
            "count": len(entries),
        }
        for entries in by_visit.values()
    ]
    return sorted(visits, key=lambda visit: (visit["time"] is None, visit["time"] or ""))
