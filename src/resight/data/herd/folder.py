"""Writing the herd's files into a folder without replacing anything of the user's.

A manifest in the folder holds the checksum of every file that was drawn there. Only a file that still has such a
checksum may be replaced.
"""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from resight.runtime.errors import InputError
from resight.runtime.files import write_whole

#: Lists the SHA-256 and the name of every file that was ever drawn into the folder, one to a line.
MANIFEST = ".resight-drawn"
#: How many files an error names. More would bury its advice.
MAX_NAMED = 5

Files = Mapping[str, bytes]  # contents, by their path within the folder


def write_drawn_files(files: Files, folder: Path, advice: str, redraw_earlier: Callable[[], Files] = dict) -> None:
    """Write the files, unless one would replace a file that was not drawn, or that was edited since.

    The `InputError` that refuses ends with the `advice`. A folder from a release that kept no manifest is recognised
    by `redraw_earlier`, which gives what was drawn then.
    """
    manifest = folder / MANIFEST
    drawn = _manifest_lines(files)
    if manifest.is_file():
        drawn |= set(manifest.read_bytes().splitlines())
    if _in_the_way(files, folder, drawn):
        drawn |= _manifest_lines(redraw_earlier())
    obstacles = _in_the_way(files, folder, drawn)
    if obstacles:
        raise InputError(f"{_refusal(obstacles)}\n{advice}")

    # The manifest goes first, so that the files of a stopped run are recognised by the next.
    write_whole(manifest, b"\n".join(sorted(drawn)))
    for name, content in files.items():
        write_whole(folder / name, content)


def _in_the_way(files: Files, folder: Path, drawn: set[bytes]) -> list[Path]:
    """What stands where a file or its folder must go, and is not among the `drawn` lines of a manifest."""
    subfolders = sorted({(folder / name).parent for name in files})
    obstacles = [path for path in subfolders if os.path.lexists(path) and not path.is_dir()]
    for name in files:
        path = folder / name
        if os.path.lexists(path) and not _was_drawn(path, name, drawn):
            obstacles.append(path)
    return obstacles


def _was_drawn(path: Path, name: str, drawn: set[bytes]) -> bool:
    """Whether the file at `path` has a name and content that are among the `drawn` lines of a manifest."""
    try:
        return not path.is_symlink() and _manifest_lines({name: path.read_bytes()}) <= drawn
    except OSError:  # a folder, or a file that may not be read
        return False


def _manifest_lines(files: Files) -> set[bytes]:
    return {f"{hashlib.sha256(content).hexdigest()}  {name}".encode() for name, content in files.items()}


def _refusal(obstacles: list[Path]) -> str:
    """The message that names the files in the way."""
    named = ", ".join(str(path) for path in obstacles[:MAX_NAMED])
    if len(obstacles) > MAX_NAMED:
        named += f" and {len(obstacles) - MAX_NAMED} more"
    return (
        f"The demo would replace files that it did not draw, or that were edited since: {named}. Nothing was written."
    )
