"""Who is who in a training table, and the label that this gives each pair. It is the first step of training.

As in Crall's thesis, a pair is incomparable if its viewpoints are too far apart. Otherwise it is positive for one
animal and negative for two. A label that a pair file gives explicitly outranks that rule. An inferred side
is too unsure to make a label, so a pair that only inferred sides put too far apart has none.

Where names are lacking, `provisional` finds the animals from the photos, and pairs are labelled as if those were right.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.data.cells import as_text, is_missing, parse_name
from resight.data.encounters import ENCOUNTER_GAP as ENCOUNTER_GAP
from resight.data.encounters import find_encounters
from resight.data.reading import Dataset
from resight.data.table import annotations_of, image_ids
from resight.data.times import posix_seconds
from resight.data.viewpoints import viewpoint_distance
from resight.runtime.arrays import Indices, Mask
from resight.runtime.union_find import connected_components
from resight.vision.other_frames import with_other_frames
from resight.vision.sides import has_inferred_side

#: Viewpoints that are up to so many eighths of a circle apart show enough of the same markings to be compared.
MAX_VIEWPOINT_DISTANCE = 1


@dataclass(frozen=True)
class Population:
    """The annotations that can form labelled pairs. They are ordered by their pixels, so a table's order is irrelevant.

    The arrays have one entry per annotation. Those of type `Indices` hold codes, with -1 for unknown. Throughout
    training, `i` and `j` are the positions here of a pair's two annotations.
    """

    ids: NDArray[Any]  # image ids
    annotations: list[Annotation]
    identities: NDArray[Any]  # as typed, or empty
    species_names: NDArray[Any]  # as typed, or empty
    animal: Indices  # one code per identity. An explicit positive joins two
    named: Mask  # whether the animal has an identity, and so is known to differ from other named animals
    species: Indices
    photo: Indices  # copies of a photo share a code
    encounter: Indices
    group: Indices
    viewpoint: Indices
    comparable: Mask  # (viewpoints, viewpoints): whether two `viewpoint` codes can be compared
    inferred: Mask  # whether the viewpoint was inferred from the photo, and not given
    explicit: pd.DataFrame  # the pairs that were labelled one by one: `i` < `j`, `label`, `photobomb`
    left_out: int  # how many of the table's annotations have no identity and no labelled pair
    provisional: bool = False  # whether some animals come from the photos' own matches, and so may be wrong

    @property
    def animal_count(self) -> int:
        """How many animals there are."""
        return len(set(self.animal))

    @property
    def sighting(self) -> Indices:
        """A code for each annotation's encounter or, where that is unknown, for its photo."""
        return np.where(self.encounter < 0, -1 - self.photo, self.encounter)

    def positions(self, ids: "pd.Series[str]") -> Indices:
        """Where the annotations with those image ids are."""
        return pd.Index(self.ids).get_indexer(pd.Index(ids))

    def labels(self, i: Indices, j: Indices) -> NDArray[Any]:
        """The match state that names and viewpoints give each pair, or an empty string where they leave it open."""
        same = self.animal[i] == self.animal[j]
        known = same | (self.named[i] & self.named[j]) | self.provisional
        comparable = self.comparable[self.viewpoint[i], self.viewpoint[j]]
        guessed_apart = ~comparable & (self.inferred[i] | self.inferred[j])
        return np.select([~known | guessed_apart, ~comparable, same], ["", "incomparable", "positive"], "negative")

    def near_copies(self, i: Indices, j: Indices) -> Mask:
        """Whether each pair is of one animal in one photo, encounter or group, so that its match proves little."""
        together = np.zeros(len(i), bool)
        for codes in (self.photo, self.encounter, self.group):
            together |= (codes[i] == codes[j]) & (codes[i] >= 0)
        return np.asarray(together & (self.animal[i] == self.animal[j]))

    def pairs(self, i: Indices, j: Indices) -> pd.DataFrame:
        """Those of the pairs that have a label and are no near copies, once each, as `i` < `j` and `label`."""
        pairs = pd.DataFrame({"i": np.minimum(i, j), "j": np.maximum(i, j), "label": self.labels(i, j)})
        return pairs[(pairs["label"] != "") & ~self.near_copies(i, j)].drop_duplicates(["i", "j"])


