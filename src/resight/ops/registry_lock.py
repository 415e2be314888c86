"""One registry writer per model name, on any store: registry names are unique, so creating one is a lock."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from resight.ops.store import Store

LOCK_SECONDS = 30  # a write takes about a second, so a holder that keeps the lock this long is taken for dead
POLL_SECONDS = 0.2
OWNER_TAG = "resight.owner"


@dataclass(frozen=True)
class Lock:
    client: MlflowClient
    entry: str  # the registered model whose existence is the lock
    owner: str  # unique to one turn of one writer

    def holder(self) -> str | None:
        """Who has the lock now, if anyone. The lock of a release that names no owner is known by its time."""
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            found = self.client.get_registered_model(self.entry)
            return str(found.tags.get(OWNER_TAG, found.creation_timestamp))
        return None

    def is_held(self) -> bool:
        """False once this writer has stalled for so long that another took its turn."""
        return self.holder() == self.owner

    def acquire(self) -> None:
        """Wait for a turn. A holder is timed on this machine's clock, since the store's may differ."""
        watched = None
        since = time.monotonic()
        while not self._create():
            holder = self.holder()
            if holder != watched:
                watched = holder
                since = time.monotonic()
            elif holder is not None and time.monotonic() - since > LOCK_SECONDS:
                self._delete()
            time.sleep(POLL_SECONDS)

    def release(self) -> None:
        """Delete the lock, unless it has passed to another writer."""
        if self.is_held():
            self._delete()

    def _create(self) -> bool:
        # MLflow looks up a name that is taken, to word its error, and by then the holder may have let go.
        with ignoring("RESOURCE_ALREADY_EXISTS"), ignoring("RESOURCE_DOES_NOT_EXIST"):
            self.client.create_registered_model(self.entry, {OWNER_TAG: self.owner})
            return True
        return False

    def _delete(self) -> None:
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            self.client.delete_registered_model(self.entry)


@contextmanager
def locked(store: Store, name: str) -> Iterator[Lock]:
    """Hold the lock of a model name for the length of the block."""
    lock = Lock(store.client, f"{name}-resight-lock", uuid.uuid4().hex)
    lock.acquire()
    try:
        yield lock
    finally:
        with suppress(MlflowException):  # a lock that is left behind expires
            lock.release()


@contextmanager
def ignoring(error_code: str) -> Iterator[None]:
    """Like `contextlib.suppress`, for one of MLflow's error codes."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise
