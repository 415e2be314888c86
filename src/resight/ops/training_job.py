"""What a training run is asked to do, and its first steps: reading the data and splitting the animals."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from resight.catalogue.tables import read_labelled
from resight.data.formats.folders import AS_NAMES
from resight.data.reading import Data, Dataset, Options
from resight.ops.config import Config
from resight.ops.feedback import with_labelled_pairs
from resight.ops.store import Store
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.training.labels import population_of
from resight.training.split import (
    ANIMALS_FOR_A_NEGATIVE,
    FOLDS,
    Split,
    labels_suffice,
    recaptured_animals,
    split_animals,
)
from resight.training.table_warnings import log_table_warnings

if TYPE_CHECKING:
    from resight.training.provisional import Found

log = logging.getLogger("resight")

UNFINISHED = (
    "The review is unfinished, and it asks the easiest matches first. So these scores are too good, and this model "
    "leaves new animals for you to confirm."
)


class TooFewMatches(InputError):
    """The photos, which lack labels, show too few animals twice. `found` has what was learned all the same."""

    def __init__(self, found: "Found", advice: str) -> None:
        population = found.population
        super().__init__(
            f"Too little to train on: among {len(population.ids):,} annotations, {recaptured_animals(population)} "
            f"animal(s) are named or clearly match in two encounters. Training needs {FOLDS} such animals, and "
            f"{ANIMALS_FOR_A_NEGATIVE * FOLDS} in all. Add photos, name some in the 'identity' column, or sort them "
            f"with `resight identify`, which needs no model. {advice}".strip()
        )
        self.found = found


@dataclass(frozen=True)
class TrainingJob:
    """What to train, on what, and where to register it."""

    store: Store
    name: str
    configs: Mapping[str, Config]  # by label. They agree in their `data` settings
    data: Data
    pair_files: Sequence[Path | pd.DataFrame] = ()
    reading: Options = field(default_factory=Options)
    is_demo: bool = False  # the data is the synthetic herd
    is_sweep: bool = False
    promote: bool = True

    @property
    def config(self) -> Config:
        """The only config or, in a sweep, the first."""
        return next(iter(self.configs.values()))


@dataclass(frozen=True)
class TrainingData:
    """A job's data, found sound and split into folds."""

    dataset: Dataset
    pairs: list[pd.DataFrame]  # the content of each of the job's `pair_files`
    split: Split
    warnings: list[str]  # about the data, which the report repeats


def read_and_split(job: TrainingJob) -> TrainingData:
    """Return the job's data. Raises `InputError` if it has faults, or too few animals to learn from."""
    dataset = read_labelled(job.data, **job.reading).report_or_raise()
    warnings = log_table_warnings(dataset.table, dataset.annotations, Cache.default())
    if dataset.unreviewed:
        warnings.append(UNFINISHED)
    dataset, pairs = with_labelled_pairs(dataset, job.pair_files)
    return TrainingData(dataset, pairs, split_dataset(dataset, pairs, job.config, Cache.default()), warnings)


def split_dataset(dataset: Dataset, pairs: Sequence[pd.DataFrame], config: Config, cache: Cache) -> Split:
    """Split the data's animals. Where its labels are too few, the photos' own matches first add provisional ones.

    Raises `InputError` if that leaves too few animals, which is `TooFewMatches` if the photos were tried.
    """
    encounter_gap = config.data.encounter_gap
    labelled = population_of(dataset, pairs, encounter_gap)
    if not labelled.left_out:
        return split_animals(labelled)
    if labels_suffice(labelled):
        with suppress(InputError):  # too few of them are recaptured
            return split_animals(labelled)

    from resight.training.provisional import find_animals  # slow to import, and a fault in the data should show first

    log.info("%s annotations have no identity, so their animals are found from the photos", f"{labelled.left_out:,}")
    found = find_animals(dataset, pairs, encounter_gap, config.features.extractor(), cache)
    try:
        return split_animals(found.population)
    except InputError:
        raise TooFewMatches(found, AS_NAMES if AS_NAMES in dataset.notes else "") from None
