"""What a training run is asked to do, and its first steps: reading the data and splitting the animals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from resight.catalogue.tables import read_labelled
from resight.data.formats.folders import AS_NAMES
from resight.data.reading import Data, Dataset, Options
from resight.ops.config import Config
from resight.ops.store import Store
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.training.labels import population_of
from resight.training.split import Split, split_animals
from resight.training.table_warnings import log_table_warnings

UNFINISHED = (
    "The review is unfinished, and it asks the easiest matches first. So these scores are too good, and this model "
    "leaves new animals for you to confirm."
)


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
    if AS_NAMES in dataset.notes and not job.pair_files and dataset.table["identity"].isna().all():
        raise InputError(f"No photo has an identity to learn from. {AS_NAMES}")
    warnings = log_table_warnings(dataset.table, dataset.annotations, Cache.default())
    if dataset.unreviewed:
        warnings.append(UNFINISHED)
    pairs = [dataset.pairs(source, labelled=True) for source in job.pair_files]
    split = split_animals(population_of(dataset, pairs, job.config.data.encounter_gap))
    return TrainingData(dataset, pairs, split, warnings)
