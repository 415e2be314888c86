"""Deriving individuals from decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from resight.catalogue.records import MODEL, PERSON, Decision
from resight.runtime.union_find import UnionFind

#: Saved with a new box: it holds the animal that the old one did, or another.
STAYS = "stays"
LEAVES = "leaves"


@dataclass(eq=False)
class Animal:
    """Annotations that are one animal. With a name it is an individual; without, it awaits a decision."""

    members: list[int] = field(default_factory=list)
    pictures: set[str] = field(default_factory=set)
    names: list[tuple[bool, int, str]] = field(default_factory=list)  # is it ours, its first decision, the name
    differs: "set[Animal]" = field(default_factory=set, repr=False)  # as a person said

    @property
    def name(self) -> str | None:
        """A given name outranks one of ours, and an older one a newer."""
        return min(self.names)[2] if self.names else None

    @property
    def given(self) -> bool:
        return bool(self.names) and not min(self.names)[0]

    def conflicts(self, other: "Animal") -> bool:
        """Whether only a person may join the two."""
        return other in self.differs or (self.given and other.given) or not self.pictures.isdisjoint(other.pictures)


class Individuals:
    """People's decisions and names are applied first, newest first; then encounters; then the model's links.

    A link is passed over where it would join what is already kept apart.
    """

    def __init__(self, pictures: Mapping[int, str], decisions: Sequence[Decision]) -> None:
        """`pictures` has each annotation's photo, and `decisions` are those in force, oldest first."""
        self._sets = UnionFind[int | str]()  # of annotations and names
        self._animals: dict[int | str, Animal] = {k: Animal([k], {picture}) for k, picture in pictures.items()}
        self._animals |= {-each.id: Animal() for each in decisions if each.kind == LEAVES}
        settled = {each.act for each in decisions if each.kind in (STAYS, LEAVES)}
        decisions = with_former_boxes(decisions)
        names = [each for each in decisions if each.kind == "name"]
        first, last = ({each.a: each.id for each in ordered} for ordered in (reversed(names), names))
        corrected = {k: at for k, at in last.items() if at != first[k]}  # which ends what held it to its old name
        # Earlier releases saved a box without saying which animal it holds.
        redrawn = {each.a: each.id for each in decisions if each.kind == "box" and each.act not in settled}
        decisions = [each for each in decisions if each.kind not in ("name", "kept") or not _before(each, corrected)]
        given = {each.value for each in decisions if each.kind == "name"}
        for each in decisions:
            if each.kind in ("name", "new"):
                self._animals.setdefault(each.value, Animal(names=[(each.value not in given, each.id, each.value)]))

        automatic = []
        self.blocked: list[Decision] = []
        for each in reversed(decisions):
            a, b = each.a, each.b or each.value
            if each.kind == "positive" and each.source != PERSON:
                automatic.append(each)
            elif each.kind == "negative" and self[a] is not self[b]:
                self[a].differs.add(self[b])
                self[b].differs.add(self[a])
            elif each.kind in ("positive", "name", "new", "kept") and self._knows(b) and self[b] not in self[a].differs:
                if self[a] is self[b] or not (self[a].given and self[b].given and _before(each, last)):
                    self.join(a, b)
                elif each.kind == "positive":  # a later table has named the two apart
                    self.blocked.append(each)

        for each in sorted(automatic, key=lambda each: (each.source == MODEL, each.id)):
            if each.source == MODEL and _before(each, redrawn):
                continue  # the new box may hold another animal
            if self[each.a] is not self[each.b] and self[each.a].conflicts(self[each.b]):
                self.blocked.append(each)
            else:
                self.join(each.a, each.b)

    def __getitem__(self, item: int | str) -> Animal:
        return self._animals[self._sets.find(item)]

    def all(self) -> list[Animal]:
        """In the order of their first annotations."""
        return sorted((each for each in self._animals.values() if each.members), key=lambda each: min(each.members))

    def join(self, a: int | str, b: int | str) -> None:
        a, b = sorted(map(self._sets.find, (a, b)), key=lambda root: -len(self._animals[root].members))
        if self._sets.join(a, b):
            whole, part = self._animals[a], self._animals.pop(b)
            whole.members += part.members
            whole.names += part.names
            whole.pictures |= part.pictures
            whole.differs |= part.differs
            for other in part.differs:
                other.differs.remove(part)
                other.differs.add(whole)

    def _knows(self, item: int | str) -> bool:
        """A name lapses with the last decision that gave it."""
        return self._sets.find(item) in self._animals


def with_former_boxes(decisions: Sequence[Decision]) -> list[Decision]:
    """The decisions, in order, with those on a box that has since moved to another animal pointed at a stand-in.

    What was decided on the old box is still true of the animal that it held. So the stand-in keeps that animal's
    other photos together, under their name, while the annotation starts afresh. Its number is minus the id of the
    `leaves` decision, and it is a member of no animal.
    """
    stand_ins: dict[int, int] = {}
    pointed = []
    for decision in reversed(decisions):
        if decision.a in stand_ins or decision.b in stand_ins:
            a = stand_ins.get(decision.a, decision.a)
            b = stand_ins.get(decision.b, decision.b)
            pointed.append(decision._replace(a=a, b=b))
        else:
            pointed.append(decision)
        if decision.kind == LEAVES:
            stand_ins[decision.a] = -decision.id
    return pointed[::-1]


def _before(decision: Decision, changes: Mapping[int, int]) -> bool:
    """Whether it is older than a change to either of its annotations."""
    return decision.id < max(changes.get(decision.a, 0), changes.get(decision.b, 0))
