"""Which of other people's Python files this user has agreed to run. A file is known by the SHA-256 of its content.

A file is trusted if there is a copy of it in the user's own trust folder, or if `RESIGHT_TRUST` lists its hash. Its
name, and where else it lies, count for nothing.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_config_path

from resight.runtime.files import write_whole

#: The environment variable with the hashes that are trusted for one process and its children, with commas between.
TRUST_VARIABLE = "RESIGHT_TRUST"


def trust_folder() -> Path:
    """Return the folder with a copy of each trusted file. It is not in the cache, which may be shared or emptied."""
    return Path(os.environ.get("RESIGHT_TRUST_DIR") or user_config_path("resight") / "trusted")


def is_trusted(sha256: str) -> bool:
    """Return whether the file with that hash may run."""
    return sha256 in _listed_hashes() or trusted_content(sha256) is not None


def trusted_content(sha256: str) -> bytes | None:
    """Return the content of the trust folder's file with that hash, or None if it has none."""
    try:
        content = (trust_folder() / f"{sha256}.py").read_bytes()
    except OSError:
        return None
    return content if hashlib.sha256(content).hexdigest() == sha256 else None


def trust_from_now_on(content: bytes) -> Path:
    """Put a copy of a file in the trust folder, and return its path. Deleting that copy withdraws the trust."""
    sha256 = hashlib.sha256(content).hexdigest()
    path = trust_folder() / f"{sha256}.py"
    if trusted_content(sha256) is None:
        write_whole(path, content)
    return path


def trust_in_this_process(hashes: Iterable[str]) -> None:
    """Trust the files with these hashes until this process ends, and in the processes that it starts."""
    os.environ[TRUST_VARIABLE] = ",".join([*_listed_hashes(), *hashes])


def _listed_hashes() -> list[str]:
    return os.environ.get(TRUST_VARIABLE, "").lower().replace(",", " ").split()
