"""Capture histories: which individual was seen on which occasion.

Three gaps in the data would bias an estimate of abundance or survival: photos with no individual, photos with no
occasion, and open questions on whether two individuals are one. Each is refused, unless the user has said how to treat
it, and is then warned of.

Other risks only get a warning: photos that a reviewer excluded, animals that are known from one side alone, encounters
that run into the next occasion, and occasions that are too few, overlap or are unevenly spaced.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from resight.data.cells import as_text, parse_name
from resight.data.codes import codes_of
from resight.data.encounters import ENCOUNTER_GAP, clock_seconds, find_encounters
from resight.data.faults import some
from resight.data.table import column_named
from resight.runtime.arrays import Indices
from resight.runtime.errors import InputError
from resight.survey.effort import station_days, station_days_per_occasion, with_set_aside
from resight.survey.occasion_file import read_occasions
from resight.survey.occasions import (
    DAY,
    MIDNIGHT,
    Division,
    Intervals,
    Occasion,
    assign_occasions,
    intervals_between,
    is_by_time,
    parse_division,
    surveyed_occasions,
)
from resight.survey.sources import Source

UNREVIEWED_ADVICE = (
    "Finish the review, or give --unreviewed skip (leave such photos out) or new (count them as new animals)."
)
DUPLICATES_ADVICE = "Finish the review, or give --unreviewed skip or new. With either, they count as different animals."
UNDATED_ADVICE = "Add that in a table, or give --undated skip to leave them out."

UNEQUAL_INTERVALS = "The intervals are unequal. Enter them in MARK, which otherwise takes them to be equal."


class Treatment(StrEnum):
    """What to do with photos that lack an individual or an occasion."""

    SKIP = "skip"  # leave them out
    NEW = "new"  # keep them, each under the provisional identity that `sources` gave it. Only for unreviewed photos


@dataclass(frozen=True)
class HistorySettings:
    """The choices that the flags of `resight histories` make."""

    occasion: str | None = None  # a period, or the name of a column
    occasions_file: Path | None = None  # without one, the occasions are those with photos or working cameras
    groups: Sequence[str] = ()  # the columns that divide individuals into groups
    undated: Treatment | None = None  # with None, such photos are refused
    unreviewed: Treatment | None = None  # likewise
    dates: str | None = None  # the order of day, month and year in `occasions_file`
    day_start: timedelta = MIDNIGHT
    period: tuple[datetime, datetime] = (datetime.min, datetime.max)  # listed occasions outside it are left out


@dataclass(frozen=True)
class Histories:
    """The capture histories of a survey, and what goes with them."""

    occasions: Sequence[Occasion]
    intervals: Intervals
    seen: pd.DataFrame  # 0 or 1 for each individual and occasion, with individuals in the order of first sightings
    groups: pd.DataFrame  # each individual's value in each grouping column
    photos: pd.DataFrame  # the rows that count, each indexed by the index of its occasion
    warnings: list[str]
    station_days: Sequence[int | None] = ()  # for each occasion, if deployments tell them

    def group_names(self) -> "pd.Series[str]":
        """Return each individual's group, as in `sex=F, site=north`, or "" if there are no grouping columns."""
        values_by_individual = self.groups.to_dict("index")
        names = {}
        for individual in self.seen.index:
            values = values_by_individual.get(individual, {})
            names[individual] = ", ".join(f"{column}={value}" for column, value in values.items())
        return pd.Series(names, dtype=object)


@dataclass(frozen=True)
class _Omission:
    """Something that the data lacks. It is refused with the `advice`, unless the user chose a `treatment`."""

    count: int
    what: str
    treatment: Treatment | None
    advice: str

    def __str__(self) -> str:
        return f"{self.count:,} {self.what}."


