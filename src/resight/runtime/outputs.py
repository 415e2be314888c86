"""Keeping a command from writing over anything of the user's.

A command declares its outputs before it starts. They are refused at once if they name an input, a photo, a model, a
database, or a part of a catalogue. Inputs that come to light only while reading, such as the photos that a table
lists, are reported by the readers through `protect`.

This package lies below those that define what is protected, so their layouts are repeated here. Keep them in step:

- a catalogue's file and folder names, with `catalogue.store` and `catalogue.backups`;
- the member `model.json` that marks a verifier file, with `model.file_format`;
- the file `MLmodel` that marks a model's folder, with MLflow.
"""

import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from resight.runtime.errors import InputError

#: What a catalogue keeps in its folder. An output may be written there under any other name.
CATALOGUE_DATABASE = "catalogue.db"
CATALOGUE_PARTS = ("photos", "models", "index", "backups", ".lock")
#: The member that marks a catalogue file.
CATALOGUE_MARKER = "catalogue.json"
SQLITE_HEADER = b"SQLite format 3\0"
ADVICE = "Give the output another name."

#: The running command's outputs that exist already. Only those can turn out to be inputs.
_at_risk: list[Path] = []


@dataclass(frozen=True)
class Output:
    """A file or folder that a command is about to write."""

    path: Path
    exports: str = ""  # `model` or `catalogue` for an export, which may replace an earlier one of its kind


@contextmanager
def guarding(outputs: Sequence[Output], inputs: Iterable[Path], catalogue: Path | None = None) -> Iterator[None]:
    """Raise `InputError` if an output would destroy something, and let `protect` do so within the block.

    `catalogue` is the folder of the command's own catalogue, which may not exist yet.
    """
    _at_risk[:] = [output.path for output in outputs if os.path.isfile(output.path)]  # noqa: PTH113
    try:
        protect(inputs)
        _refuse_repeats([output.path for output in outputs])
        for output in outputs:
            _refuse_workbook(output.path)
            protected = _protected_place(output.path, catalogue) or _protected_content(output)
            if protected:
                raise InputError(f"{output.path} is {protected}, and would be overwritten. {ADVICE}")
        yield
    finally:
        _at_risk.clear()


def protect(inputs: Iterable[Path]) -> None:
    """Raise `InputError` if the running command would write over one of these files.

    `inputs` is not consumed unless an output exists, so a generator costs nothing in the usual case.
    """
    if not _at_risk:
        return
    for path in inputs:
        for output in _at_risk:
            with suppress(OSError, ValueError):  # it names no file
                if output.samefile(path):
                    raise InputError(f"{output} is being read, and would be overwritten. {ADVICE}")


def holds_a_catalogue(path: Path) -> bool:
    """Whether the path is a catalogue's folder or a catalogue file."""
    return _is_catalogue(path) if os.path.isdir(path) else _is_catalogue_file(path)  # noqa: PTH112


def _refuse_repeats(paths: Sequence[Path]) -> None:
    seen = set()
    for path in paths:
        resolved = _resolved(path)
        if resolved in seen:
            raise InputError(f"Two results would be written to {path}. Give one of them another name.")
        seen.add(resolved)


def _refuse_workbook(path: Path) -> None:
    if path.suffix.lower() in (".xlsx", ".xls"):
        raise InputError(f"resight writes CSV, and no workbooks. Name the output {path.with_suffix('.csv')}.")


def _resolved(path: Path) -> Path:
    """The path without symlinks. Unlike `Path.resolve`, this does not raise on a loop of them."""
    return Path(os.path.realpath(path))


def _protected_place(path: Path, catalogue: Path | None) -> str | None:
    """Words for the catalogue or stored model that the path is a part of, or None. The file need not exist yet."""
    own_catalogue = catalogue and _resolved(catalogue)
    # A symlink may point into a catalogue, and a catalogue's own folder of photos may be a symlink out of it.
    for spelling in (_resolved(path), Path(os.path.abspath(path))):  # noqa: PTH100
        if spelling == own_catalogue:
            return "the catalogue's folder"
        for folder in spelling.parents:
            if os.path.isfile(folder / "MLmodel"):  # noqa: PTH113
                return f"a part of the model in {folder}"
            below_folder = spelling.relative_to(folder)
            part = below_folder.parts[0].casefold()
            is_reserved = part in CATALOGUE_PARTS or part.startswith(CATALOGUE_DATABASE)
            if is_reserved and (_resolved(folder) == own_catalogue or _is_catalogue(folder)):
                return f"a part of the catalogue in {folder}"
    return None


def _is_catalogue(folder: Path) -> bool:
    """Whether the folder is a catalogue. One that has lost its database counts, since backups can restore it."""
    remains = ("backups/catalogue*", "photos/??/" + "[0-9a-f]" * 64)
    return os.path.isfile(folder / CATALOGUE_DATABASE) or any(any(folder.glob(each)) for each in remains)  # noqa: PTH113


def _protected_content(output: Output) -> str | None:
    """Words for what an existing file holds, such as "a photo", or None if the output may replace it."""
    if output.path not in _at_risk:
        return None
    with suppress(OSError), output.path.open("rb") as file:
        if file.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
            return "a database"
    if _has_member(output.path, "model.json") and output.exports != "model":
        return "a model"
    if _is_catalogue_file(output.path) and output.exports != "catalogue":
        return "a catalogue file"
    if _is_photo(output.path):
        return "a photo"
    return None


def _is_catalogue_file(path: Path) -> bool:
    """Whether it is one, even one that was cut short and so lacks its list of members. The marker is the first."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                if re.match(rb"PK\x03\x04.{26}" + CATALOGUE_MARKER.encode(), file.read(64), re.DOTALL):
                    return True
    return _has_member(path, CATALOGUE_MARKER)


def _has_member(path: Path, member: str) -> bool:
    """Whether the file is a ZIP with this member. A pipe is never opened, since that would use it up."""
    with suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return member in archive.namelist()
    return False


def _is_photo(path: Path) -> bool:
    """Whether it is a picture other than a plot. Plots are drawn by Matplotlib, which signs them."""
    from pi_heif import register_heif_opener
    from PIL import Image

    register_heif_opener()
    try:
        with Image.open(path) as image:
            return not str(image.info.get("Software")).startswith("Matplotlib")
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
