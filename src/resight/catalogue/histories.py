"""Capture histories: which individual was seen on which occasion."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from resight.catalogue.adding import look_alikes
from resight.catalogue.occasions import DAY, PERIODS, Occasion, assign, intervals, read_occasions, surveyed
from resight.catalogue.questions import questions
from resight.catalogue.search import codes_of
from resight.catalogue.store import Catalogue, is_catalogue
from resight.catalogue.tables import as_dataset, image_ids
from resight.data.cells import as_text, parse_name
from resight.data.faults import some
from resight.data.reading import Options, read_data
from resight.data.sheets import squash
from resight.data.table import column_named
from resight.runtime.errors import InputError


@dataclass(frozen=True)
class Source:
    table: pd.DataFrame  # with the individual as `identity`
    unplaced: Collection[str]  # image ids that await review, or have no identity
    excluded: Collection[str] = ()  # they show only that there was a survey
    doubts: int = 0  # open questions on whether two individuals are one


@dataclass(frozen=True)
class Histories:
    occasions: Sequence[Occasion]
    intervals: list[float] | None
    unit: str  # of the intervals
    seen: pd.DataFrame  # 0 or 1, for each individual and occasion, in the order of first sightings
    groups: pd.DataFrame  # each individual's value in each grouping column
    photos: pd.DataFrame  # the rows that count, indexed by the places of their occasions
    warnings: list[str]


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
    return source


def _read(path: Path, options: Options, settled: bool = True) -> Source:
    """Rows that are not placed get a provisional identity, which the photos of one encounter share."""
    if not is_catalogue(path):
        dataset = read_data(path, **options)
        table = (dataset.settled() if settled else dataset).table
        nameless, sighting = table["identity"].isna(), table["encounter"].fillna(table["image_id"])
        provisional = table["identity"].mask(nameless, "unreviewed " + sighting.map(str))
        return Source(table.assign(identity=provisional), set(table["image_id"][nameless]))
    state = Catalogue(path).state()
    ids, animals = image_ids(state), state.animals
    names = {k: animal.name or f"unreviewed {members[0]}" for animal, members in animals.items() for k in members}
    table = as_dataset(state, names, excluded=True, **options).settled().table
    chosen = set(table["image_id"])
    doubts = sum(
        bool(state.individuals[each.subject].name) and ids[each.subject] in chosen for each in questions(state)
    )
    unplaced = {ids[k] for k in state.unplaced}
    return Source(table, unplaced & chosen, {ids[k] for k in state.entries.keys() - state.active.keys()}, doubts)


def capture_histories(
    source: Source,
    by: str | None,
    listed: Path | None = None,
    groups: Sequence[str] = (),
    *,
    undated: str | None = None,
    unreviewed: str | None = None,
    dates: str | None = None,
) -> Histories:
    """`by` is a period or a column, and `listed` a file of occasions. `undated` and `unreviewed` are as the flags."""
    table, warnings, refusals = source.table, list[str](), list[str]()
    if by and by.casefold() in PERIODS:  # with no dates, a column of that name is meant, and capitals tell it apart
        by = by.upper() if table["time"].isna().all() and by.casefold() in map(squash, table.columns) else by.casefold()
    if listed is None and by is None:
        raise InputError("Give --occasion day, week, month, year or a column's name, or --occasions CSV.")
    occasions = read_occasions(listed, by, dates) if listed else surveyed(table, str(by))
    table = table[~table["image_id"].isin(source.excluded)]
    place, unplaced = assign(table, occasions, by), table["image_id"].isin(source.unplaced).to_numpy()

    counted = ~(unplaced & (unreviewed == "skip"))
    if unplaced.any() or source.doubts:
        found = f"{unplaced.sum():,} photos have no individual yet" * bool(unplaced.any())
        found = " and ".join(
            filter(None, [found, f"{source.doubts:,} individuals may be duplicates" * bool(source.doubts)])
        )
        advice = (
            "Finish the review, or give --unreviewed skip (leave such photos out) or new (count them as new animals)."
        )
        (warnings if unreviewed else refusals).append(
            f"{found}. " + (advice if not unreviewed else "That biases estimates.")
        )
    if lost := list(table["image_id"][counted & (place < 0)]):
        why = "have no date" if by is None or by in PERIODS else f"have no {by!r}"
        found = f"{len(lost):,} photos {why}{' or fall in no listed occasion' * bool(listed)}: {some(lost)}. "
        advice = "Add that in a table, or give --undated skip to leave them out."
        (warnings if undated else refusals).append(found + ("They were left out." if undated else advice))
    if refusals:
        raise InputError("\n".join(refusals))
    known, photos = table[counted], table.set_axis(place)[counted & (place >= 0)]
    if photos.empty:
        raise InputError("No photo has both an individual and an occasion.")

    seen = pd.crosstab(photos["identity"].to_numpy(), photos.index).clip(upper=1)
    seen = seen.reindex(columns=range(len(occasions)), fill_value=0)
    seen = seen.iloc[np.argsort(seen.to_numpy().argmax(axis=1), kind="stable")]
    gaps, unit = intervals(occasions, by)
    warnings += _warnings(known[known["identity"].isin(seen.index)], occasions, gaps)
    columns = dict.fromkeys(column_named(column, table.columns) for column in groups)
    grouping = pd.DataFrame({column: _group_of(known, column) for column in columns}).reindex(seen.index)
    return Histories(occasions, gaps, unit, seen, grouping, photos, warnings)


def _group_of(table: pd.DataFrame, column: str) -> "pd.Series[str]":
    """An individual's value may be on any of its photos, but they must not disagree."""
    codes = pd.Series(codes_of(table[column]), table.index)
    spelt = table[column].map(lambda value: parse_name(as_text(value))).groupby(codes).transform("first")
    values = spelt.where(codes >= 0).groupby(table["identity"])
    if torn := [name for name, count in values.nunique().items() if count > 1]:
        raise InputError(f"The photos of {some(torn)} disagree on {column!r}. An individual can be in one group only.")
    return values.first().fillna("unknown")


def _warnings(table: pd.DataFrame, occasions: Sequence[Occasion], gaps: list[float] | None) -> list[str]:
    views, warnings = table["viewpoint"].fillna("").map(str), []
    left, right = (set(table["identity"][views.str.endswith(side)]) for side in ("left", "right"))
    if left - right and right - left:
        warnings.append(
            f"{len(left - right):,} individuals are known only from the left and {len(right - left):,} only from the "
            f"right, so up to {min(len(left - right), len(right - left)):,} may be counted twice. "
            "Use one side (--where viewpoint=left), or join the sides with an 'encounter' column."
        )
    warnings += filter(None, [look_alikes(table["identity"])])
    if len(occasions) < 2:
        warnings.append("There is only one occasion, and capture-recapture needs at least two.")
    if gaps is None:
        warnings.append("Some occasions have no dates, so their order and intervals are unknown. Give --occasions CSV.")
    elif mixed := [a.name for a, b in pairwise(occasions) if a.stop and b.start and b.start < a.stop - DAY]:
        warnings.append(f"The occasions {some(mixed)} overlap the next in time. Does a name recur in another season?")
    elif len(set(gaps)) > 1:
        warnings.append("The intervals are unequal. Enter them in MARK, which otherwise takes them to be equal.")
    return warnings
