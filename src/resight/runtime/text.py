"""Sorting names as a person would."""

import re
from functools import lru_cache


@lru_cache(maxsize=200_000)  # a catalogue's names are sorted again after each change
def natural_order(name: str) -> tuple[str | int, ...]:
    """Return a sorting key by which "trip 2" comes before "Trip 10"."""
    text_and_digits = re.split(r"(\d{1,100})", name.casefold())  # they alternate
    return tuple(int(part) if k % 2 else part for k, part in enumerate(text_and_digits))