def read_population(dataset: Dataset, pairs: Sequence[Path | pd.DataFrame], encounter_gap: float) -> Population:
    """The population of a data set, with the explicit labels of the pair files and of the data's own reviews.

    A later file outranks an earlier one, and every file outranks the reviews.
    """
    return population_of(dataset, [dataset.pairs(source, labelled=True) for source in pairs], encounter_gap)


def population_of(
    dataset: Dataset, pairs: Sequence[pd.DataFrame], encounter_gap: float, provisional: Mapping[str, int] | None = None
) -> Population:
    """The same as `read_population`, from pair files that have been read already. `provisional` is as for `gather`."""
    explicit = list(reversed(pairs))
    if dataset.reviews is not None:
        explicit.append(dataset.reviews)
    labels = pd.concat(explicit) if explicit else None
    annotations = _annotations_with_frames(dataset)
    return gather(dataset.table, labels, encounter_gap, dataset.anonymous, annotations, provisional)


def _annotations_with_frames(dataset: Dataset) -> dict[str, Annotation]:
    """The data set's annotations by image id, each with other frames of its station, as a catalogue gives them."""
    set_aside = {} if dataset.set_aside.empty else replace(dataset, table=dataset.set_aside).annotations
    annotations = with_other_frames(list(dataset.annotations.values()), set_aside.values())
    return dict(zip(dataset.annotations, annotations, strict=True))


def gather(
    table: pd.DataFrame,
    explicit: pd.DataFrame | None,
    encounter_gap: float,
    anonymous: Collection[str] = (),
    parsed: Mapping[str, Annotation] | None = None,
    provisional: Mapping[str, int] | None = None,
) -> Population:
    """The population of an annotation table.

    Args:
        table: the annotation table.
        explicit: labelled pairs, with `a`, `b`, `label` and `photobomb`. A pair's first label counts.
        encounter_gap: one animal's photos within so many hours are one encounter, where the table names none.
        anonymous: identities that join their own photos, but may be any other animal too.
        parsed: the table's annotations, if they have been parsed already.
        provisional: a code for the provisional animal of some image ids. Those rows are used even without a label.
    """
    if explicit is None:
        explicit = pd.DataFrame(columns=["a", "b", "label", "photobomb"])
    all_annotations = annotations_of(table) if parsed is None else list(parsed.values())
    rows = _usable_rows(table, all_annotations, explicit, also=provisional or ())
    annotations = list(rows["annotation"])
    explicit = _by_position(explicit, rows["id"])

    identity = _trusted_identities(rows["identity"], explicit)
    animal = _join_animals([identity, _codes(rows["id"].map(provisional or {}))], explicit)
    has_name = (identity >= 0) & ~rows["identity"].isin(anonymous).to_numpy()
    photo = _codes(pd.Series([annotation.photo.picture for annotation in annotations]))
    seconds = np.array([posix_seconds(annotation.time) for annotation in annotations])
    encounter = find_encounters(_codes(rows["encounter"]), seconds, animal=animal, gap_hours=encounter_gap)
    viewpoint, comparable = _viewpoints(annotations)

    i, j = explicit["i"].to_numpy(int), explicit["j"].to_numpy(int)
    is_copy_of_itself = (photo[i] == photo[j]) & (animal[i] == animal[j])
    return Population(
        ids=rows["id"].to_numpy(object),
        annotations=annotations,
        identities=rows["identity"].to_numpy(object),
        species_names=rows["species"].to_numpy(object),
        animal=animal,
        named=np.isin(animal, animal[has_name]),
        species=_codes(rows["species"].map(str.casefold)),
        photo=photo,
        encounter=_joined_by_copies(encounter, animal, photo),
        group=_joined_by_copies(_codes(rows["group"]), animal, photo),
        viewpoint=viewpoint,
        comparable=comparable,
        inferred=np.array([has_inferred_side(annotation) for annotation in annotations], bool),
        explicit=explicit[~is_copy_of_itself],
        left_out=len(table) - len(rows),
        provisional=provisional is not None,
    )


