"""Who is who in a training table, and the thesis's rule for labelling a pair."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.data.cells import as_text, is_missing, parse_name
from resight.data.reading import Dataset
from resight.data.table import annotations_of, image_ids
from resight.data.times import posix_seconds
from resight.data.viewpoints import viewpoint_distance
from resight.runtime.arrays import Indices, Mask
from resight.runtime.union_find import connected_components

ENCOUNTER_GAP = 1.0  # hours; training takes it from `data.encounter_gap`


@dataclass(frozen=True)
class Population:
    """The annotations that can form labelled pairs, in the order of their content.

    The arrays hold a code per annotation, and -1 where it is unknown.
    """

    ids: NDArray[Any]
    annotations: list[Annotation]
    identities: NDArray[Any]  # as typed; empty where there is none
    species_names: NDArray[Any]
    animal: Indices  # one per identity, joined by explicit positives
    named: Mask  # the animal has an identity, so it differs from other named animals
    species: Indices
    photo: Indices
    encounter: Indices
    group: Indices
    view: Indices
    comparable: Mask  # by two `view` codes
    explicit: pd.DataFrame  # i < j, label, photobomb
    left_out: int  # annotations with no identity and no labelled pair

    def labels(self, i: Indices, j: Indices) -> NDArray[Any]:
        """The match state that names and viewpoints give each pair. It is empty where a name is missing."""
        same = self.animal[i] == self.animal[j]
        known = same | (self.named[i] & self.named[j])
        return np.select(
            [~known, ~self.comparable[self.view[i], self.view[j]], same], ["", "incomparable", "positive"], "negative"
        )

    def near_copies(self, i: Indices, j: Indices) -> Mask:
        """Pairs of one animal from one photo, encounter or group: their match proves little."""
        together = [(codes[i] == codes[j]) & (codes[i] >= 0) for codes in (self.photo, self.encounter, self.group)]
        return np.asarray((self.animal[i] == self.animal[j]) & np.any(together, axis=0))

    def pairs(self, i: Indices, j: Indices) -> pd.DataFrame:
        """Those of the pairs that may be sampled, once each, as `i` < `j` and `label`."""
        pairs = pd.DataFrame({"i": np.minimum(i, j), "j": np.maximum(i, j), "label": self.labels(i, j)})
        return pairs[(pairs["label"] != "") & ~self.near_copies(i, j)].drop_duplicates(["i", "j"])


def read_population(dataset: Dataset, pairs: Sequence[Path], encounter_gap: float) -> Population:
    """With the labels of the pair files, of which a later one outranks an earlier, and all the data's own reviews."""
    explicit = [dataset.pairs(path, labelled=True) for path in reversed(pairs)]
    explicit += [] if dataset.reviews is None else [dataset.reviews]
    return gather(dataset.table, pd.concat(explicit) if explicit else None, encounter_gap, dataset.anonymous)


def gather(
    table: pd.DataFrame, explicit: pd.DataFrame | None, encounter_gap: float, anonymous: Collection[str] = ()
) -> Population:
    """`encounter_gap` is in hours, for rows with no encounter. `anonymous` is as in a `Dataset`."""
    given = pd.DataFrame(columns=["a", "b", "label", "photobomb"]) if explicit is None else explicit
    rows = table.reindex(columns=["identity", "species", "encounter", "group"]).map(_name)
    rows = rows.assign(id=image_ids(table), annotation=annotations_of(table))
    rows["key"] = [annotation.key for annotation in rows["annotation"]]
    labelled = given[given["label"].notna()]
    rows = rows[(rows["identity"] != "") | rows["id"].isin([*labelled["a"], *labelled["b"]])]
    rows = rows.sort_values(["key", "id"], ignore_index=True)

    given = given[given["a"].isin(rows["id"]) & given["b"].isin(rows["id"])]
    i, j = np.sort([pd.Index(rows["id"]).get_indexer(given[side]) for side in "ab"], axis=0)
    given = given.assign(i=i, j=j).groupby(["i", "j"], as_index=False)[["label", "photobomb"]].first()
    given = given[given["label"].notna() | given["photobomb"].notna()]

    # Two photos of one name that are said to differ put that name in doubt, and it is not known for which.
    identity, differ = _codes(rows["identity"]), given.loc[given["label"] == "negative", ["i", "j"]].to_numpy(int)
    identity[differ[identity[differ[:, 0]] == identity[differ[:, 1]]]] = -1
    first_of_name = np.where(identity < 0, rows.index, rows.index.to_series().groupby(identity).transform("first"))
    links = given.loc[given["label"] == "positive", ["i", "j"]].to_numpy()
    animal = connected_components(len(rows), [*enumerate(first_of_name), *links])
    annotations = list(rows["annotation"])
    view, names = pd.factorize(pd.Series([annotation.viewpoint for annotation in annotations], dtype=object))
    views = [*names, None]
    seconds = np.array([posix_seconds(annotation.time) for annotation in annotations])
    encounter = _codes(rows["encounter"])
    bursts = _bursts(animal, seconds, encounter_gap * 3600)
    # A dated row with no encounter takes one that its burst names, or else the burst itself.
    inherited = pd.Series(encounter).groupby(bursts).transform("max").to_numpy()
    inherited = np.where(inherited < 0, bursts + len(rows), inherited)
    encounter = np.where((encounter < 0) & (bursts >= 0), inherited, encounter)
    photo = _codes(pd.Series([annotation.photo.picture for annotation in annotations]))
    copies = photo[given["i"].to_numpy(int)] == photo[given["j"].to_numpy(int)]
    return Population(
        ids=rows["id"].to_numpy(object),
        annotations=annotations,
        identities=rows["identity"].to_numpy(object),
        species_names=rows["species"].to_numpy(object),
        animal=animal,
        named=np.isin(animal, animal[(identity >= 0) & ~rows["identity"].isin(anonymous).to_numpy()]),
        species=_codes(rows["species"].map(str.casefold)),
        photo=photo,
        encounter=_shared_by_copies(encounter, animal, photo),
        group=_shared_by_copies(_codes(rows["group"]), animal, photo),
        view=view,
        comparable=~(np.array([[viewpoint_distance(a, b) for b in views] for a in views]) > 1),
        explicit=given[~(copies & (animal[given["i"].to_numpy(int)] == animal[given["j"].to_numpy(int)]))],
        left_out=len(table) - len(rows),
    )


def _shared_by_copies(sighting: Indices, animal: Indices, photo: Indices) -> Indices:
    """The codes, with those of an animal made one wherever they hold the same photo."""
    rows, own = pd.Series(np.arange(len(animal))), np.where(sighting < 0, -1 - np.arange(len(animal)), sighting)
    links = [link for codes in (own, photo) for link in rows.groupby([animal, codes]).transform("first").items()]
    return pd.Series(sighting).groupby(connected_components(len(rows), links)).transform("max").to_numpy()


def _bursts(animal: Indices, seconds: NDArray[np.float64], gap: float) -> Indices:
    """A code for each run of one animal's photos with no pause longer than `gap`; -1 if undated."""
    order = np.lexsort([seconds, animal])
    starts = (np.diff(animal[order], prepend=-1) != 0) | (np.diff(seconds[order], prepend=0) > gap)
    return np.where(np.isnan(seconds), -1, np.cumsum(starts)[np.argsort(order)])


def _name(value: object) -> str:
    text = as_text(value)
    return "" if is_missing(text) else parse_name(text)


def _codes(names: "pd.Series[Any]") -> Indices:
    return pd.factorize(names.where(names != ""))[0]
