"""Keeping NumPy's matrix products to one thread while resight computes.

The products here are small, so more threads gain nothing, and between two products they spin and double the CPU time.
Worker processes and the command line start with one thread. This module is for a caller's own process, whose setting
has to come back afterwards.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any


class _SharedLimit:
    """The limit applies to the whole process, so the first thread to enter sets it and the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Within the block, BLAS uses one thread."""
        with self._lock:
            if not self._holders:
                self._restore.enter_context(_blas_libraries().limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


one_blas_thread = _SharedLimit().held


@cache
def _blas_libraries() -> Any:
    """Return a controller of the BLAS libraries. Finding them takes milliseconds, so it is done once."""
    import numpy as np  # noqa: F401 - only a library that is loaded can be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
