"""Provisional animals: which photos are taken for one animal so far, and which may never be.

They start from all that a table knows: names, labelled pairs, encounters and the bursts of camera traps. `provisional`
then joins those whose photos match. What is known is never overruled.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from resight.data.codes import codes_of
from resight.data.encounters import clock_seconds, find_encounters, runs_in_time
from resight.runtime.arrays import Indices, Mask, agree
from resight.training.labels import Population

#: Frames of one station that follow each other within so many seconds are taken for one animal, as a catalogue's are.
BURST_SECONDS = 180


class ProvisionalAnimals:
    """The animals of a population, which grow as they are joined. `animal` has a code for each annotation."""

    def __init__(self, population: Population) -> None:
        self.animal = population.animal.copy()
        self._population = population
        negatives = population.explicit.loc[population.explicit["label"] == "negative", ["i", "j"]]
        self._apart = np.concatenate([negatives.to_numpy(int), _boxes_of_one_photo(population)])

    def may_join(self, i: int) -> Mask:
        """Which annotations are of another animal that may yet be the same as that of annotation i."""
        population = self._population
        own = self.animal == self.animal[i]
        ruled_out = own.copy()
        ruled_out[self._apart[own[self._apart].any(axis=1)]] = True
        ruled_out |= ~agree(population.species[own].max(), population.species)
        if population.named[own].any():
            ruled_out |= population.named
        return ~np.isin(self.animal, self.animal[ruled_out])

    def candidates(self, i: int) -> Mask:
        """Those of `may_join` that show a side which can be compared with that of annotation i."""
        population = self._population
        comparable = population.comparable[population.viewpoint[i], population.viewpoint]
        return np.asarray(self.may_join(i) & (comparable | population.inferred | population.inferred[i]))

    def join(self, pairs: Iterable[Iterable[int]]) -> int:
        """Join the two animals of each pair in turn, unless they are known to differ. Returns how many were joined."""
        joined = 0
        for i, j in pairs:
            if self.may_join(i)[j]:
                self.animal[self.animal == self.animal[j]] = self.animal[i]
                joined += 1
        return joined


def sighting_codes(rows: pd.DataFrame, population: Population) -> Indices:
    """A code for each annotation's encounter or else its burst, or -1. `rows` are the population's, in its order.

    A frame with several animals is in no burst, and neither is one with a date but no time of day.
    """
    annotations = population.annotations
    cells = rows.reindex(columns=["encounter", "station"])
    seconds = clock_seconds(annotation.time for annotation in annotations)
    encounter = find_encounters(codes_of(cells["encounter"]), seconds)

    station = codes_of(cells["station"])
    station[_boxes_of_one_photo(population)] = -1
    station[[not annotation.has_time_of_day for annotation in annotations]] = -1
    burst = runs_in_time(station, seconds, BURST_SECONDS)
    return np.select([encounter >= 0, burst >= 0], [encounter, len(annotations) + burst], -1)


def pairs_within(codes: Indices) -> Indices:
    """Pairs (n, 2) that join all the annotations of each code but -1: each one with the first of its code."""
    places = np.arange(len(codes))
    first = pd.Series(places).groupby(codes).transform("first").to_numpy()
    return np.column_stack([first, places])[(codes >= 0) & (first != places)]


def _boxes_of_one_photo(population: Population) -> Indices:
    """The pairs (n, 2) of different boxes in one photo, which are two animals."""
    boxes = codes_of(str([round(side) for side in annotation.box]) for annotation in population.annotations)
    table = pd.DataFrame({"place": np.arange(len(boxes)), "photo": population.photo, "box": boxes})
    pairs = table.merge(table, on="photo").query("box_x < box_y")
    return pairs[["place_x", "place_y"]].to_numpy(int)
