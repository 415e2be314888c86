"""Telling a user which stage a long command has reached, and about how long the rest will take."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

log = logging.getLogger("resight")

#: Until this fraction of the work is done, its pace says too little about the rest.
MIN_FRACTION_DONE = 0.05
#: A shorter wait is not worth announcing.
MIN_SECONDS_LEFT = 10


@dataclass
class Progress:
    """Logs a command's stages as they start. The time left is the work that remains, at the pace so far."""

    #: The stages in their order, each with its work in any one unit. If it is empty, stages are only named.
    planned: Mapping[str, float] = field(default_factory=dict)
    clock: Callable[[], float] = time.monotonic
    _started_at: float | None = None

    def start(self, stage: str, detail: str = "") -> None:
        """Log that a stage starts. Those that are planned before it count as done."""
        now = self.clock()
        if self._started_at is None:
            self._started_at = now
        line = f"{stage} ({detail})" if detail else stage
        if stage not in self.planned:
            log.info("%s", line)
            return

        place = list(self.planned).index(stage)
        work = list(self.planned.values())
        fraction_done = sum(work[:place]) / sum(work)
        if fraction_done >= MIN_FRACTION_DONE:
            line += time_left(now - self._started_at, fraction_done)
        log.info("[%d/%d] %s", place + 1, len(work), line)


def time_left(seconds_spent: float, fraction_done: float) -> str:
    """The end of a line of progress, such as ", about 3 minutes left". It is empty if the work is nearly over."""
    seconds = seconds_spent * (1 - fraction_done) / fraction_done
    if seconds < MIN_SECONDS_LEFT:
        return ""
    if seconds < 95:
        return f", about {round(seconds, -1):.0f} seconds left"
    if seconds < 90 * 60:
        return f", about {seconds / 60:.0f} minutes left"
    return f", about {seconds / 3600:.1f} hours left"
