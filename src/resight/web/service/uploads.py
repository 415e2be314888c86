"""The requests that are still arriving. `limits` has not admitted them yet, so they have limits of their own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from resight.web.errors import Refused


class Uploads:
    """Bounds uploads in number, in their bytes together, and in time.

    At either of the first two limits, the upload that has been silent for longest is dropped. Refusing the newest
    instead would let stalled connections shut everyone else out.

    Each upload is represented by the `asyncio.Timeout` that it runs under. To drop one is to make that expire now.
    """

    def __init__(self, max_count: int, max_bytes: float, max_seconds: float) -> None:
        self._max_count = max_count
        self._max_bytes = max_bytes
        self._max_seconds = max_seconds
        self._received: dict[asyncio.Timeout, int] = {}  # bytes so far; the longest silent comes first

    def __len__(self) -> int:
        return len(self._received)

    @asynccontextmanager
    async def receiving(self) -> AsyncIterator[asyncio.Timeout]:
        """Return a block in which to read one upload. It raises `Refused` if that takes too long or is dropped."""
        upload = asyncio.timeout(self._max_seconds)
        try:
            async with upload:
                self._received[upload] = 0
                self._make_room()
                yield upload
        except TimeoutError:
            if upload in self._received:  # a dropped upload has been removed
                raise Refused("request", f"did not arrive within {self._max_seconds:g} seconds", 408) from None
            raise Refused("request", "was dropped to make room for other uploads. Try again", 503) from None
        finally:
            self._received.pop(upload, None)

    def advance(self, upload: asyncio.Timeout, received_bytes: int) -> None:
        """Record that more of an upload has just arrived, to make `received_bytes` in all."""
        if upload in self._received:
            del self._received[upload]  # which moves it to the end of the order
            self._received[upload] = received_bytes
            self._make_room()

    def _make_room(self) -> None:
        """Drop the longest silent uploads until both limits are kept. One with no bytes would free none."""
        while len(self._received) > self._max_count:
            self._drop(next(iter(self._received)))
        while sum(self._received.values()) > self._max_bytes:
            self._drop(next(upload for upload, size in self._received.items() if size > 0))

    def _drop(self, upload: asyncio.Timeout) -> None:
        del self._received[upload]
        if not upload.expired():
            upload.reschedule(asyncio.get_running_loop().time())
