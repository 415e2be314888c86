"""What the species says about a name. Other tools let a leopard and a cheetah both be `F01`."""

import re
from collections import defaultdict
from collections.abc import Collection

from resight.data.cells import is_missing, parse_identity, parse_name
from resight.data.faults import some
from resight.data.formats.listing import Listing

WHOLE_ANIMAL = "body"  # in the column `part`
_PART = re.compile(r"([^+]*[^+\s])\+(\w+)")  # Wild Me's class for a body part, as in `turtle_green+head`

Words = tuple[str, ...]


def separate_parts(listing: Listing) -> None:
    """Turn a species such as `turtle_green+head` into `turtle_green`, with `head` in a new column, `part`."""
    classes = listing.ours.get("species", [])
    matches = [_PART.fullmatch(text) for text in classes]
    if not any(matches):
        return
    listing.ours["species"] = [match[1] if match else text for match, text in zip(matches, classes, strict=True)]
    parts = [match[2] if match else WHOLE_ANIMAL for match in matches]
    header = "annotated_part" if listing.header("part") else "part"
    listing.carry(header, parts)
    sentence = "{} annotation(s) are of a part of the animal, which the column " + f"{header!r} names."
    if len(set(parts)) > 1:
        options = " or ".join(f"--where {header}={part}" for part in sorted(set(parts)))
        sentence += f" Different parts do not match each other, so choose one: {options}."
    listing.note(sum(map(bool, matches)), sentence)


def separate_species(listing: Listing) -> None:
    """Make two animals of a name that is used in two species."""
    if "species" in listing.ours:
        separate_namesakes(listing, listing.ours["species"], "species")


def separate_namesakes(listing: Listing, qualifiers: list[str], what: str) -> None:
    """Rewrite a name that occurs with several `qualifiers`, such as species, as `F01 (Panthera pardus)`.

    A qualifier that is only vaguer than another (none, or the genus alone) agrees with it. A row that agrees
    with several loses its name, since it may be any of those animals. `what` names the qualifiers in the notes.
    """
    identities = listing.ours.get("identity", [])
    rows_by_name = defaultdict[str, list[int]](list)
    for row, text in enumerate(identities):
        if not is_missing(text) and (name := parse_identity(text)):
            rows_by_name[name].append(row)

    shared_names = []
    undecided_rows = 0
    for name, rows in rows_by_name.items():
        spellings = {_words(text): parse_name(text) for text in sorted({qualifiers[row] for row in rows})}
        most_specific = [words for words in spellings if _agreeing(words, spellings) == [words]]
        if len(most_specific) < 2:
            continue
        shared_names.append(name)
        for row in rows:
            match _agreeing(_words(qualifiers[row]), most_specific):
                case [only]:
                    identities[row] = f"{name} ({spellings[only]})"
                case _:
                    identities[row] = ""
                    undecided_rows += 1

    listing.note(
        len(shared_names),
        "{} name(s) " + f"are used with several {what}, and so stand for several animals: {some(shared_names)}.",
    )
    listing.note(undecided_rows, "{} row(s) do not say which animal of their name they show, and so have no identity.")


def _words(qualifier: str) -> Words:
    return () if is_missing(qualifier) else tuple(parse_name(qualifier.replace("_", " ")).casefold().split())


def _agreeing(words: Words, others: Collection[Words]) -> list[Words]:
    """Those of `others` that start with these words."""
    return [other for other in others if other[: len(words)] == words]
