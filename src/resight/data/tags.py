"""The tags that digiKam, Lightroom and camtrapR keep in a photo's XMP, as a column per tag group.

The tag `Individual|Oc01` has the group `Individual` and the value `Oc01`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd
from defusedxml.ElementTree import ParseError, fromstring

from resight.data.cells import parse_name
from resight.data.faults import some
from resight.data.formats.listing import Listing
from resight.data.paths import Finder
from resight.data.photos import xmp_packet
from resight.data.sheets import squash
from resight.data.viewpoints import are_viewpoints

SUBJECTS = "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject"
ITEM = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}li"
LEVELS = "|"
SEVERAL = ", "  # between the values of one photo in one group

#: The groups that fill one of our columns unasked. Vaguer ones, such as `Name` and `Animal`, do not.
MEANINGS = {
    "identity": ("identity", "individual", "individuals", "individual id", "animal id"),
    "species": ("species", "scientific name"),
    "viewpoint": ("viewpoint", "flank", "side"),
}


def parse_tags(packet: bytes) -> list[str]:
    """The tags of an XMP packet that have a group, sorted. Raises ValueError if it is not XML."""
    try:
        root = fromstring(packet.strip(b"\0 \t\r\n"))
    except (ParseError, LookupError) as error:  # the second is for an unknown encoding
        raise ValueError(error) from error
    tags = set()
    for subjects in root.iter():
        if subjects.tag.casefold() == SUBJECTS.casefold():
            for item in subjects.iter(ITEM):
                levels = map(parse_name, (item.text or "").split(LEVELS))
                tags.add(LEVELS.join(filter(None, levels)))
    parents = {tag.rpartition(LEVELS)[0] for tag in tags}  # which some programs list as well
    return sorted(tag for tag in tags - parents if LEVELS in tag)


def tag_values(cell: str) -> list[str]:
    """What `--where` can select a cell of tags by: all of it, one of its values, or one level of a value."""
    return [cell, *cell.split(SEVERAL), *re.split(f"{SEVERAL}|{re.escape(LEVELS)}", cell)]


def add_tags(listing: Listing, finder: Finder) -> list[str]:
    """Add a column for each tag group that the listing has no column for, and return their headers."""
    tags, unreadable = _read_tags(dict.fromkeys(listing.ours["path"]), finder)
    if unreadable:
        listing.notes.append(f"{len(unreadable):,} photo(s) have tags that cannot be read: {some(unreadable)}.")
    added = {}
    for group, values in _by_group(tags).items():
        if not listing.header(group, f"original_{group}"):
            cells = [SEVERAL.join(values.get(path, ())) for path in listing.ours["path"]]
            added[group] = pd.Series(cells, listing.theirs.index, dtype=object)
    if added:
        listing.theirs = pd.concat([listing.theirs, pd.DataFrame(added)], axis=1)
    return list(added)


def take_tags(listing: Listing, groups: Collection[str], columns: Mapping[str, str]) -> None:
    """Fill our columns from the tag groups that are named for them, unless the file or the user's `columns` do."""
    settled = {*listing.ours, *map(squash, columns)}
    free = [group for group in groups if squash(group) not in map(squash, columns.values())]
    for column, spellings in MEANINGS.items():
        group = next((each for each in free if squash(each) in map(squash, spellings)), None)
        if group is None or column in settled or (column == "viewpoint" and not are_viewpoints(listing.get(group))):
            continue
        listing.take(column, group)
        listing.notes.append(f"The tag group {group!r} was taken for {column}. To leave it, give --column {column}=.")
    for column in ("identity", "viewpoint"):
        if any(header in groups for header in listing.origin.get(column, ())):
            _clear_several(listing, column)


def _clear_several(listing: Listing, column: str) -> None:
    """Two names on a photo do not say which animal is which, and together they would pass for a third."""
    cells = listing.ours[column]
    crowded = sorted({path for path, cell in zip(listing.ours["path"], cells, strict=True) if SEVERAL in cell})
    if crowded:
        listing.ours[column] = ["" if SEVERAL in cell else cell for cell in cells]
        listing.notes.append(
            f"{len(crowded):,} photo(s) have several tags for {column}, so they got none: {some(crowded)}. "
            "Give each animal a row and a box in the table that `check -o` writes."
        )


def _read_tags(paths: Iterable[str], finder: Finder) -> tuple[dict[str, list[str]], list[str]]:
    """Each path's tags; and the paths whose XMP is broken. A photo that is lost or damaged is reported later."""
    tags = {}
    unreadable = []
    for path in paths:
        packet = b""
        with suppress(ValueError, OSError):
            packet = _packet(finder.find(path))
        if b"hierarchicalsubject" in packet.lower():
            try:
                tags[path] = parse_tags(packet)
            except ValueError:
                unreadable.append(path)
    return tags, unreadable


def _packet(photo: Path) -> bytes:
    """The XMP of a photo's sidecar file, as digiKam or Lightroom names it, or else the photo's own."""
    if not photo.suffix:  # a catalogue's copy, whose tags are in its row and may have been corrected since
        return b""
    for sidecar in (photo.with_name(f"{photo.name}.xmp"), photo.with_suffix(".xmp")):
        if sidecar.is_file() and b"hierarchicalSubject" in (packet := sidecar.read_bytes()):
            return packet
    return xmp_packet(photo)


def _by_group(tags: Mapping[str, list[str]]) -> dict[str, dict[str, list[str]]]:
    """For each group, each path's values. Groups that differ only in case or spacing are one."""
    spellings: dict[str, str] = {}
    groups: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for path, photo_tags in tags.items():
        for tag in photo_tags:
            group, _, value = tag.partition(LEVELS)
            values = groups[spellings.setdefault(squash(group), group)].setdefault(path, [])
            if value not in values:
                values.append(value)
    return groups
