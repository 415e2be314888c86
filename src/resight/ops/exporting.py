"""The verifier as an MLflow model: code and data, with no pickle."""

import shutil
import warnings
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types import ColSpec, Schema

from resight.ops.packaging import VERIFIER_FILE, pins, stage_package
from resight.runtime.errors import InputError, ResightError
from resight.verifier import Verdict, Verifier

VERDICT = tuple(field.name for field in fields(Verdict))


def save_pyfunc(verifier: Verifier, path: Path, outputs: Sequence[str] = VERDICT) -> None:
    """Write a new folder, whole or not at all, whose model gives those fields of each verdict."""
    if path.exists():
        raise InputError(f"{path} exists. Give -o the name of a new folder.")
    inputs = [ColSpec("string", name, required=len(name) == 1) for name in ("a", "b", "meta_a", "meta_b")]
    columns = [ColSpec("double" if name.startswith("p_") else "string", name) for name in outputs]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # MLflow warns that there is no input example, but one would be paths on this computer.
        with TemporaryDirectory(dir=path.parent) as temporary, warnings.catch_warnings(action="ignore"):
            folder = Path(temporary).absolute()
            verifier.save(folder / VERIFIER_FILE)
            stage_package(folder / "package")
            save_model(
                folder / "model",
                python_model=str(Path(__file__).with_name("pyfunc.py")),
                # MLflow reads even a plain path as a URI, in which %, ? and # mean something else.
                artifacts={"verifier": (folder / VERIFIER_FILE).as_uri(), "package": (folder / "package").as_uri()},
                model_config={"outputs": list(outputs)},
                signature=ModelSignature(Schema(list(inputs)), Schema(list(columns))),
                pip_requirements=pins(verifier, "mlflow"),
            )
            shutil.move(folder / "model", path)
    except OSError as error:
        raise ResightError(f"Cannot write {path}: {error.strerror}.") from error
