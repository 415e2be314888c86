"""One MLflow run: its parameters, metrics, files and models."""

import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Param, RunTag

from resight.ops.exporting import VERDICT, save_pyfunc
from resight.ops.registry import MATCH_STATE, PHOTOBOMB
from resight.ops.store import Store
from resight.runtime.errors import stopping
from resight.verifier import Verifier


@dataclass(frozen=True)
class Run:
    store: Store
    id: str
    experiment: str
    tags: Mapping[str, str]
    folder: Path  # what is written here becomes the run's artifacts, however it ends

    def log(
        self, *, params: Mapping[str, Any] = {}, metrics: Mapping[str, float] = {}, tags: Mapping[str, Any] = {}
    ) -> None:
        now = int(time.time() * 1000)
        self.store.client.log_batch(
            self.id,
            [Metric(name, value, now, 0) for name, value in metrics.items()],
            [Param(name, str(value)) for name, value in params.items()],
            [RunTag(name, str(value)) for name, value in tags.items()],
        )

    def child(self, name: str) -> AbstractContextManager["Run"]:
        return start_run(self.store, self.experiment, name, {**self.tags, "mlflow.parentRunId": self.id})

    def log_models(self, verifier: Verifier) -> dict[str, LoggedModel]:
        """Both models. Each holds the whole verifier and differs in its outputs."""
        client, logged = self.store.client, {}
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            for kind, outputs in {MATCH_STATE: VERDICT, PHOTOBOMB: ["p_photobomb"]}.items():
                save_pyfunc(verifier, folder / kind, outputs)
                model = client.create_logged_model(self.experiment, kind, self.id, model_type="pyfunc")
                client.log_model_artifacts(model.model_id, str(folder / kind))
                client.log_outputs(self.id, [LoggedModelOutput(model.model_id, 0)])
                logged[kind] = client.finalize_logged_model(model.model_id, "READY")
        return logged


@contextmanager
def start_run(store: Store, experiment: str, name: str, tags: Mapping[str, str]) -> Iterator[Run]:
    """A run that is marked finished only once its artifacts are stored."""
    client = store.client
    run_id, status = client.create_run(experiment, tags=dict(tags), run_name=name[:200]).info.run_id, "FAILED"
    with TemporaryDirectory() as folder:
        try:
            try:
                yield Run(store, run_id, experiment, tags, Path(folder))
            finally:
                client.log_artifacts(run_id, folder)
            if stopping.is_set():
                raise KeyboardInterrupt
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            client.set_terminated(run_id, status)
