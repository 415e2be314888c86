"""A folder of photos, or of a folder per individual."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath

import pandas as pd

from resight.data.formats.listing import Listing
from resight.data.paths import files_below
from resight.data.photos import READABLE
from resight.data.raw import RAW_ADVICE, RAW_SUFFIXES
from resight.data.sheets import limit_rows
from resight.data.viewpoints import are_viewpoints
from resight.runtime.errors import InputError

AS_NAMES = "Subfolders were not taken for names. If each holds one animal's photos, give --format individuals."


def read_folder(path: Path, format: str) -> Listing:
    """`path` may also be one photo."""
    folder, files = (path, files_below(path)) if path.is_dir() else (path.parent, [path.name])
    photos = [file for file in files if PurePosixPath(file).suffix.lower() in READABLE or not path.is_dir()]
    limit_rows(path, len(photos))
    listing = Listing(format, with_folders(photos).set_axis(range(1, len(photos) + 1)), folder, unit="photo")
    listing.take("path", "file")
    if format == "individuals":
        listing.take("identity", "folder")
        if are_viewpoints(listing.get("folder2")):
            listing.take("viewpoint", "folder2")
    elif len(set(listing.get("folder"))) > 1:
        listing.notes.append(AS_NAMES)
    others = Counter(PurePosixPath(file).suffix.lower() or "others" for file in sorted({*files} - {*photos}))
    del others[".xmp"]  # sidecars, which are read for their tags
    kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common(6))
    listing.note(others.total(), f"Files that are not photos in a known format were not read: {kinds}.")
    raw_files = sum(others[suffix] for suffix in RAW_SUFFIXES)
    if raw_files and not photos:
        raise InputError(f"{path} has no photos but {raw_files:,} RAW file(s). To use one, {RAW_ADVICE}.")
    listing.note(raw_files, f"{{}} of those files are a camera's RAW files. To use one, {RAW_ADVICE}.")
    return listing


def with_folders(files: list[str]) -> pd.DataFrame:
    """The column `file`, and `folder`, `folder2` and so on for the levels above it."""
    levels = pd.DataFrame([dict(enumerate(re.split(r"[\\/]", file)[:-1])) for file in files], dtype=object).fillna("")
    return levels.rename(columns=lambda k: f"folder{k + 1 if k else ''}").assign(file=pd.Series(files, dtype=object))