def capture_histories(source: Source, settings: HistorySettings) -> Histories:
    """Return the capture histories of a source's individuals, or raise an `InputError` that says what they lack."""
    division = parse_division(settings.occasion, source.table)
    all_photos = with_set_aside(source.table, source.effort)
    days_worked = station_days(source.effort, settings.day_start)
    occasions = _find_occasions(all_photos, days_worked, division, settings)
    excluded = source.table["image_id"].isin(source.excluded)
    table = source.table[~excluded]
    own_occasion = assign_occasions(table, occasions, division)
    occasion = _once_per_encounter(table, own_occasion, is_by_time(division))

    unreviewed = table["image_id"].isin(source.unreviewed).to_numpy()
    # `Treatment.NEW` needs no step of its own: unreviewed photos have provisional identities, and count under those.
    counted = ~unreviewed if settings.unreviewed == Treatment.SKIP else np.ones(len(table), bool)
    without_occasion = list(table["image_id"][counted & (occasion < 0)])
    omissions = _omissions(int(unreviewed.sum()), source.possible_duplicates, without_occasion, division, settings)
    _refuse_untreated(omissions)
    photos = table.set_axis(occasion)[counted & (occasion >= 0)]
    if photos.empty:
        raise InputError("No photo has both an individual and an occasion.")

    seen = _detections(photos, len(occasions))
    intervals = intervals_between(occasions, division)
    effort = station_days_per_occasion(days_worked, occasions) if days_worked else []
    identified = table[counted]  # a photo with no occasion still tells its individual's sides and group
    warnings = [
        *source.warnings,
        *(f"{omission} That may bias the estimates." for omission in omissions),
        *_excluded_photo_warnings(list(source.table["image_id"][excluded])),
        *_moved_photo_warnings(list(table["image_id"][counted & (occasion != own_occasion)]), division),
        *_side_warnings(source.with_other_times(identified[identified["identity"].isin(seen.index)])),
        *_occasion_warnings(occasions, intervals),
        *_effort_warnings(occasions, effort),
    ]
    groups = _groups(identified, settings.groups).reindex(seen.index)
    return Histories(occasions, intervals, seen, groups, photos, warnings, effort)


def encounters_of(table: pd.DataFrame, gap_hours: float | None = ENCOUNTER_GAP) -> Indices:
    """Return what `find_encounters` gives for a table with identities: a code per row, or -1 if it is unknown."""
    animal = pd.factorize(table["identity"])[0]
    seconds = clock_seconds(table["time"])
    return find_encounters(codes_of(table["encounter"]), seconds, animal=animal, gap_hours=gap_hours)


def _find_occasions(
    table: pd.DataFrame, days_worked: Sequence[datetime], division: Division, settings: HistorySettings
) -> list[Occasion]:
    if settings.occasions_file:
        listed = read_occasions(settings.occasions_file, division, settings.dates, settings.day_start)
        start, stop = settings.period
        return [each for each in listed if (each.start or start) < stop and (each.stop or stop) > start]
    if division is None:
        raise InputError("Give --occasion day, week, month, year or a column's name, or --occasions CSV.")
    return surveyed_occasions(table, days_worked, division, settings.day_start)


def _once_per_encounter(table: pd.DataFrame, occasion: Indices, by_time: bool) -> Indices:
    """Return each photo's occasion, once all the photos of an encounter have been moved to its earliest.

    An encounter that runs past the end of an occasion would otherwise pass for a recapture. Where a column gives the
    occasions, closeness in time alone does not overrule it. Nor does the encounter name of an undated photo, since
    nothing shows whether that name was reused.
    """
    encounter = encounters_of(table, gap_hours=ENCOUNTER_GAP if by_time else None)
    movable = (encounter >= 0) & (occasion >= 0) & table["time"].notna().to_numpy()
    earliest = pd.Series(occasion).groupby(np.where(movable, encounter, -1)).transform("min")
    return np.where(movable, earliest, occasion)


def _omissions(
    unreviewed: int, duplicates: int, without_occasion: list[str], division: Division, settings: HistorySettings
) -> list[_Omission]:
    """Return what the data lacks. `without_occasion` has image ids, and the two numbers are counts."""
    lacking = "date" if is_by_time(division) else repr(division)
    if settings.occasions_file:
        lacking += " or fall in no listed occasion"
    undated = f"photos have no {lacking} ({some(without_occasion)})"
    omissions = [
        _Omission(unreviewed, "photos have no individual yet", settings.unreviewed, UNREVIEWED_ADVICE),
        _Omission(duplicates, "individuals may be duplicates", settings.unreviewed, DUPLICATES_ADVICE),
        _Omission(len(without_occasion), undated, settings.undated, UNDATED_ADVICE),
    ]
    return [omission for omission in omissions if omission.count]


def _refuse_untreated(omissions: Sequence[_Omission]) -> None:
    refusals = [f"{omission} {omission.advice}" for omission in omissions if omission.treatment is None]
    if refusals:
        raise InputError("\n".join(refusals))


