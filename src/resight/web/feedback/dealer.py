"""Which of the kept pairs each reviewer gets."""

import threading
from collections import defaultdict
from collections.abc import MutableMapping

from cachetools import TTLCache

from resight.catalogue.turns import HOLD_SECONDS
from resight.web.feedback.store import FeedbackStore, KeptPair
from resight.web.review.session import REMEMBERED_BROWSERS


class Dealer:
    """Gives each reviewer a pair of their own, which stays theirs until they answer or skip it."""

    def __init__(self, store: FeedbackStore) -> None:
        self._store = store
        self._held: MutableMapping[str, str] = TTLCache(REMEMBERED_BROWSERS, HOLD_SECONDS)  # a pair's id, by reviewer
        self._skipped = defaultdict[str, list[str]](list)  # by reviewer, with the latest last
        self._lock = threading.Lock()

    def pair_for(self, reviewer: str) -> KeptPair | None:
        """The reviewer's pair. If they have no free one, it is one that they skipped, or else someone else's."""
        with self._lock:
            held = self._store.pair(self._held.get(reviewer, ""))
            if held and not held.label:
                return held
            turn_of = {pair_id: turn for turn, pair_id in enumerate(self._skipped[reviewer], 1)}
            first_few = self._store.unlabelled(1 + len(turn_of) + len(self._held))
            taken = set(self._held.values())
            pair = min(first_few, key=lambda pair: (pair.id in taken, turn_of.get(pair.id, 0)), default=None)
            self._held[reviewer] = pair.id if pair else ""
            return pair

    def give(self, reviewer: str, pair_id: str) -> None:
        """Make this the reviewer's next pair."""
        with self._lock:
            self._held[reviewer] = pair_id

    def skip(self, reviewer: str, pair_id: str) -> None:
        """Put this pair last for the reviewer."""
        self._skipped[reviewer].append(pair_id)
        self.give(reviewer, "")
