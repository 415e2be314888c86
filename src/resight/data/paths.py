r"""Finding a table's photos on this computer, though their paths may have been typed on another.

Paths are compared by their parts, whatever their slashes, case and Unicode form. `C:\survey\a\1.JPG` is thus found
as `a/1.jpg` below the folder of photos. A path that fits several files is a fault, and is never guessed.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from resight.data.faults import some

#: Stands for any folders in a `pattern_below`. Windows allows neither * nor | in a name, so no path looks like one.
ANY_FOLDERS = "/**/"
#: What operating systems and programs leave in folders, in lower case.
_CLUTTER = re.compile(
    r"\..*|~\$.*|__macosx|@eadir|\$recycle\.bin|system volume information|thumbs\.db|desktop\.ini"
    r"|.*\.discovery\.png"  # the plot of `resight histories`
)

#: The folders and file name of a path, in the form in which they are compared.
Parts = tuple[str, ...]


_confinement = ContextVar[Path | None]("confinement", default=None)


@contextmanager
def confined_to(folder: Path) -> Iterator[None]:
    """Within the block, a table's paths find only files below the folder. That is for a table which was uploaded."""
    token = _confinement.set(folder.resolve())
    try:
        yield
    finally:
        _confinement.reset(token)


@dataclass(frozen=True)
class Finder:
    """Turns the paths in one table into files."""

    folder: Path = Path()  # where relative paths start
    #: For the paths that had to be searched for, what `match_ends` found below `folder`.
    matched: dict[str, list[str]] = field(default_factory=dict)
    advice: str = ""  # ends the message for a photo that is not found
    within: Path | None = field(default_factory=_confinement.get)  # see `confined_to`
    #: For each folder that was listed, its entries by their comparable names.
    _entries: dict[Path, dict[Parts, list[str]]] = field(default_factory=dict)

    def find(self, text: str) -> Path:
        """Return the file that a cell names. Raises ValueError, with the rest of a sentence about the cell."""
        as_typed = text.strip('"').replace("\\", "/")
        matches = self.matched.get(text, [as_typed])
        if len(matches) > 1:
            raise ValueError(f"may be any of {some(matches)}; name its folder too, or give a narrower --images DIR")
        if not matches:
            raise ValueError(f"is not in {self.folder}, unless it is the file that another row's path ends in too")
        path = self.folder / matches[0]
        if self.within and not Path(os.path.realpath(path)).is_relative_to(self.within):
            raise ValueError("is not among the files that were uploaded")
        with suppress(OSError, ValueError):
            if path.is_file():
                return path
            path = self._as_spelt_on_disk(path)
            if path.is_file():
                return path
        raise ValueError(f"was not found{self.advice}")

    def _as_spelt_on_disk(self, path: Path) -> Path:
        """The path in the disk's own case and Unicode form. Raises ValueError unless one entry fits each part."""
        if path.exists() or path == path.parent:
            return path
        parent = self._as_spelt_on_disk(path.parent)
        if parent not in self._entries:
            entries = defaultdict(list)
            for entry in parent.iterdir():
                entries[_parts(entry.name)].append(entry.name)
            self._entries[parent] = entries
        (name,) = self._entries[parent].get(_parts(path.name), [])
        return parent / name


def files_below(folder: Path) -> list[str]:
    """Return the sorted, relative paths of the files at any depth below a folder, without hidden and system files."""
    return sorted(_walk(folder, prefix="", ancestors=set()))


def pattern_below(folders: Iterable[str], file_name: str) -> str:
    """Return a pattern for `match_ends`, such as `d1|ford/**/a.jpg`: that file, anywhere below one of those folders."""
    return "|".join(folders) + ANY_FOLDERS + file_name


def match_ends(wanted: Iterable[str], known: Iterable[str]) -> dict[str, list[str]]:
    """Return, for each wanted path, the known paths that it may mean. One that fits none is left out.

    The best fit is an equal path, then one that ends with the wanted path, and then one that the wanted path ends
    with. A `pattern_below` fits every known path that it describes.

    If different wanted paths can each mean only the same known path, at most one of them is right. Those that do not
    equal it get an empty list.
    """
    index = _PathIndex(known)
    candidates = {}
    for path in set(wanted):
        if fitting := index.best_fits(path):
            candidates[path] = fitting

    claimants = defaultdict[str, set[Parts]](set)
    for path, fitting in candidates.items():
        if len(fitting) == 1:
            claimants[fitting[0]].add(_parts(path))

    matches = {}
    for path, fitting in candidates.items():
        is_contested = len(fitting) == 1 and len(claimants[fitting[0]]) > 1
        matches[path] = [] if is_contested and not index.has_equal(path) else fitting
    return matches


class _PathIndex:
    """Known paths, to be looked up by all of their parts or by their last ones."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_whole = defaultdict[Parts, list[str]](list)
        self._by_ending = defaultdict[Parts, list[str]](list)
        for path in paths:
            parts = _parts(path)
            self._by_whole[parts].append(path)
            for ending in _endings(parts):
                self._by_ending[ending].append(path)

    def has_equal(self, wanted: str) -> bool:
        return _parts(wanted) in self._by_whole

    def best_fits(self, wanted: str) -> list[str]:
        """The known paths that fit best, in the sense of `match_ends`."""
        parts = _parts(wanted)
        fitting = self._fits_of_pattern(wanted) if ANY_FOLDERS in wanted else self._fits_of_path(parts)
        if parts in self._by_whole and wanted in fitting:  # of files that differ only in case, the one that was typed
            return [wanted]
        return fitting

    def _fits_of_path(self, parts: Parts) -> list[str]:
        if parts in self._by_whole:
            return self._by_whole[parts]
        if parts in self._by_ending:
            return self._by_ending[parts]
        for ending in _endings(parts):
            if ending in self._by_whole:
                return self._by_whole[ending]
        return []

    def _fits_of_pattern(self, pattern: str) -> list[str]:
        """The paths with the pattern's file name that lie below the first of its folders that has any."""
        namesakes = self._by_ending.get(_parts(pattern)[-1:], [])
        folders, _, _ = pattern.rpartition(ANY_FOLDERS)
        for folder in folders.split("|"):
            needed = set(_parts(folder))
            inside = [path for path in namesakes if needed.issubset(_parts(path)[:-1])]
            if inside:
                return inside
        return []


def _walk(folder: Path, prefix: str, ancestors: set[Path]) -> Iterator[str]:
    """The files below a folder, each after `prefix`. Links are followed, unless they lead back to an ancestor."""
    resolved = folder.resolve()
    if resolved in ancestors:
        return
    for entry in os.scandir(folder):
        if _CLUTTER.fullmatch(entry.name.casefold()):
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, f"{prefix}{entry.name}/", ancestors | {resolved})
        else:
            yield prefix + entry.name


def _parts(path: str) -> Parts:
    plain = unicodedata.normalize("NFC", path.strip('"')).casefold()
    return tuple(part for part in re.split(r"[\\/]", plain) if part not in ("", ".", ".."))


def _endings(parts: Parts) -> list[Parts]:
    """The path without its first folder, without its first two, and so on down to its file name."""
    return [parts[start:] for start in range(1, len(parts))]
