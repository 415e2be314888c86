"""One MLflow run: its parameters, metrics, files and models."""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Param, RunTag
from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types import ColSpec, Schema

from resight.ops.packaging import VERIFIER_FILE, pins, stage_package
from resight.ops.registry import MATCH_STATE, PHOTOBOMB
from resight.ops.store import Store
from resight.runtime.errors import stopping
from resight.verifier import Verdict, Verifier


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
        """Both models, as code and data with no pickle. Each holds the whole verifier and differs in its outputs."""
        client, logged = self.store.client, {}
        outputs = {MATCH_STATE: [field.name for field in fields(Verdict)], PHOTOBOMB: ["p_photobomb"]}
        # MLflow warns that there is no input example, but one would be paths on this computer.
        with TemporaryDirectory() as temporary, warnings.catch_warnings(action="ignore", category=UserWarning):
            folder = Path(temporary)
            verifier.save(folder / VERIFIER_FILE)
            package = stage_package(folder)
            for kind, names in outputs.items():
                inputs = Schema([ColSpec("string", "a"), ColSpec("string", "b")])
                columns = Schema([ColSpec("double" if name.startswith("p_") else "string", name) for name in names])
                save_model(
                    folder / kind,
                    python_model=str(Path(__file__).with_name("pyfunc.py")),
                    artifacts={"verifier": str(folder / VERIFIER_FILE)},
                    code_paths=[str(package)],
                    model_config={"outputs": names},
                    signature=ModelSignature(inputs, columns),
                    pip_requirements=pins(verifier, "mlflow"),
                )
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
