"""`resight serve --follow`: keeping the service's verifier file the same as an alias in the registry.

The service itself knows nothing of MLflow. It only watches that file, and changes models when the file is replaced.
"""

import logging
import threading
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cachetools import TTLCache

from resight.model.reference import names_a_file
from resight.ops.loading import load_verifier
from resight.ops.references import CHAMPION, resolve
from resight.ops.store import Store
from resight.runtime.errors import InputError
from resight.verifier import Verifier

log = logging.getLogger("resight")

#: A version that could not be loaded is not downloaded again for so long.
RETRY_SECONDS = 60


@dataclass(frozen=True)
class Followed:
    """An alias to follow, as `name@alias`, and what is done to each of its models before it is served."""

    reference: str
    prepare: Callable[[Verifier], Verifier]


def alias_to_follow(model: str | None) -> str:
    """Return `name@alias` for what `--model` says. Raises `InputError` for a file or a version, which never change."""
    if model is not None and (names_a_file(model) or ":" in model):
        raise InputError(f"--follow needs --model NAME or NAME@ALIAS. {model} is one model, which never changes.")
    store = Store.locate()
    with store.reporting():
        name = resolve(store, model).name  # so that a model of another name, trained later, is not taken for it
    return f"{name}@{(model or '').partition('@')[2] or CHAMPION}"


@contextmanager
def following(followed: Followed, version: str, file: Path, seconds: float) -> Iterator[None]:
    """Within the block, look at the alias so often, and write its model to the file when it is no longer `version`."""
    stopping = threading.Event()
    threading.Thread(target=_follow, args=(followed, version, file, seconds, stopping), daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _follow(followed: Followed, version: str, file: Path, seconds: float, stopping: threading.Event) -> None:
    store = Store.locate()
    last_problem = ""
    tried: MutableMapping[str, bool] = TTLCache(1, RETRY_SECONDS)  # the version that would not load
    while not stopping.wait(seconds):
        try:
            with store.reporting():
                found = resolve(store, followed.reference)
            wanted = f"{found.name}:{found.version}"
            if wanted != version and wanted not in tried:
                tried[wanted] = True
                followed.prepare(load_verifier(wanted)).save(file)
                version = wanted
                tried.clear()
            last_problem = ""
        except Exception as error:  # the registry may be back, or the model mended, at the next look
            if str(error) != last_problem:
                log.warning("Cannot follow %s, so the model stays as it is. %s", followed.reference, error)
            last_problem = str(error)
