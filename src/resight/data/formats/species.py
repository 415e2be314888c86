"""Two corrections that the readers of other tools' exports apply to species and names.

Wild Me's tools put a body part into the species, as in `turtle_green+head`. And several tools let a leopard and a
cheetah both be named `F01`, whereas in resight one identity is always one animal.
"""

import re
from collections import defaultdict
from collections.abc import Collection

from resight.data.cells import is_missing, parse_identity, parse_name
from resight.data.faults import some
from resight.data.formats.listing import Listing

#: The part that an annotation shows if its class names none.
WHOLE_ANIMAL = "body"
_CLASS_WITH_PART = re.compile(r"(?P<species>[^+]*[^+\s])\+(?P<part>\w+)")

Words = tuple[str, ...]  # a qualifier in a form that can be compared, such as ("panthera", "pardus")


def separate_parts(listing: Listing) -> None:
    """Turn a species such as `turtle_green+head` into `turtle_green`, with `head` in a new column, `part`."""
    classes = listing.ours.get("species", [])
    matches = [_CLASS_WITH_PART.fullmatch(text) for text in classes]
    if not any(matches):
        return
    species = [match["species"] if match else text for match, text in zip(matches, classes, strict=True)]
    listing.ours["species"] = species
    parts = [match["part"] if match else WHOLE_ANIMAL for match in matches]
    header = "annotated_part" if listing.header("part") else "part"
    listing.carry(header, parts)

    sentence = f"{{}} annotation(s) are of a part of the animal, which the column {header!r} names."
    if len(set(parts)) > 1:
        options = " or ".join(f"--where {header}={part}" for part in sorted(set(parts)))
        sentence += f" Different parts do not match each other, so choose one: {options}."
    listing.note(sum(match is not None for match in matches), sentence)


def separate_species(listing: Listing) -> None:
    """Make two animals of a name that is used in two species."""
    if "species" in listing.ours:
        separate_namesakes(listing, listing.ours["species"], "species")


def separate_namesakes(listing: Listing, qualifiers: list[str], qualifiers_in_words: str) -> None:
    """Rewrite a name that occurs with several `qualifiers`, such as species, as `F01 (Panthera pardus)`.

    A qualifier that is only vaguer than another (none, or the genus alone) agrees with it. A row that agrees
    with several loses its name, since it may be any of those animals. `qualifiers` has a cell per row.
    """
    identities = listing.ours.get("identity", [])
    reused_names = []
    undecided_rows = 0
    for name, rows in _rows_by_name(identities).items():
        spellings = {_words(text): parse_name(text) for text in sorted({qualifiers[row] for row in rows})}
        most_specific = [words for words in spellings if _agreeing(words, spellings) == [words]]
        if len(most_specific) < 2:
            continue
        reused_names.append(name)
        for row in rows:
            match _agreeing(_words(qualifiers[row]), most_specific):
                case [only]:
                    identities[row] = f"{name} ({spellings[only]})"
                case _:
                    identities[row] = ""
                    undecided_rows += 1

    listing.note(
        len(reused_names),
        f"{{}} name(s) are used with several {qualifiers_in_words}, and so stand for several animals: "
        f"{some(reused_names)}.",
    )
    listing.note(undecided_rows, "{} row(s) do not say which animal of their name they show, and so have no identity.")


def _rows_by_name(identities: list[str]) -> dict[str, list[int]]:
    """The rows that have each name. Empty cells and placeholders, such as `new`, are no names."""
    rows_by_name = defaultdict[str, list[int]](list)
    for row, cell in enumerate(identities):
        name = None if is_missing(cell) else parse_identity(cell)
        if name:
            rows_by_name[name].append(row)
    return rows_by_name


def _words(qualifier: str) -> Words:
    if is_missing(qualifier):
        return ()
    text = parse_name(qualifier.replace("_", " "))
    return tuple(text.casefold().split())


def _agreeing(words: Words, others: Collection[Words]) -> list[Words]:
    """Those of `others` that start with these words."""
    return [other for other in others if other[: len(words)] == words]
