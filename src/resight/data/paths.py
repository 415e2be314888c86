"""Finding photos on this computer, from paths as they were typed on any."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from resight.data.faults import some

_SYSTEM = re.compile(
    r"\..*|~\$.*|__macosx|@eadir|\$recycle\.bin|system volume information|thumbs\.db|desktop\.ini"
    r"|.*\.discovery\.png"  # the plot of `histories`
)
ANY_FOLDERS = "/**/"  # Windows allows neither * nor | in a name, so no path is mistaken for a pattern
Key = tuple[str, ...]


def files_below(folder: Path) -> list[str]:
    """Relative paths, sorted, without what operating systems leave in folders."""

    def walk(parts: Key, above: set[Path]) -> Iterator[str]:
        here = folder.joinpath(*parts)
        for entry in os.scandir(here) if here.resolve() not in above else ():
            if not _SYSTEM.fullmatch(entry.name.casefold()):
                inside = (*parts, entry.name)
                yield from walk(inside, above | {here.resolve()}) if entry.is_dir() else ["/".join(inside)]

    return sorted(walk((), set()))


def pattern_below(folders: Iterable[str], file_name: str) -> str:
    """A wanted path for `match_ends`, as in `d1|ford/**/a.jpg`: that file, at any depth below one of those folders."""
    return "|".join(folders) + ANY_FOLDERS + file_name


def match_ends(wanted: Iterable[str], known: Iterable[str]) -> dict[str, list[str]]:
    """For each wanted path that has any: the known ones that equal it, or else end with it, or else are its ending.

    A known path that only loosely fits one wanted path, and also fits another, is taken from it.
    A `pattern_below` fits every known path that it describes.
    """
    whole, endings = defaultdict[Key, list[str]](list), defaultdict[Key, list[str]](list)
    for path in known:
        whole[key := _key(path)].append(path)
        for start in range(1, len(key)):
            endings[key[start:]].append(path)
    found, claims = {}, defaultdict[str, set[Key]](set)
    for text in set(wanted):
        key = _key(text)
        fits = (whole.get(key), endings.get(key), *(whole.get(key[start:]) for start in range(1, len(key))))
        paths = next(filter(None, fits), None)
        if ANY_FOLDERS in text:
            paths = _below(text, endings.get(key[-1:], []))
        if paths:
            found[text] = [text] if key in whole and text in paths else paths
            claims[found[text][0]] |= {key} if len(found[text]) == 1 else set()
    return {
        text: paths if _key(text) in whole or len(paths) > 1 or len(claims[paths[0]]) == 1 else []
        for text, paths in found.items()
    }


@dataclass(frozen=True)
class Finder:
    """Takes a path from `folder`, whatever its slashes, case and Unicode form, unless it was `matched` there."""

    folder: Path = Path()
    matched: dict[str, list[str]] = field(default_factory=dict)
    advice: str = ""  # for a photo that is not found
    _names: dict[Path, dict[Key, list[str]]] = field(default_factory=dict)

    def find(self, text: str) -> Path:
        """Raises ValueError, with the rest of a sentence about the path."""
        matches = self.matched.get(text, [text.strip('"').replace("\\", "/")])
        if len(matches) > 1:
            raise ValueError(f"may be any of {some(matches)}; name its folder too, or give a narrower --images DIR")
        if not matches:
            raise ValueError(f"is not in {self.folder}, unless it is the file that another row's path ends in too")
        path = self.folder / matches[0]
        with suppress(OSError, ValueError):
            if path.is_file() or (path := self._respelt(path)).is_file():
                return path
        raise ValueError(f"was not found{self.advice}")

    def _respelt(self, path: Path) -> Path:
        if path.exists() or path == path.parent:
            return path
        parent = self._respelt(path.parent)
        if parent not in self._names:
            names = defaultdict(list)
            for entry in parent.iterdir():
                names[_key(entry.name)].append(entry.name)
            self._names[parent] = names
        (name,) = self._names[parent].get(_key(path.name), [])
        return parent / name


def _below(pattern: str, namesakes: list[str]) -> list[str]:
    """Of the paths with the pattern's file name, those below the first of its folders that has any."""
    folders, _, _ = pattern.rpartition(ANY_FOLDERS)
    for folder in map(_key, folders.split("|")):
        if inside := [path for path in namesakes if set(folder) <= set(_key(path)[:-1])]:
            return inside
    return []


def _key(path: str) -> Key:
    parts = re.split(r"[\\/]", unicodedata.normalize("NFC", path.strip('"')).casefold())
    return tuple(part for part in parts if part not in ("", ".", ".."))
