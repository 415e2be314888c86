"""The reader of a folder of photos, or of a folder with one subfolder per individual."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import pandas as pd

from resight.data.formats.listing import Format, Listing
from resight.data.paths import files_below
from resight.data.photos import READABLE
from resight.data.raw import RAW_ADVICE, RAW_SUFFIXES
from resight.data.sheets import limit_rows
from resight.data.viewpoints import are_viewpoints
from resight.runtime.errors import InputError

#: The note for a folder whose subfolders may be individuals. They may as well be dates or cameras, so the user decides.
AS_NAMES = "Subfolders were not taken for names. If each holds one animal's photos, give --format individuals."
#: How many kinds of unread file a note lists, the commonest first. More would make it hard to read.
MAX_SUFFIXES_NAMED = 6


def read_folder(path: Path, format: Format) -> Listing:
    """Return a listing with a row per photo below the folder `path`, which may also be a single photo.

    In the format `individuals`, a photo's first folder is its identity, and its second may be its viewpoint.
    """
    if path.is_dir():
        folder = path
        files = files_below(path)
        photos = [file for file in files if _suffix(file) in READABLE]
    else:
        folder = path.parent
        files = photos = [path.name]
    limit_rows(path, len(photos))

    listing = Listing(format, cells_of_files(photos), folder, unit="photo")
    listing.take("path", "file")
    if format is Format.INDIVIDUALS:
        listing.take("identity", "folder")
        if are_viewpoints(listing.get("folder2")):
            listing.take("viewpoint", "folder2")
    elif len(set(listing.get("folder"))) > 1:
        listing.notes.append(AS_NAMES)
    _report_other_files(listing, set(files) - set(photos), path)
    return listing


def cells_of_files(files: list[str]) -> pd.DataFrame:
    """Return a row per file, numbered from 1, with its path under `file`.

    The folders on that path are under `folder`, `folder2` and so on, from the outermost, for `--where` to select on.
    """
    rows = []
    for file in files:
        *folders, _ = re.split(r"[\\/]", file)
        rows.append({folder_header(depth): name for depth, name in enumerate(folders, 1)})
    cells = pd.DataFrame(rows, dtype=object).fillna("")
    cells = cells.assign(file=pd.Series(files, dtype=object))
    return cells.set_axis(range(1, len(files) + 1))


def folder_header(depth: int) -> str:
    """Return the header for the folders at this depth, where 1 is the outermost."""
    return "folder" if depth == 1 else f"folder{depth}"


def _suffix(file: str) -> str:
    return PurePosixPath(file).suffix.lower()


def _report_other_files(listing: Listing, other_files: Iterable[str], path: Path) -> None:
    """Note the files that were not read. Raise `InputError` if the folder's only pictures are RAW files."""
    counts = Counter(_suffix(file) or "others" for file in sorted(other_files))
    del counts[".xmp"]  # sidecars, which are read for their tags
    kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in counts.most_common(MAX_SUFFIXES_NAMED))
    listing.note(counts.total(), f"Files that are not photos in a known format were not read: {kinds}.")

    raw_files = sum(counts[suffix] for suffix in RAW_SUFFIXES)
    if raw_files and listing.theirs.empty:
        raise InputError(f"{path} has no photos but {raw_files:,} RAW file(s). To use one, {RAW_ADVICE}.")
    listing.note(raw_files, f"{{}} of those files are a camera's RAW files. To use one, {RAW_ADVICE}.")
