"""Turning the observations of a Camtrap DP package into animals in single media, for `camtrap`.

An observation is about one medium, or about an event: a stretch of time at one deployment. A medium belongs to an
event of its deployment if its time lies within the event's. A package may describe the same animals in both ways.

The tables here are text under Camtrap DP's own headers, indexed by row number.
"""

import pandas as pd

from resight.data.cells import is_missing
from resight.data.faults import some

#: The end of an ISO 8601 time that states its zone, such as `T14:30:00Z` or `T14:30:00+03:00`.
_TIME_WITH_ZONE = r"[T ][\d:.]+ ?(?:Z|[+-][\d:]+)$"


def observations_per_medium(observations: pd.DataFrame, media: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the observations of animals, with a `mediaID` on every row, and notes on what was left out.

    An event's observation is used only if none of the event's media has an animal of its own, since both would count
    the same animals. It then gives a row per medium and species, whose `count` says whether that is one animal.
    """
    kind = observations["observationType"].str.casefold()
    is_animal = kind == "animal"
    is_event = observations["observationLevel"].str.casefold() == "event"
    events = observations[is_event]
    instants = _Instants([*media["timestamp"], *events["eventStart"], *events["eventEnd"]])
    event_media = _media_of_events(events, media, instants)

    in_media = _with_event_ids(observations[is_animal & ~is_event], event_media, media)
    in_events = observations[is_animal & is_event]
    redundant = in_events[_is_covered(in_events, in_media, event_media)]
    needed = in_events.drop(index=redundant.index)

    blank_media = set(observations.loc[~is_event & (kind == "blank"), "mediaID"])
    from_events = event_media[event_media.index.isin(needed.index)]
    from_events = from_events[~from_events["mediaID"].isin(blank_media)]
    without_media = needed.drop(index=from_events.index)
    from_events = _one_row_per_species(from_events)

    unused_names = sum(not is_missing(name) for name in redundant["individualID"])
    counted_sentences = [
        ((~is_animal).sum(), "observation(s) are not of animals, and were left out."),
        (len(redundant), "observation(s) are for events whose photos have their own, and were left out."),
        (unused_names, "name(s) are for those events, and were not used."),
        (
            len(without_media),
            "observation(s) are for events with no photo in their time, or only blank ones, and were left out.",
        ),
        (
            from_events["mediaID"].nunique(),
            "photo(s) have an animal only through their event. They have no box, and some may not show it.",
        ),
    ]
    notes = [f"{count:,} {sentence}" for count, sentence in counted_sentences if count]
    if is_event.any() and instants.unusable:
        notes.append(
            f"{len(instants.unusable):,} time(s) were not used to find the photos of events, since they are not "
            f"written as 2024-05-31T14:30:00+03:00, with a zone: {some(instants.unusable)}."
        )
    return pd.concat([in_media, from_events]).sort_index(kind="stable"), notes


class _Instants:
    """A package's times in UTC, since its tables may differ in their zones.

    The standard requires ISO 8601 with a zone, which a spreadsheet may drop when it saves a table. Times without a
    zone can be compared with each other. Beside times that have one they are unusable, since a guess could put a
    photo into another animal's event.
    """

    def __init__(self, cells: list[str]) -> None:
        texts = pd.Series(list(dict.fromkeys(cells)), dtype=object)
        has_zone = texts.str.contains(_TIME_WITH_ZONE).astype(bool)
        comparable = texts.where(has_zone) if has_zone.any() else texts
        instants = pd.to_datetime(comparable, utc=True, format="ISO8601", errors="coerce").dt.as_unit("us")
        self._by_text = instants.set_axis(texts)
        self.unusable = [text for text in texts[instants.isna()] if not is_missing(text)]

    def of(self, cells: pd.Series) -> pd.Series:
        """The instant of each cell. NaT where it is empty or unusable."""
        return self._by_text.reindex(cells).set_axis(cells.index)


def _media_of_events(events: pd.DataFrame, media: pd.DataFrame, instants: _Instants) -> pd.DataFrame:
    """Each event's observation once for each of its media, with that `mediaID`. Both ends of an event count."""
    timed_media = media.assign(instant=instants.of(media["timestamp"])).dropna(subset="instant")
    timed_media = timed_media.sort_values("instant", kind="stable")
    media_by_deployment = dict(list(timed_media.groupby("deploymentID")))
    spans = zip(events["deploymentID"], instants.of(events["eventStart"]), instants.of(events["eventEnd"]), strict=True)
    positions: list[int] = []
    media_ids: list[str] = []
    for position, (deployment, start, end) in enumerate(spans):
        if deployment not in media_by_deployment or pd.isna(start) or pd.isna(end):
            continue
        candidates = media_by_deployment[deployment]
        first = candidates["instant"].searchsorted(start, side="left")
        stop = candidates["instant"].searchsorted(end, side="right")
        within = list(candidates["mediaID"].iloc[first:stop])
        media_ids += within
        positions += [position] * len(within)
    return events.iloc[positions].assign(mediaID=media_ids).astype(object)


def _with_event_ids(in_media: pd.DataFrame, event_media: pd.DataFrame, media: pd.DataFrame) -> pd.DataFrame:
    """The observations of single media, where those that name no event have the `eventID` of their medium."""
    event_of_medium = dict(zip(event_media["mediaID"], event_media["eventID"], strict=True))
    if "eventID" in media:  # some programs add it there
        event_of_medium.update(zip(media["mediaID"], media["eventID"], strict=True))
    rows = zip(in_media["eventID"], in_media["mediaID"], strict=True)
    event_ids = [event_of_medium.get(medium, "") if is_missing(event) else event for event, medium in rows]
    return in_media.assign(eventID=event_ids)


def _is_covered(in_events: pd.DataFrame, in_media: pd.DataFrame, event_media: pd.DataFrame) -> pd.Series:
    """For each observation of an event, whether one of the event's media has an animal of its own."""
    has_own_animal = event_media["mediaID"].isin(set(in_media["mediaID"]))
    by_time = in_events.index.isin(event_media.index[has_own_animal])
    named_events = {event for event in in_media["eventID"] if not is_missing(event)}
    return by_time | in_events["eventID"].isin(named_events)


def _one_row_per_species(rows: pd.DataFrame) -> pd.DataFrame:
    """Merge the rows of one medium and species into one that counts them, since nothing says which animal is where.

    Rows that name the same individual count once. An observation may now be in several media, so its id gets the
    medium's id appended.
    """
    key = ["mediaID", "scientificName"]
    is_named = ~rows["individualID"].map(is_missing).astype(bool)
    distinct = rows[~(is_named & rows.duplicated([*key, "individualID"]))]
    group_sizes = distinct.groupby(key)["mediaID"].transform("size")
    counts = [str(size) if size > 1 else count for size, count in zip(group_sizes, distinct["count"], strict=True)]
    ids = [f"{row.observationID}#{row.mediaID}" for row in distinct.itertuples()]
    return distinct.assign(count=counts, observationID=ids).drop_duplicates(key)
