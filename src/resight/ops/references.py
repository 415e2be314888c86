"""Finding the registered version that a user means by `name` (the champion), `name@alias` or `name:version`.

A local registry is read straight from its SQLite database, because importing MLflow takes several times as long as a
whole `resight verify`. Nothing is remembered between calls, so a change by any program is seen at once.
"""

import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from resight.ops.model_entries import MATCH_STATE, entry_name
from resight.ops.store import Store
from resight.runtime.errors import InputError

#: The name of the model that is trained on the synthetic herd. It is the default only while there is no other.
DEMO = "demo"
#: The alias of the version that a bare name stands for.
CHAMPION = "champion"
#: The alias of the latest version that did not become the champion.
CHALLENGER = "challenger"

#: This tag tells our entries from other people's on a shared server. Its value numbers the layout of the entries.
FORMAT_TAG = "resight.format"
STORE_FORMAT = "1"
#: The most entries that an MLflow server returns for one search.
MAX_SEARCH_RESULTS = 1000

_SUFFIX = entry_name("", MATCH_STATE)
#: Every version of our entries, once for each of its aliases. MLflow keeps a deleted version's row, in a hidden stage.
_VERSIONS_QUERY = """
    SELECT name, version, source, alias
    FROM model_versions
    JOIN registered_model_tags USING (workspace, name)
    LEFT JOIN registered_model_aliases USING (workspace, name, version)
    WHERE workspace = 'default' AND key = :tag AND name GLOB '*' || :suffix AND current_stage != 'Deleted_Internal'
"""


@dataclass(frozen=True)
class Listing:
    """What the registry holds under one name."""

    locations: dict[int, str]  # of each version's MLflow model, by its number
    aliases: dict[str, int]  # the version number that each points to


class Resolved(NamedTuple):
    """The version that a reference stands for."""

    name: str
    version: int
    location: str  # of its MLflow model, as the store records it


def resolve(store: Store, reference: str | None) -> Resolved:
    """Return the version that `name`, `name@alias` or `name:version` stands for.

    A bare name stands for its champion, and None for the champion of the only model.
    """
    models = registered_models(store)
    if not models:
        raise InputError(
            f"There is no trained model in {store.database or 'the MLflow server'}. "
            "Run `resight train`, or give --model a file."
        )
    if reference is None:
        reference = _only_model(list(models))

    name, selector = _split_reference(reference)
    if name not in models:
        name = name.removesuffix(_SUFFIX)  # as MLflow's pages show it
    if name not in models:
        raise InputError(f"There is no model or file named {name!r}. The models are: {', '.join(models)}.")

    listing = models[name] or _ask_for_listing(store, name)
    choices = {f"@{alias}": number for alias, number in sorted(listing.aliases.items())}
    choices |= {f":{number}": number for number in sorted(listing.locations)}
    if selector not in choices:
        known = ", ".join(name + choice for choice in choices)
        raise InputError(f"There is no {name}{selector}. Give --model one of {known}, or run `resight promote`.")
    version = choices[selector]
    return Resolved(name, version, listing.locations[version])


def registered_models(store: Store) -> dict[str, Listing | None]:
    """Return the models that have a version, in the order of their names. A store that does not exist is not created.

    Where MLflow has to be asked, a listing would cost a request of its own, and so is left as None.
    """
    if not store.exists:
        return {}
    if store.database:
        with suppress(sqlite3.Error):  # MLflow can read other layouts, finish a broken write, or say what is wrong
            return dict(sorted(_read_database(store.database).items()))
    entries = store.client.search_registered_models(f"name LIKE '%{_SUFFIX}'", MAX_SEARCH_RESULTS)
    ours = [entry for entry in entries if FORMAT_TAG in entry.tags and entry.latest_versions]
    return dict.fromkeys(sorted(entry.name.removesuffix(_SUFFIX) for entry in ours))


def _read_database(database: Path) -> dict[str, Listing]:
    """Return every model's listing. It takes one query, so that a promotion cannot come between its parts."""
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        rows = connection.execute(_VERSIONS_QUERY, {"tag": FORMAT_TAG, "suffix": _SUFFIX}).fetchall()
    models: dict[str, Listing] = {}
    for entry, version, location, alias in rows:
        listing = models.setdefault(entry.removesuffix(_SUFFIX), Listing({}, {}))
        listing.locations[version] = location
        if alias is not None:
            listing.aliases[alias] = version
    return models


def _ask_for_listing(store: Store, name: str) -> Listing:
    """Return a model's listing, as MLflow gives it."""
    entry = entry_name(name, MATCH_STATE)
    aliases = store.client.get_registered_model(entry).aliases
    versions = store.client.search_model_versions(f"name = '{entry}'")
    locations = {int(version.version): str(version.source) for version in versions}
    # Between the two requests, someone may have deleted a version that had an alias.
    return Listing(locations, {alias: int(number) for alias, number in aliases.items() if int(number) in locations})


def _only_model(names: list[str]) -> str:
    """Return the name that is meant when none is given."""
    own_names = [name for name in names if name != DEMO] or names
    if len(own_names) > 1:
        raise InputError(f"There are several models. Choose one with --model: {', '.join(names)}.")
    return own_names[0]


def _split_reference(reference: str) -> tuple[str, str]:
    """Return a reference's name, and what selects the version: `@alias` or `:version`."""
    separator = re.search("[@:]", reference)
    if separator is None:
        return reference, f"@{CHAMPION}"
    return reference[: separator.start()], reference[separator.start() :]