def _usable_rows(
    table: pd.DataFrame, annotations: Sequence[Annotation], explicit: pd.DataFrame, also: Collection[str]
) -> pd.DataFrame:
    """The rows that have an identity or a labelled pair, and `also` those with these ids, in their pixels' order."""
    rows = table.reindex(columns=["identity", "species", "encounter", "group"]).map(_name)
    rows = rows.assign(id=image_ids(table), annotation=annotations)
    rows["key"] = [annotation.key for annotation in annotations]
    labelled = explicit[explicit["label"].notna()]
    usable = (rows["identity"] != "") | rows["id"].isin([*labelled["a"], *labelled["b"], *also])
    return rows[usable].sort_values(["key", "id"], ignore_index=True)


def _by_position(explicit: pd.DataFrame, ids: "pd.Series[str]") -> pd.DataFrame:
    """The explicit pairs among these ids, once each, as `i` < `j`, `label` and `photobomb`."""
    explicit = explicit[explicit["a"].isin(ids) & explicit["b"].isin(ids)]
    i, j = np.sort([pd.Index(ids).get_indexer(explicit[side]) for side in "ab"], axis=0)
    merged = explicit.assign(i=i, j=j).groupby(["i", "j"], as_index=False)[["label", "photobomb"]].first()
    return merged[merged["label"].notna() | merged["photobomb"].notna()]


def _trusted_identities(names: "pd.Series[str]", explicit: pd.DataFrame) -> Indices:
    """A code for each row's identity.

    If two photos of one name are labelled as different animals, one of them is misnamed. Both lose the name.
    """
    identity = _codes(names)
    negatives = explicit.loc[explicit["label"] == "negative", ["i", "j"]].to_numpy(int)
    contradicted = negatives[identity[negatives[:, 0]] == identity[negatives[:, 1]]]
    identity[contradicted] = -1
    return identity


def _join_animals(groupings: Sequence[Indices], explicit: pd.DataFrame) -> Indices:
    """A code for each row's animal: rows are joined by a code in any of the `groupings`, or by an explicit positive."""
    rows = pd.Series(np.arange(len(groupings[0])))
    edges = explicit.loc[explicit["label"] == "positive", ["i", "j"]].to_numpy().tolist()
    for codes in groupings:
        edges += enumerate(np.where(codes < 0, rows, rows.groupby(codes).transform("first")))
    return connected_components(len(rows), edges)


def _viewpoints(annotations: Sequence[Annotation]) -> tuple[Indices, Mask]:
    """A code for each annotation's viewpoint, and which two codes can be compared. An unknown one always can."""
    viewpoint, names = pd.factorize(pd.Series([annotation.viewpoint for annotation in annotations], dtype=object))
    viewpoints = [*names, None]  # so that the code -1 finds None
    distances = np.array([[viewpoint_distance(a, b) for b in viewpoints] for a in viewpoints])
    return viewpoint, ~(distances > MAX_VIEWPOINT_DISTANCE)


def _joined_by_copies(codes: Indices, animal: Indices, photo: Indices) -> Indices:
    """The codes of encounters or groups, with two of one animal made one wherever they hold copies of a photo."""
    rows = pd.Series(np.arange(len(animal)))
    known_or_own = np.where(codes < 0, -1 - rows, codes)
    first_of_code = rows.groupby([animal, known_or_own]).transform("first")
    first_of_photo = rows.groupby([animal, photo]).transform("first")
    joined = connected_components(len(rows), [*enumerate(first_of_code), *enumerate(first_of_photo)])
    return pd.Series(codes).groupby(joined).transform("max").to_numpy()


def _name(value: object) -> str:
    text = as_text(value)
    return "" if is_missing(text) else parse_name(text)


def _codes(names: "pd.Series[Any]") -> Indices:
    """A code for each name, or -1 for an empty one."""
    return pd.factorize(names.where(names != ""))[0]
