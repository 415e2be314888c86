"""Writing files whole or not at all, and finding the folders that ship with the package."""

import os
import sys
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from resight.runtime.errors import ResightError

PACKAGE = Path(__file__).resolve().parents[1]


def bundled(name: str) -> Path:
    """`conf`, `data_checks` or `serving`: inside the package in a wheel, beside `src` in a checkout."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parents[1] / name


def prefer_this_package() -> None:
    """Move any other copy of resight to the end of `sys.path`, so that new worker processes import this one.

    Workers inherit that path, and MLflow puts a model's code first on it when it loads a model that has some.
    """

    def holds_another_copy(entry: str) -> bool:
        package = Path(entry, PACKAGE.name)
        return os.path.isfile(package / "__init__.py") and package.resolve() != PACKAGE  # noqa: PTH113 - never raises

    sys.path.sort(key=holds_another_copy)


def write_whole(path: Path, content: bytes | Iterable[bytes], *, durable: bool = False) -> None:
    """Replace `path` in one step, with bytes that may come in parts. A failure leaves what was there.

    A `durable` file is on the disk by then, so that a database may refer to it.
    """
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise ResightError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
