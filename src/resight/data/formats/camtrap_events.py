"""Camtrap DP's events. A medium belongs to an event of its deployment if its time lies within the event's.

The tables here are text under Camtrap DP's own headers, indexed by row number.
"""

import pandas as pd

from resight.data.cells import is_missing


def media_of_events(events: pd.DataFrame, media: pd.DataFrame) -> pd.DataFrame:
    """Each event-level observation once for each of its media, with that `mediaID`. Both ends of an event count."""
    timed = media.assign(instant=_instants(media["timestamp"])).dropna(subset="instant")
    deployments = dict(list(timed.sort_values("instant", kind="stable").groupby("deploymentID")))
    spans = zip(events["deploymentID"], _instants(events["eventStart"]), _instants(events["eventEnd"]), strict=True)
    places: list[int] = []
    media_ids: list[str] = []
    for place, (deployment, start, end) in enumerate(spans):
        if deployment not in deployments or pd.isna(start) or pd.isna(end):
            continue
        candidates = deployments[deployment]
        first = candidates["instant"].searchsorted(start, side="left")
        last = candidates["instant"].searchsorted(end, side="right")
        within = list(candidates["mediaID"].iloc[first:last])
        media_ids += within
        places += [place] * len(within)
    return events.iloc[places].assign(mediaID=media_ids).astype(object)


def observations_per_medium(observations: pd.DataFrame, media: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The animals, with a `mediaID` on every row; and notes on what was left out.

    An event stands for its media only if none of them has an animal of its own, since both levels count the same
    animals. It then gives a row per medium and species, whose `count` says whether that is one animal.
    """
    is_animal = observations["observationType"].str.casefold() == "animal"
    is_event = observations["observationLevel"].str.casefold() == "event"
    event_media = media_of_events(observations[is_event], media)
    event_of_medium = dict(zip(event_media["mediaID"], event_media["eventID"], strict=True))
    if "eventID" in media:  # some programs add it there
        event_of_medium.update(zip(media["mediaID"], media["eventID"], strict=True))

    own = observations[is_animal & ~is_event]
    given = zip(own["eventID"], own["mediaID"], strict=True)
    own = own.assign(eventID=[event_of_medium.get(medium, "") if is_missing(name) else name for name, medium in given])

    events = observations[is_animal & is_event]
    by_medium = events.index.isin(event_media.index[event_media["mediaID"].isin(set(own["mediaID"]))])
    by_name = events["eventID"].isin({name for name in own["eventID"] if not is_missing(name)})
    repeated = events[by_medium | by_name]
    needed = events.drop(index=repeated.index)

    blanks = observations[~is_event & (observations["observationType"].str.casefold() == "blank")]
    spread = event_media[event_media.index.isin(needed.index)]
    spread = spread[~spread["mediaID"].isin(set(blanks["mediaID"]))]
    without_media = needed.drop(index=spread.index)
    spread = _one_row_per_species(spread)

    unused_names = sum(not is_missing(name) for name in repeated["individualID"])
    spread_media = spread["mediaID"].nunique()
    counts = [
        ((~is_animal).sum(), "observation(s) are not of animals, and were left out."),
        (len(repeated), "observation(s) are for events whose photos have their own, and were left out."),
        (unused_names, "name(s) are for those events, and were not used."),
        (
            len(without_media),
            "observation(s) are for events with no photo in their time, or only blank ones, and were left out.",
        ),
        (spread_media, "photo(s) have an animal only through their event. They have no box, and some may not show it."),
    ]
    notes = [f"{count:,} {sentence}" for count, sentence in counts if count]
    return pd.concat([own, spread]).sort_index(kind="stable"), notes


def _one_row_per_species(rows: pd.DataFrame) -> pd.DataFrame:
    """Nothing in a medium tells its event's animals of one species apart, so they become one row, with their number."""
    key = ["mediaID", "scientificName"]
    is_named = ~rows["individualID"].map(is_missing).astype(bool)
    different = rows[~(is_named & rows.duplicated([*key, "individualID"]))]
    animals = different.groupby(key)["mediaID"].transform("size")
    counts = [str(number) if number > 1 else count for number, count in zip(animals, different["count"], strict=True)]
    ids = [f"{each.observationID}#{each.mediaID}" for each in different.itertuples()]
    return different.assign(count=counts, observationID=ids).drop_duplicates(key)


def _instants(times: pd.Series) -> pd.Series:
    """In UTC, since the tables of one package may differ in their zones. NaT where there is no time."""
    return pd.to_datetime(times, utc=True, format="ISO8601", errors="coerce").dt.as_unit("us")
