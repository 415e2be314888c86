"""Starting a training run: from the arguments of `train` to a job, whose data is checked before the run begins.

MLflow and the plotting libraries take seconds to import. This module does without them, so that a mistake in the
settings or the data is named at once.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from resight.catalogue.adopting import adopt_model
from resight.catalogue.store import CatalogueStore, is_catalogue
from resight.data.herd.survey import Herd, write_herd
from resight.data.reading import Data, File, Options, as_source, path_of
from resight.ops.loading import load_registered
from resight.ops.own_features import read_feature_files
from resight.ops.references import DEMO
from resight.ops.requested import requested_configs
from resight.ops.store import Store
from resight.ops.training_job import TrainingJob, read_and_split
from resight.ops.training_result import TrainingResult
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.runtime.workers import computing

log = logging.getLogger("resight")


def train(
    data: Data | None = None,
    *,
    pairs: Data | Sequence[Data] | None = None,
    name: str | None = None,
    overrides: Sequence[str] = (),
    config: File | None = None,
    like: File | None = None,
    multirun: bool = False,
    promote: bool = True,
    **reading: Unpack[Options],
) -> TrainingResult:
    """Train and register both models on an annotation table or, without one, on the synthetic herd in `./demo`.

    `data` may be a catalogue, whose model the new one then becomes, unless `promote` is false. It and `pairs` may
    be data frames, which are read as CSV files in the working folder would be. That folder then names the model.

    Settings come from the model `like`, then the YAML file `config`, then Hydra `overrides` such as
    `"model.n_estimators=64"`. With `multirun`, an override may list several values to sweep. The other
    arguments are those of `read_annotations`.
    """
    configs = requested_configs(overrides, config=config, like=like, multirun=multirun)
    for files in {tuple(each.features.files) for each in configs.values()}:
        read_feature_files(files)  # a mistake in one shows before any photo is read
    store = Store.locate()
    job = TrainingJob(
        store=store,
        name=_model_name(name, data, store),
        configs=configs,
        data=DEMO if data is None else as_source(data),
        pair_files=_pair_sources(pairs),
        reading=reading,
        is_demo=data is None,
        is_sweep=multirun or len(configs) > 1,
        promote=promote,
    )
    store.require_access(job.name)
    with computing(job.config.compute.workers, job.config.compute.scheduler):
        result = _launch(job)
    if promote and is_catalogue(path_of(job.data)):
        adopt_model(CatalogueStore(path_of(job.data)), load_registered(f"{result.name}:{result.version}", store))
    return result


def _launch(job: TrainingJob) -> TrainingResult:
    if job.is_demo:
        job = _with_herd_drawn(job)
    data = read_and_split(job)
    from resight.ops.training import run_training

    return run_training(job, data)


def _pair_sources(pairs: Data | Sequence[Data] | None) -> list[Path | pd.DataFrame]:
    if pairs is None:
        return []
    if isinstance(pairs, str | pd.DataFrame) or not isinstance(pairs, Iterable):
        return [as_source(pairs)]
    return [as_source(source) for source in pairs]


def _model_name(name: str | None, data: Data | None, store: Store) -> str:
    """The given name, or else that of the data's folder."""
    if name is None:
        if store.database is None:
            raise InputError(
                "Give the model a --name: on a shared server, a folder's name may be someone else's model."
            )
        if data is None:
            return DEMO
        path = path_of(data).absolute()
        folder = path if path.is_dir() else path.parent
        name = re.sub(r"[^\w.-]+", "-", folder.resolve().name)
    if not re.fullmatch(r"[\w.-]{1,100}", name):
        raise InputError(f"{name!r} cannot name a model. Give --name up to 100 letters, digits, dots, - and _.")
    return name


def _with_herd_drawn(job: TrainingJob) -> TrainingJob:
    """Draw the synthetic herd in the folder `job.data`, and return the job on the herd's table and labelled pairs."""
    log.info("Drawing the synthetic herd in %s/", job.data)
    herd = Herd(**job.config.data.herd.model_dump())
    table, pair_file = write_herd(herd, path_of(job.data), Cache.default())
    return replace(job, data=table, pair_files=[pair_file, *job.pair_files])
