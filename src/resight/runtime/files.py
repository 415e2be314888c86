"""Writing files whole or not at all, and finding the folders that ship with the package."""

import os
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from resight.runtime.errors import ResightError

#: The folder of the `resight` package that is running.
PACKAGE = Path(__file__).resolve().parents[1]


def bundled(name: str) -> Path:
    """Return the path of a folder that ships with resight: `conf`, `data_checks` or `serving`.

    A wheel has these inside the package, and a checkout has them beside `src`.
    """
    if (PACKAGE / name).is_dir():
        return PACKAGE / name
    return PACKAGE.parents[1] / name


def prefer_this_package() -> None:
    """Move any other copy of resight to the end of `sys.path`, so that new worker processes import this one.

    Workers inherit that path, and MLflow puts a model's code first on it when it loads a model that has some.
    """

    def holds_another_copy(entry: str) -> bool:
        package = Path(entry, PACKAGE.name)
        return os.path.isfile(package / "__init__.py") and package.resolve() != PACKAGE  # noqa: PTH113 - never raises

    sys.path.sort(key=holds_another_copy)


def write_whole(path: Path, content: bytes | Iterable[bytes], *, durable: bool = False) -> None:
    """Write a file atomically, creating its folder if need be. `content` may come in several parts.

    A failure raises `ResightError`, and leaves what was at `path` before. With `durable`, the content and the name are
    flushed to the disk before this returns, so that a database may refer to the file.
    """
    with replacing(path, durable=durable) as file:
        file.writelines([content] if isinstance(content, bytes) else content)


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Yield a file to write, which takes the place of `path` if the block ends well, as `write_whole` describes."""
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        changed_folders = _folders_that_gain_an_entry(path) if durable else []
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
        for folder in changed_folders:
            _flush_folder(folder)
    except OSError as error:
        raise ResightError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _folders_that_gain_an_entry(path: Path) -> list[Path]:
    """The folders above a file that is yet to be written, up to and including the first one that exists."""
    folders = []
    for folder in path.parents:
        folders.append(folder)
        if folder.exists():
            break
    return folders


def _flush_folder(folder: Path) -> None:
    """Flush a folder's list of names, where that can be done. Windows and some network file systems refuse."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
