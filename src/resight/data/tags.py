"""Adding the tags that digiKam, Lightroom and camtrapR keep in a photo's XMP to a listing, as a column per tag group.

The tag `Individual|Oc01` has the group `Individual` and the value `Oc01`. Reading calls `add_tags` before it applies
`--column`, so that a user can name a group, and `take_tags` afterwards, to fill the columns that are still free.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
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

#: The XML elements of the list of tags, and of one tag in it.
TAG_LIST = "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject"
TAG_ITEM = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}li"
#: Between the parts of a tag, as in `Place|North|Ridge`.
PART_SEPARATOR = "|"
#: Between the values of one photo in one group, in a cell.
VALUE_SEPARATOR = ", "

#: The groups that fill one of resight's columns unasked. Vaguer ones, such as `Name` and `Animal`, do not.
GROUPS_FOR_COLUMN = {
    "identity": ("identity", "individual", "individuals", "individual id", "animal id"),
    "species": ("species", "scientific name"),
    "viewpoint": ("viewpoint", "flank", "side"),
    "station": ("station",),
}


def add_tags(listing: Listing, finder: Finder) -> list[str]:
    """Add a column for each tag group that the file has no column for, and return those columns' headers."""
    paths = listing.ours["path"]
    tags_of_path, unreadable = _read_tags(dict.fromkeys(paths), finder)
    if unreadable:
        listing.notes.append(f"{len(unreadable):,} photo(s) have tags that cannot be read: {some(unreadable)}.")
    added = {}
    for group, values_of_path in _by_group(tags_of_path).items():
        if not listing.header(group, f"original_{group}"):
            cells = [VALUE_SEPARATOR.join(values_of_path.get(path, ())) for path in paths]
            added[group] = pd.Series(cells, listing.theirs.index, dtype=object)
    if added:
        listing.theirs = pd.concat([listing.theirs, pd.DataFrame(added)], axis=1)
    return list(added)


def take_tags(listing: Listing, groups: Collection[str], choices: Mapping[str, str]) -> None:
    """Fill resight's columns from the tag `groups` that are named for them, unless the file or `--column` does.

    `choices` are the user's `--column` options. A group that one of them names has no other meaning.
    """
    filled_columns = {*listing.ours, *map(squash, choices)}
    chosen_headers = set(map(squash, choices.values()))
    free_groups = [group for group in groups if squash(group) not in chosen_headers]
    for column, spellings in GROUPS_FOR_COLUMN.items():
        names = set(map(squash, spellings))
        group = next((group for group in free_groups if squash(group) in names), None)
        if group is None or column in filled_columns:
            continue
        if column == "viewpoint" and not are_viewpoints(listing.get(group)):
            continue
        listing.take(column, group)
        listing.notes.append(f"The tag group {group!r} was taken for {column}. To leave it, give --column {column}=.")

    for column in ("identity", "viewpoint"):
        if any(header in groups for header in listing.origin.get(column, ())):
            _clear_cells_with_several_values(listing, column)


def tag_values(cell: str) -> list[str]:
    """Return what `--where` can select a cell of tags by: all of it, one of its values, or one part of a value."""
    values = cell.split(VALUE_SEPARATOR)
    parts = re.split(f"{VALUE_SEPARATOR}|{re.escape(PART_SEPARATOR)}", cell)
    return [cell, *values, *parts]


def parse_tags(packet: bytes) -> list[str]:
    """Return the sorted tags of an XMP packet that have a group. Raises ValueError if the packet is not XML."""
    tags = set()
    for text in _listed_tags(packet):
        parts = map(parse_name, text.split(PART_SEPARATOR))
        tags.add(PART_SEPARATOR.join(filter(None, parts)))
    parents = {tag.rpartition(PART_SEPARATOR)[0] for tag in tags}  # which some programs list as well
    return sorted(tag for tag in tags - parents if PART_SEPARATOR in tag)


def _listed_tags(packet: bytes) -> Iterator[str]:
    """The text of each tag in a packet, as it was written."""
    try:
        root = fromstring(packet.strip(b"\0 \t\r\n"))
    except (ParseError, LookupError) as error:  # the second is for an unknown encoding
        raise ValueError(error) from error
    for element in root.iter():
        if element.tag.casefold() == TAG_LIST.casefold():
            for item in element.iter(TAG_ITEM):
                yield item.text or ""


def _clear_cells_with_several_values(listing: Listing, column: str) -> None:
    """Two names on a photo do not say which animal is which, and together they would pass for a third."""
    cells = listing.ours[column]
    paths = listing.ours["path"]
    crowded = sorted({path for path, cell in zip(paths, cells, strict=True) if VALUE_SEPARATOR in cell})
    if crowded:
        listing.ours[column] = ["" if VALUE_SEPARATOR in cell else cell for cell in cells]
        listing.notes.append(
            f"{len(crowded):,} photo(s) have several tags for {column}, so they got none: {some(crowded)}. "
            "Give each animal a row and a box in the table that `check -o` writes."
        )


def _read_tags(paths: Iterable[str], finder: Finder) -> tuple[dict[str, list[str]], list[str]]:
    """Each path's tags, and the paths whose XMP is broken."""
    tags_of_path = {}
    unreadable = []
    for path in paths:
        try:
            packet = _packet_for(finder.find(path))
        except (ValueError, OSError):
            continue  # a photo that is lost or damaged is reported when its row is parsed
        if b"hierarchicalsubject" not in packet.lower():
            continue
        try:
            tags_of_path[path] = parse_tags(packet)
        except ValueError:
            unreadable.append(path)
    return tags_of_path, unreadable


def _packet_for(photo: Path) -> bytes:
    """The XMP of a photo's sidecar file, as digiKam or Lightroom names it, or else the photo's own."""
    if not photo.suffix:  # a catalogue's copy, whose tags are in its row and may have been corrected since
        return b""
    for sidecar in (photo.with_name(f"{photo.name}.xmp"), photo.with_suffix(".xmp")):
        packet = sidecar.read_bytes() if sidecar.is_file() else b""
        if b"hierarchicalSubject" in packet:
            return packet
    return xmp_packet(photo)


def _by_group(tags_of_path: Mapping[str, list[str]]) -> dict[str, dict[str, list[str]]]:
    """For each group, each path's values. Groups that differ only in case or spacing are one, as first spelt."""
    first_spelling: dict[str, str] = {}
    groups: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for path, tags in tags_of_path.items():
        for tag in tags:
            typed_group, _, value = tag.partition(PART_SEPARATOR)
            group = first_spelling.setdefault(squash(typed_group), typed_group)
            values = groups[group].setdefault(path, [])
            if value not in values:
                values.append(value)
    return groups
