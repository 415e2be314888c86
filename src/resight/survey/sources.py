"""What capture histories are made from: a catalogue, or a labelled table."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from resight.catalogue.questions import questions
from resight.catalogue.store import Catalogue, is_catalogue
from resight.catalogue.tables import as_dataset, image_ids
from resight.data.codes import codes_of
from resight.data.encounters import LONGEST_PAUSE, clock_seconds, runs_in_time
from resight.data.reading import Options, read_data
from resight.data.sheets import squash
from resight.data.table import annotations_of
from resight.runtime.cache import Cache
from resight.training.table_warnings import table_warnings


@dataclass(frozen=True)
class Source:
    table: pd.DataFrame  # with the individual as `identity`
    unplaced: Collection[str]  # image ids that await review, or have no identity
    excluded: Collection[str] = ()  # they show only that there was a survey
    doubts: int = 0  # open questions on whether two individuals are one
    warnings: Sequence[str] = ()  # what is probably wrong with the table


def read_source(path: Path, **options: Unpack[Options]) -> Source:
    source = _read(path, options)
    if where := options.get("where"):
        rest = _read(path, options | {"where": None}, settled=False).table
        rest = rest[rest["identity"].isin(source.table["identity"]) & ~rest["image_id"].isin(source.table["image_id"])]
        if any((codes_of(rest[name]) < 0).any() for name in rest if squash(name) in map(squash, where)):
            logging.getLogger("resight").warning(
                "Warning: --where selects photos, and left out some of these individuals' because the cell is empty. "
                "For a trait such as sex, use --group."
            )
    identities = source.table["identity"].mask(source.table["image_id"].isin(source.unplaced), None)
    shown = source.table[source.table["path"].notna()]
    annotations = dict(zip(shown["image_id"], annotations_of(shown), strict=True))
    return replace(
        source, warnings=table_warnings(source.table.assign(identity=identities), annotations, Cache.default())
    )


def _read(path: Path, options: Options, settled: bool = True) -> Source:
    """Rows that are not placed get a provisional identity, which the photos of one encounter share."""
    if not is_catalogue(path):
        dataset = read_data(path, **options)
        table = (dataset.settled() if settled else dataset).table
        nameless = table["identity"].isna()
        provisional = table["identity"].mask(nameless, "unreviewed " + _sighting_names(table))
        return Source(table.assign(identity=provisional), set(table["image_id"][nameless]))
    state = Catalogue(path).state()
    ids, animals = image_ids(state), state.animals
    names = {k: animal.name or f"unreviewed {members[0]}" for animal, members in animals.items() for k in members}
    table = as_dataset(state, names, excluded=True, **options).settled().table
    chosen = set(table["image_id"])
    duplicates = sum(
        bool(state.individuals[each.subject].name) and ids[each.subject] in chosen for each in questions(state)
    )
    unplaced = {ids[k] for k in state.unplaced}
    return Source(table, unplaced & chosen, {ids[k] for k in state.entries.keys() - state.active.keys()}, duplicates)


def _sighting_names(table: pd.DataFrame) -> "pd.Series[str]":
    """Each row's encounter, or else its image id. An encounter's name that recurs after a long pause is numbered."""
    names = table["encounter"].fillna(table["image_id"]).map(str)
    runs = pd.Series(runs_in_time(pd.factorize(names)[0], clock_seconds(table["time"]), LONGEST_PAUSE), table.index)
    number = runs.where(runs >= 0).groupby(names).rank(method="dense").fillna(1).astype(int)
    return names.where(number == 1, names + " (" + number.map(str) + ")")
