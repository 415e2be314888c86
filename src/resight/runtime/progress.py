"""Telling a user which stage a long command has reached, and about how long the rest will take."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

log = logging.getLogger("resight")

#: Until this fraction of the work is done, its pace says too little about the rest.
MIN_FRACTION_DONE = 0.05
#: A shorter wait is not worth announcing.
MIN_SECONDS_LEFT = 10
#: Work that ends sooner than this shows no progress bar.
BAR_DELAY_SECONDS = 0.5

Item = TypeVar("Item")
_watcher: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("watcher", default=None)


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


def counted(items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    """Yield the items, with a progress bar if they take a while and there is a terminal. Any `watching` is told too."""
    from tqdm import tqdm

    report = _watcher.get()
    for done, item in enumerate(
        tqdm(items, label, total, unit="", leave=False, delay=BAR_DELAY_SECONDS, disable=None), 1
    ):
        if report:
            report(label, done, total)
        yield item


@contextmanager
def watching(report: Callable[[str, int, int], None]) -> Iterator[None]:
    """Within the block, call `report` with the label, the count so far and the total, for each `counted` item."""
    token = _watcher.set(report)
    try:
        yield
    finally:
        _watcher.reset(token)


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
