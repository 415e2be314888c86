"""Which pairs a service keeps as feedback: those that it sent to review, and a random sample of them all."""

import logging

from resight.features.pairs import Pair
from resight.runtime.cache import digest
from resight.runtime.errors import ResightError
from resight.verifier import Verdict
from resight.web.feedback.store import FeedbackStore
from resight.web.settings import Settings


def id_of(pair: Pair, verdict: Verdict) -> str:
    """Return a hash of the pair's pixels and its verdict. A request that is repeated gets the same id."""
    return digest(sorted(annotation.key for annotation in pair), vars(verdict))


def is_sampled(verdict_id: str, share: float) -> bool:
    """Whether a pair is in the random sample. Its id is the lot, so repeating a request gives it no second chance."""
    return int(verdict_id, 16) < share * 16 ** len(verdict_id)


class Keeper:
    """Puts one worker's pairs into the feedback folder."""

    def __init__(self, settings: Settings) -> None:
        assert settings.feedback
        self._store = FeedbackStore(settings.feedback)
        self._settings = settings
        self._last_problem = ""

    def keep_if_wanted(self, verdict_id: str, pair: Pair, verdict: Verdict) -> int:
        """Return how many pairs were wanted and could not be kept, 0 or 1. A client gets its verdict all the same."""
        sampled = is_sampled(verdict_id, self._settings.feedback_sample)
        try:
            if sampled or verdict.decision == "review":
                self._store.keep(verdict_id, pair, verdict, sampled, self._settings.feedback_mb * 1e6)
        except ResightError as error:
            if str(error) != self._last_problem:
                logging.getLogger("resight").warning("%s", error)
            self._last_problem = str(error)
            return 1
        return 0
