"""Writing files whole or not at all, and finding the folders that ship with the package."""

import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from resight.runtime.errors import ResightError

PACKAGE = Path(__file__).resolve().parents[1]


def bundled(name: str) -> Path:
    """`conf`, `data_checks` or `serving`: inside the package in a wheel, beside `src` in a checkout."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parents[1] / name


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
