"""What a model keeps of its training, and recognising its training animals in another table.

The record's arrays:
- `seen`: hashes of the training photos' files and pixels, and of the animals' names.
- `keys`, `names`, `perceptual_hashes`: per training annotation, its key, its name's hash and its box's hash.
- `pairs`, `p_positive`, `decision`: the evaluation pairs, as two keys each, and their out-of-fold verdicts.

Older records lack the arrays per annotation, and have no hashes of pixels in `seen`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.evaluation.perceptual_hash import find_copies, perceptual_hashes
from resight.runtime.arrays import Arrays, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.training.cross_validation import CrossValidation
from resight.training.labels import Population
from resight.training.split import Split
from resight.verifier import Verifier


@dataclass(frozen=True)
class Recognition:
    """What one model knows of a population."""

    seen: Mask  # per annotation: the model trained on its animal
    index_of_key: Mapping[bytes, int]  # where the record's annotations are in the population
    namesakes: list[str]  # animals with a training animal's name, but no training photo
    names_trusted: bool  # whether those count as seen


def training_record(split: Split, cv: CrossValidation, cache: Cache) -> Arrays:
    """The arrays that a model trained on this split keeps."""
    population = split.population
    keys = {name: annotation.key for name, annotation in zip(population.ids, population.annotations, strict=True)}
    seen = {_short_hash(name) for name in population.identities if name}
    for annotation in population.annotations:
        seen |= _photo_hashes(annotation)
    rows = cv.table[cv.table["evaluation"]]
    return {
        "seen": np.array(sorted(seen)),
        "keys": np.array([annotation.key for annotation in population.annotations], "S"),
        "names": np.array([_short_hash(name) for name in population.identities]),
        "perceptual_hashes": perceptual_hashes(population.annotations, cache),
        "pairs": np.array([sorted((keys[a], keys[b])) for a, b in zip(rows["a"], rows["b"], strict=True)], "S"),
        "p_positive": cv.verdicts["p_positive"][rows.index].to_numpy(),
        "decision": cv.verdicts["decision"][rows.index].to_numpy("S"),
    }


def trained_on(verifier: Verifier, annotations: Sequence[Annotation]) -> int:
    """How many of the annotations are in photos that the model was trained on, or in copies of them."""
    record = verifier.model.record
    originals = _originals(annotations, record, verifier.cache)
    return int((_in_training_photo(annotations, record) | (originals >= 0)).sum())


def recognise(population: Population, record: Arrays, cache: Cache) -> Recognition:
    """Which animals a model trained on.

    An animal is known by its pixels. A name alone proves little, since every study has an animal called `1`. It counts
    where the table names animals as the training table did: most of its training photos have kept their names.
    """
    originals = _originals(population.annotations, record, cache)
    known_photo = _in_training_photo(population.annotations, record) | (originals >= 0)
    names = np.array([_short_hash(name) for name in population.identities], "S")
    known_name = np.isin(names, record["seen"])
    kept_name = known_name.copy()
    if "names" in record:
        kept_name &= (originals < 0) | (record["names"][originals] == names)

    # An older record cannot recognise an edited file, so its names are trusted unless the table contradicts them.
    names_trusted = "perceptual_hashes" not in record
    named_training_photo = known_photo & (population.identities != "")
    if named_training_photo.any():
        names_trusted = bool(kept_name[named_training_photo].mean() > 0.5)

    seen = np.isin(population.animal, population.animal[known_photo])
    namesake = known_name & ~seen
    if names_trusted:
        seen |= np.isin(population.animal, population.animal[namesake])
    return Recognition(
        seen=seen,
        index_of_key=_index_of_key(population.annotations, record, cache),
        namesakes=sorted(set(population.identities[namesake])),
        names_trusted=names_trusted,
    )


def recorded_verdicts(record: Arrays, index_of_key: Mapping[bytes, int]) -> pd.DataFrame:
    """The out-of-fold `p_positive` and `decision` of those pairs whose annotations have an index, as `i` < `j`."""
    indices = [[index_of_key.get(key, -1) for key in pair] for pair in record["pairs"].tolist()]
    i, j = np.sort(indices, axis=1).T
    verdicts = pd.DataFrame(
        {"i": i, "j": j, "p_positive": record["p_positive"], "decision": record["decision"].astype(str)}
    )
    return verdicts[(i >= 0) & (i < j)].drop_duplicates(["i", "j"])


def _in_training_photo(annotations: Sequence[Annotation], record: Arrays) -> Mask:
    """Per annotation: its photo has the very file or pixels of a training photo, whatever the box."""
    seen = set(record["seen"].tolist())
    return np.array([not seen.isdisjoint(_photo_hashes(annotation)) for annotation in annotations], bool)


def _originals(annotations: Sequence[Annotation], record: Arrays, cache: Cache) -> Indices:
    """Per annotation: the index of the training annotation that it is a copy of, or -1."""
    if "perceptual_hashes" not in record:
        return np.full(len(annotations), -1)
    return find_copies(perceptual_hashes(annotations, cache), among=record["perceptual_hashes"])


def _index_of_key(annotations: Sequence[Annotation], record: Arrays, cache: Cache) -> dict[bytes, int]:
    """For a training annotation's key, the index of that annotation, or else of its nearest copy, or else -1."""
    index_of_key = {}
    if "perceptual_hashes" in record:
        copies = find_copies(record["perceptual_hashes"], among=perceptual_hashes(annotations, cache))
        index_of_key = dict(zip(record["keys"].tolist(), copies.tolist(), strict=True))
    return index_of_key | {annotation.key.encode(): k for k, annotation in enumerate(annotations)}


def _photo_hashes(annotation: Annotation) -> set[bytes]:
    photo = annotation.photo
    return {_short_hash(text) for text in (photo.sha256, photo.picture) if text}


def _short_hash(text: str) -> bytes:
    return digest(text)[:16].encode()