def _detections(photos: pd.DataFrame, occasion_count: int) -> pd.DataFrame:
    """Return `Histories.seen` for the rows of `Histories.photos`."""
    seen = pd.crosstab(photos["identity"].to_numpy(), photos.index).clip(upper=1)
    seen = seen.reindex(columns=range(occasion_count), fill_value=0)
    first_seen = seen.to_numpy().argmax(axis=1)
    return seen.iloc[np.argsort(first_seen, kind="stable")]


def _groups(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return each individual's value in each of the columns that the user named."""
    columns = dict.fromkeys(column_named(name, table.columns) for name in names)
    return pd.DataFrame({column: _value_per_individual(table, column) for column in columns})


def _value_per_individual(table: pd.DataFrame, column: str) -> "pd.Series[str]":
    """Return each individual's value, or `unknown`. It may be on any of its photos, but they must not disagree."""
    codes = pd.Series(codes_of(table[column]), table.index)
    as_typed = table[column].map(lambda value: parse_name(as_text(value)))
    first_spelling = as_typed.groupby(codes).transform("first")
    values = first_spelling.where(codes >= 0).groupby(table["identity"])
    conflicting = [individual for individual, count in values.nunique().items() if count > 1]
    if conflicting:
        raise InputError(
            f"The photos of {some(conflicting)} disagree on {column!r}. An individual can be in one group only."
        )
    return values.first().fillna("unknown")


def _excluded_photo_warnings(excluded: list[str]) -> list[str]:
    if not excluded:
        return []
    return [f"{len(excluded):,} photo(s) were excluded in review, and are in no history: {some(excluded)}."]


def _moved_photo_warnings(moved: list[str], division: Division) -> list[str]:
    if not moved:
        return []
    if is_by_time(division):
        advice = "For animals that are out at night, give --day-starts 12:00."
    else:
        advice = f"If they are recaptures, give them another encounter name. If not, correct their {division!r}."
    return [
        f"{len(moved):,} photo(s) continue an encounter from an earlier occasion, and count only there: "
        f"{some(moved)}. {advice}"
    ]


def one_sided(table: pd.DataFrame) -> tuple[int, int]:
    """Return how many of a table's individuals are known only from the left, and how many only from the right."""
    viewpoints = table["viewpoint"].fillna("").map(str)
    left = set(table["identity"][viewpoints.str.endswith("left")])
    right = set(table["identity"][viewpoints.str.endswith("right")])
    return len(left - right), len(right - left)


def _side_warnings(table: pd.DataFrame) -> list[str]:
    """Warn if an individual that is known from its left side alone could be one that is known from its right."""
    only_left, only_right = one_sided(table)
    if not only_left or not only_right:
        return []
    return [
        f"{only_left:,} individuals are known only from the left and {only_right:,} only from the right, "
        f"so up to {min(only_left, only_right):,} may be counted twice. "
        "Use one side (--where viewpoint=left), or join the sides with an 'encounter' column."
    ]


def _occasion_warnings(occasions: Sequence[Occasion], intervals: Intervals) -> list[str]:
    warnings = []
    if len(occasions) < 2:
        warnings.append("There is only one occasion, and capture-recapture needs at least two.")
    overlapping = [earlier.name for earlier, later in pairwise(occasions) if _overlap(earlier, later)]
    if intervals.lengths is None:
        warnings.append("Some occasions have no dates, so their order and intervals are unknown. Give --occasions CSV.")
    elif overlapping:
        warnings.append(
            f"The occasions {some(overlapping)} overlap the next in time. Does a name recur in another season?"
        )
    elif len(set(intervals.lengths)) > 1:
        warnings.append(UNEQUAL_INTERVALS)
    return warnings


def _effort_warnings(occasions: Sequence[Occasion], station_days: Sequence[int | None]) -> list[str]:
    """Warn of occasions outside every deployment. One empty frame from a camera with a wrong clock makes one."""
    idle = [occasions[index].name for index, days in enumerate(station_days) if days == 0]
    if not idle:
        return []
    return [
        f"No deployment covers the occasion(s) {some(idle)}. Check the cameras' clocks, and the deployments' dates."
    ]


def _overlap(earlier: Occasion, later: Occasion) -> bool:
    """Whether they share more than a day. A morning's trip and an afternoon's may well share one."""
    return earlier.stop is not None and later.start is not None and later.start < earlier.stop - DAY
