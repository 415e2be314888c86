"""One MLflow run: its parameters, metrics, files and models."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Param, RunTag

from resight.ops.exporting import VERDICT, save_pyfunc
from resight.ops.model_entries import MATCH_STATE, PHOTOBOMB, own_metrics
from resight.ops.store import Store
from resight.runtime.errors import stopping
from resight.verifier import Verifier


@dataclass(frozen=True)
class Run:
    store: Store
    id: str
    experiment: str
    tags: Mapping[str, str]
    started: int  # in milliseconds. It dates every metric, so that one logged again for a model stays one point
    folder: Path  # what is written here becomes the run's artifacts, however it ends

    def log(
        self, *, params: Mapping[str, Any] = {}, metrics: Mapping[str, float] = {}, tags: Mapping[str, Any] = {}
    ) -> None:
        self.store.client.log_batch(
            self.id,
            [Metric(name, value, self.started, 0) for name, value in metrics.items()],
            [Param(name, str(value)) for name, value in params.items()],
            [RunTag(name, str(value)) for name, value in tags.items()],
        )

    def child(self, name: str) -> AbstractContextManager["Run"]:
        return start_run(self.store, self.experiment, name, {**self.tags, "mlflow.parentRunId": self.id})

    def log_models(self, verifier: Verifier, params: Mapping[str, Mapping[str, Any]]) -> dict[str, LoggedModel]:
        """Both models, each with its own `params` and metrics. Each holds the whole verifier and differs in outputs."""
        client, logged = self.store.client, {}
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            for kind, outputs in {MATCH_STATE: VERDICT, PHOTOBOMB: ["p_photobomb"]}.items():
                save_pyfunc(verifier, folder / kind, outputs)
                settings = {name: str(value) for name, value in params[kind].items()}
                model = client.create_logged_model(self.experiment, kind, self.id, params=settings, model_type="pyfunc")
                metrics = [
                    Metric(name, value, self.started, 0, model_id=model.model_id)
                    for name, value in own_metrics(kind, verifier.card["metrics"]).items()
                ]
                client.log_batch(self.id, metrics)
                client.log_model_artifacts(model.model_id, str(folder / kind))
                client.log_outputs(self.id, [LoggedModelOutput(model.model_id, 0)])
                logged[kind] = client.finalize_logged_model(model.model_id, "READY")
        return logged


@contextmanager
def start_run(store: Store, experiment: str, name: str, tags: Mapping[str, str]) -> Iterator[Run]:
    """A run that is marked finished only once its artifacts are stored."""
    client = store.client
    created = client.create_run(experiment, tags=dict(tags), run_name=name[:200]).info
    run_id = created.run_id
    status = "FAILED"
    with TemporaryDirectory() as folder:
        try:
            try:
                yield Run(store, run_id, experiment, tags, created.start_time, Path(folder))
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
