"""A catalogue at one moment, and what follows from it: its individuals, thresholds and open leads."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from resight.catalogue.individuals import Animal, Individuals
from resight.catalogue.records import (
    PASSED_OVER,
    TABLE,
    Adopted,
    Decision,
    Entry,
    Score,
    Scores,
    Search,
    in_force,
    latest_searches,
)
from resight.runtime.union_find import UnionFind

UNTRUSTED_DOUBT = 0.9
TWINS = 0.7  # the share of the smaller box that the other covers


class Lead(NamedTuple):
    """A pair that may join two animals."""

    p: float
    a: int
    b: int
    linkable: bool


Leads = Mapping[Animal, Mapping[Animal, Lead]]


@dataclass(frozen=True)
class Levels:
    """Of `p_positive`."""

    link: float  # from here the model links
    new: float  # with no lead from here, it marks an animal new
    doubt: float  # from here a person is asked whether two individuals are one


@dataclass(frozen=True)
class State:
    revision: int  # the latest act
    model: Adopted
    added: Sequence[Entry]  # as their tables gave them
    history: Sequence[Decision]
    searches: Sequence[Search]  # by the present model, as are the scores
    scores: Scores

    def after(self, decisions: Iterable[Decision]) -> "State":
        """As it would be with these decisions added to its latest act."""
        numbered = [each._replace(id=k, act=self.revision) for k, each in enumerate(decisions, len(self.history) + 1)]
        return replace(self, history=[*self.history, *numbered]) if numbered else self

    def knowing(self, searches: Sequence[Search], scores: Sequence[Score]) -> "State":
        latest = latest_searches([*self.searches, *searches])
        return replace(self, searches=latest, scores=Scores([*self.scores, *scores]))

    @cached_property
    def decisions(self) -> list[Decision]:
        return in_force(self.history)

    @cached_property
    def entries(self) -> dict[int, Entry]:
        entries = {each.id: each for each in self.added}
        for each in self.decisions:
            if each.kind == "box":
                entries[each.a] = replace(entries[each.a], redrawn=each.box)
            elif each.kind == "again":
                entries[each.a] = replace(entries[each.a], again=each.id)
        return entries

    @cached_property
    def active(self) -> dict[int, Entry]:
        """Those that are not excluded."""
        excluded = {each.a for each in self.decisions if each.kind == "exclude"}
        return {k: entry for k, entry in self.entries.items() if k not in excluded}

    @cached_property
    def unsearched(self) -> set[int]:
        searched = {each.look for each in self.searches}
        return {k for k, entry in self.active.items() if entry.look not in searched}

    @cached_property
    def passed_over(self) -> set[int]:
        """The annotations that searches went on without, because their photos were lost."""
        looks = {each.look for each in self.searches if each.blank == PASSED_OVER}
        return {k for k, entry in self.entries.items() if entry.look in looks}

    def derive(self) -> Individuals:
        return Individuals({k: entry.photo.picture for k, entry in self.entries.items()}, self.decisions)

    @cached_property
    def individuals(self) -> Individuals:
        return self.derive()

    @cached_property
    def animals(self) -> dict[Animal, list[int]]:
        """Each with its annotations that are not excluded, if it has any."""
        members = {each: sorted(self.active.keys() & each.members) for each in self.individuals.all()}
        return {animal: own for animal, own in members.items() if own}

    @cached_property
    def unplaced(self) -> list[int]:
        """The annotations that have no individual yet."""
        return [k for animal, members in self.animals.items() if not animal.name for k in members]

    @cached_property
    def encounters(self) -> UnionFind[int]:
        links = (each for each in self.decisions if each.kind == "positive" and each.source == TABLE)
        return UnionFind((each.a, each.b) for each in links if self.individuals[each.a] is self.individuals[each.b])

    @cached_property
    def scored(self) -> list[Lead]:
        """The leads that may matter: the strong ones, and all of the animals with no name."""
        floor = self.model.linking.doubt if self.model.linking else UNTRUSTED_DOUBT
        return self.leads_on(self.unplaced, takewhile(lambda each: each.p >= floor, self.scores.ranked))

    def leads_on(self, annotations: Iterable[int], more: Iterable[Score] = ()) -> list[Lead]:
        """Best first. Twins, and links that a conflict blocks, are leads too, so that a person settles them."""
        ids = {entry.look: k for k, entry in self.active.items()}
        found = {*more, *(each for k in annotations for each in self.scores.by_look.get(self.active[k].look, ()))}
        current = (each for each in found if each.query in ids and each.candidate in ids)
        leads = [Lead(each.p, ids[each.query], ids[each.candidate], each.linkable) for each in current]
        doubtful = [*((each.a, each.b) for each in self.individuals.blocked), *self.twins]
        leads += [Lead(1.0, a, b, False) for a, b in doubtful if a in self.active and b in self.active]
        return sorted(leads, reverse=True)

    @cached_property
    def twins(self) -> list[tuple[int, int]]:
        """Annotations of which the later is probably the earlier again, with another box."""
        earlier, found = defaultdict[str, list[Entry]](list), []
        for entry in self.active.values():
            others = earlier[entry.photo.picture]
            found += [(entry.id, each.id) for each in others if each.act < entry.act and _covered(entry, each) > TWINS]
            others.append(entry)
        return found

    @cached_property
    def levels(self) -> Levels:
        if (linking := self.model.linking) is None:
            return Levels(np.inf, 0, UNTRUSTED_DOUBT)
        best = {lead.a: lead.p for lead in reversed(self.scored) if lead.linkable}
        link = linking.link(np.array(list(best.values())), np.array([each.met for each in self.searches]))
        return Levels(link, linking.new, linking.doubt)

    @cached_property
    def leads(self) -> Leads:
        """For each animal, its best lead to each other that no answer has closed, best first, with its own end as `a`.

        "Different" closes a couple for good. "Cannot tell" and "photobomb" do until either has a new photo.
        """
        individuals = self.individuals
        answers = (each for each in self.decisions if each.kind in ("incomparable", "photobomb"))
        closed = {frozenset((individuals[each.a], individuals[each.b])): each.act for each in answers}
        of = {k: individuals[k] for k in self.active}
        leads: dict[Animal, dict[Animal, Lead]] = defaultdict(dict)
        for lead in self.scored:
            a, b = of[lead.a], of[lead.b]
            if a is b or b in leads[a] or b in a.differs:
                continue
            if closed.get(frozenset((a, b)), 0) < max(self.active[lead.a].act, self.active[lead.b].act):
                leads[a][b], leads[b][a] = lead, Lead(lead.p, lead.b, lead.a, lead.linkable)
        return leads


def _covered(a: Entry, b: Entry) -> float:
    corners, sizes = np.split(np.array([a.annotation.box, b.annotation.box], float), 2, axis=1)
    shared = ((corners + sizes).min(axis=0) - corners.max(axis=0)).clip(0)
    return float(shared.prod() / sizes.prod(axis=1).min())
