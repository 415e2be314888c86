"""Writing a verifier as an MLflow model, for a training run and for `resight export --pyfunc`.

The folder holds the verifier file, the script `pyfunc.py` and a copy of the code that scores. It holds no pickle.
"""

import shutil
import warnings
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types import ColSpec, Schema

from resight.ops.packaging import VERIFIER_FILE, pinned_requirements, stage_package, trusted_hashes
from resight.runtime.errors import InputError, ResightError
from resight.verifier import Verdict, Verifier

VERDICT_FIELDS = tuple(field.name for field in fields(Verdict))


def save_pyfunc(verifier: Verifier, path: Path, outputs: Sequence[str] = VERDICT_FIELDS) -> None:
    """Write an MLflow model as a new folder, whole or not at all. It returns the fields `outputs` of each verdict."""
    if path.exists():
        raise InputError(f"{path} exists. Give -o the name of a new folder.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # MLflow warns that there is no input example, but one would be paths on this computer.
        with TemporaryDirectory(dir=path.parent) as temporary, warnings.catch_warnings(action="ignore"):
            draft = Path(temporary).absolute()
            verifier.save(draft / VERIFIER_FILE)
            stage_package(draft / "package")
            save_model(
                draft / "model",
                python_model=str(Path(__file__).with_name("pyfunc.py")),
                # MLflow reads even a plain path as a URI, in which %, ? and # mean something else.
                artifacts={"verifier": (draft / VERIFIER_FILE).as_uri(), "package": (draft / "package").as_uri()},
                model_config={"outputs": list(outputs), "trusted": trusted_hashes(verifier)},
                signature=_signature(outputs),
                pip_requirements=pinned_requirements(verifier, "mlflow"),
            )
            shutil.move(draft / "model", path)
    except OSError as error:
        raise ResightError(f"Cannot write {path}: {error.strerror}.") from error


def _signature(outputs: Sequence[str]) -> ModelSignature:
    """Return the model's columns: two photo paths with optional metadata in, and these fields of a verdict out."""
    photos = [ColSpec("string", name) for name in ("a", "b")]
    metadata = [ColSpec("string", name, required=False) for name in ("meta_a", "meta_b")]
    results = [ColSpec("double" if name.startswith("p_") else "string", name) for name in outputs]
    return ModelSignature(inputs=Schema([*photos, *metadata]), outputs=Schema([*results]))
