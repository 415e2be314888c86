"""Writing one MLflow run: its parameters, metrics, files and models.

A training is one run. Each candidate of a sweep or a search is a child of it.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import DatasetInput, LoggedModel, LoggedModelOutput, Metric, Param, RunTag

from resight.ops.exporting import VERDICT_FIELDS, save_pyfunc
from resight.ops.model_entries import MATCH_STATE, PHOTOBOMB, model_metrics
from resight.ops.store import Store
from resight.runtime.errors import stopping
from resight.verifier import Verifier

#: A run is named by its settings, which can be many. MLflow's database holds 250 characters.
MAX_RUN_NAME_LENGTH = 200
#: The fields of a verdict that each kind of logged model returns.
_OUTPUTS = {MATCH_STATE: VERDICT_FIELDS, PHOTOBOMB: ("p_photobomb",)}


@dataclass(frozen=True)
class Run:
    """An MLflow run that can be written to. Get one from `start_run`."""

    store: Store
    id: str
    experiment: str  # its id
    tags: Mapping[str, str]  # those that it started with, which its children inherit
    inputs: Sequence[DatasetInput]  # its data sets, the annotations first. Its children inherit them too
    started: int  # in milliseconds. It dates every metric, so that one logged again for a model stays one point
    folder: Path  # what is written here becomes the run's artifacts, however it ends

    def log(
        self, *, params: Mapping[str, Any] = {}, metrics: Mapping[str, float] = {}, tags: Mapping[str, Any] = {}
    ) -> None:
        """Add parameters, metrics and tags to the run."""
        self.store.client.log_batch(
            self.id,
            metrics=[Metric(name, value, self.started, step=0) for name, value in metrics.items()],
            params=[Param(name, str(value)) for name, value in params.items()],
            tags=[RunTag(name, str(value)) for name, value in tags.items()],
        )

    def child(self, name: str) -> AbstractContextManager["Run"]:
        """Return a context manager for a run that is nested under this one."""
        return start_run(self.store, self.experiment, name, {**self.tags, "mlflow.parentRunId": self.id}, self.inputs)

    def log_models(self, verifier: Verifier, params: Mapping[str, Mapping[str, Any]]) -> dict[str, LoggedModel]:
        """Log a verifier as the match-state and the photobomb model, and return both by kind.

        Each holds the whole verifier. They differ in their outputs, their metrics and their `params`.
        """
        return {kind: self._log_model(kind, verifier, params[kind]) for kind in (MATCH_STATE, PHOTOBOMB)}

    def _log_model(self, kind: str, verifier: Verifier, params: Mapping[str, Any]) -> LoggedModel:
        client = self.store.client
        with TemporaryDirectory() as temporary:
            folder = Path(temporary, kind)
            save_pyfunc(verifier, folder, _OUTPUTS[kind])
            texts = {name: str(value) for name, value in params.items()}
            model = client.create_logged_model(self.experiment, kind, self.id, params=texts, model_type="pyfunc")
            metrics = [
                Metric(name, value, self.started, step=0, model_id=model.model_id, **self._measured_on())
                for name, value in model_metrics(kind, verifier.card["metrics"]).items()
            ]
            client.log_batch(self.id, metrics)
            client.log_model_artifacts(model.model_id, str(folder))
        client.log_outputs(self.id, [LoggedModelOutput(model.model_id, step=0)])
        return client.finalize_logged_model(model.model_id, "READY")

    def _measured_on(self) -> dict[str, str]:
        """Return the fields of a metric that name the run's annotations. They give a logged model its lineage."""
        if not self.inputs:
            return {}
        annotations = self.inputs[0].dataset
        return {"dataset_name": annotations.name, "dataset_digest": annotations.digest}


@contextmanager
def start_run(
    store: Store, experiment: str, name: str, tags: Mapping[str, str], inputs: Sequence[DatasetInput] = ()
) -> Iterator[Run]:
    """Yield a new run in the experiment of that id, with the data sets `inputs` (see `lineage`).

    When the block ends, the run's files are stored. Only then is it marked as finished, failed or killed.
    """
    client = store.client
    info = client.create_run(experiment, tags=dict(tags), run_name=name[:MAX_RUN_NAME_LENGTH]).info
    status = "FAILED"
    with TemporaryDirectory() as folder:
        try:
            try:
                if inputs:
                    client.log_inputs(info.run_id, inputs)
                yield Run(store, info.run_id, experiment, tags, inputs, info.start_time, Path(folder))
            finally:
                client.log_artifacts(info.run_id, folder)
            if stopping.is_set():  # a library swallowed the interrupt
                raise KeyboardInterrupt
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            client.set_terminated(info.run_id, status)
