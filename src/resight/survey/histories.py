"""Capture histories: which individual was seen on which occasion."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from resight.data.cells import as_text, parse_name
from resight.data.codes import codes_of
from resight.data.encounters import ENCOUNTER_GAP, clock_seconds, dated_encounters
from resight.data.faults import some
from resight.data.sheets import squash
from resight.data.table import column_named
from resight.runtime.arrays import Indices
from resight.runtime.errors import InputError
from resight.survey.occasions import DAY, MIDNIGHT, PERIODS, Occasion, assign, intervals, read_occasions, surveyed
from resight.survey.sources import Source

UNREVIEWED = "Finish the review, or give --unreviewed skip (leave such photos out) or new (count them as new animals)."
UNDATED = "Add that in a table, or give --undated skip to leave them out."


@dataclass(frozen=True)
class Histories:
    occasions: Sequence[Occasion]
    intervals: list[float] | None
    unit: str  # of the intervals
    seen: pd.DataFrame  # 0 or 1, for each individual and occasion, in the order of first sightings
    groups: pd.DataFrame  # each individual's value in each grouping column
    photos: pd.DataFrame  # the rows that count, indexed by the places of their occasions
    warnings: list[str]


def capture_histories(
    source: Source,
    by: str | None,
    listed: Path | None = None,
    groups: Sequence[str] = (),
    *,
    undated: str | None = None,
    unreviewed: str | None = None,
    dates: str | None = None,
    day_start: timedelta = MIDNIGHT,
) -> Histories:
    """`by` is a period or a column, and `listed` a file of occasions. The other arguments are as the flags."""
    table = source.table
    if by and by.casefold() in PERIODS:  # with no dates, a column of that name is meant, and capitals tell it apart
        by = by.upper() if table["time"].isna().all() and by.casefold() in map(squash, table.columns) else by.casefold()
    if listed is None and by is None:
        raise InputError("Give --occasion day, week, month, year or a column's name, or --occasions CSV.")
    occasions = read_occasions(listed, by, dates, day_start) if listed else surveyed(table, str(by), day_start)
    table = table[~table["image_id"].isin(source.excluded)]
    own_place = assign(table, occasions, by)
    place = _once_per_encounter(table, own_place, by_time=by is None or by in PERIODS)
    unplaced = table["image_id"].isin(source.unplaced).to_numpy()

    counted = ~(unplaced & (unreviewed == "skip"))
    lost = list(table["image_id"][counted & (place < 0)])
    lacking = ("date" if by is None or by in PERIODS else repr(by)) + " or fall in no listed occasion" * bool(listed)
    faults = [  # how many, what, the treatment that was chosen, and else what to do
        (unplaced.sum(), "photos have no individual yet", unreviewed, UNREVIEWED),
        (source.doubts, "individuals may be duplicates", unreviewed, UNREVIEWED),
        (len(lost), f"photos have no {lacking} ({some(lost)})", undated, UNDATED),
    ]
    found = [(f"{count:,} {what}.", chosen, advice) for count, what, chosen, advice in faults if count]
    if refusals := [f"{fault} {advice}" for fault, chosen, advice in found if not chosen]:
        raise InputError("\n".join(refusals))
    known, photos = table[counted], table.set_axis(place)[counted & (place >= 0)]
    if photos.empty:
        raise InputError("No photo has both an individual and an occasion.")

    seen = pd.crosstab(photos["identity"].to_numpy(), photos.index).clip(upper=1)
    seen = seen.reindex(columns=range(len(occasions)), fill_value=0)
    seen = seen.iloc[np.argsort(seen.to_numpy().argmax(axis=1), kind="stable")]
    gaps, unit = intervals(occasions, by)
    warnings = [*source.warnings, *(f"{fault} That may bias the estimates." for fault, *_ in found)]
    if moved := list(table["image_id"][counted & (place != own_place)]):
        warnings.append(
            f"{len(moved):,} photo(s) continue an encounter from an earlier occasion, and count only there: "
            f"{some(moved)}. For animals that are out at night, give --day-starts 12:00."
        )
    warnings += _warnings(known[known["identity"].isin(seen.index)], occasions, gaps)
    columns = dict.fromkeys(column_named(column, table.columns) for column in groups)
    grouping = pd.DataFrame({column: _group_of(known, column) for column in columns}).reindex(seen.index)
    return Histories(occasions, gaps, unit, seen, grouping, photos, warnings)


def _once_per_encounter(table: pd.DataFrame, place: Indices, by_time: bool) -> Indices:
    """Each photo's place among the occasions, where all the photos of an encounter take its earliest.

    An encounter that runs past the end of an occasion would otherwise pass for a recapture. Where a column gives the
    occasions, closeness in time alone does not overrule it.
    """
    animal = pd.factorize(table["identity"])[0]
    gap_hours = ENCOUNTER_GAP if by_time else None
    encounter = dated_encounters(animal, codes_of(table["encounter"]), clock_seconds(table["time"]), gap_hours)
    placed = (encounter >= 0) & (place >= 0)
    earliest = pd.Series(place).groupby(np.where(placed, encounter, -1)).transform("min")
    return np.where(placed, earliest, place)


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
    if len(occasions) < 2:
        warnings.append("There is only one occasion, and capture-recapture needs at least two.")
    if gaps is None:
        warnings.append("Some occasions have no dates, so their order and intervals are unknown. Give --occasions CSV.")
    elif mixed := [a.name for a, b in pairwise(occasions) if a.stop and b.start and b.start < a.stop - DAY]:
        warnings.append(f"The occasions {some(mixed)} overlap the next in time. Does a name recur in another season?")
    elif len(set(gaps)) > 1:
        warnings.append("The intervals are unequal. Enter them in MARK, which otherwise takes them to be equal.")
    return warnings
