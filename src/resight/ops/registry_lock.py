"""A lock that admits one registry writer per model name, on a local store and on a server alike.

MLflow has no locks, but the names in its registry are unique. So a writer takes the lock by creating an empty
registered model of an agreed name, and releases it by deleting that model.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from resight.ops.store import Store, ignoring

#: A write takes about a second, so a holder that keeps the lock this long is taken for dead.
LOCK_SECONDS = 30
#: Short beside a write, yet long enough that waiting writers do not flood a server.
POLL_SECONDS = 0.2
OWNER_TAG = "resight.owner"


@dataclass(frozen=True)
class Lock:
    """One writer's claim on the lock of a model name."""

    client: MlflowClient
    entry: str  # the registered model whose existence is the lock
    owner: str  # unique to one turn of one writer

    def holder(self) -> str | None:
        """Return who has the lock now, if anyone. Older releases name no owner, so their lock is known by its time."""
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            entry = self.client.get_registered_model(self.entry)
            return str(entry.tags.get(OWNER_TAG, entry.creation_timestamp))
        return None

    def is_held(self) -> bool:
        """Return whether this writer has the lock. It loses it by stalling until another writer takes it for dead."""
        return self.holder() == self.owner

    def acquire(self) -> None:
        """Wait for the lock, and take it. A holder is timed on this machine's clock, since the store's may differ."""
        last_holder = None
        held_since = time.monotonic()
        while not self._try_to_create():
            holder = self.holder()
            if holder != last_holder:
                last_holder = holder
                held_since = time.monotonic()
            elif holder is not None and time.monotonic() - held_since > LOCK_SECONDS:
                self._delete()
            time.sleep(POLL_SECONDS)

    def release(self) -> None:
        """Delete the lock, unless it has passed to another writer."""
        if self.is_held():
            self._delete()

    def _try_to_create(self) -> bool:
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
    lock = Lock(store.client, entry=f"{name}-resight-lock", owner=uuid.uuid4().hex)
    lock.acquire()
    try:
        yield lock
    finally:
        with suppress(MlflowException):  # a lock that is left behind expires
            lock.release()
