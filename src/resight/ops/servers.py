"""Starting the MLflow UI and the service, and building the Bento."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from resight.ops.packaging import SERVING, VERIFIER_FILE, pins, stage_package
from resight.runtime.errors import InputError, ResightError
from resight.runtime.files import bundled, write_whole
from resight.runtime.ports import announce

if TYPE_CHECKING:
    from resight.verifier import Verifier


def run_ui(host: str, port: int) -> int:
    from resight.ops.store import Store

    store = Store.locate()
    if store.artifact_root is None:
        raise InputError("MLFLOW_TRACKING_URI names a server, which has its own UI. Open that address in a browser.")
    with store.reporting():
        store.prepare()
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    return _run(
        [
            "mlflow",
            "server",
            "--backend-store-uri",
            store.uri,
            "--default-artifact-root",
            store.artifact_root,
            "--no-serve-artifacts",
            "--workers",
            "1",
            "--uvicorn-opts",
            "--log-level warning",
        ],
        host,
        port,
    )


def run_service(verifier: "Verifier", host: str, port: int, **chosen: object) -> int:
    """`chosen` settings outrank those of the environment."""
    from resight.web.service import create_app
    from resight.web.settings import Settings, variable

    os.environ.update({variable(name): str(value) for name, value in chosen.items() if value is not None})
    settings = Settings.from_environment()
    paths = {name: value for name, value in settings if isinstance(value, Path)}  # BentoML changes folder
    os.environ.update({variable(name): str(path.absolute()) for name, path in paths.items()})
    with _staged(verifier) as folder:
        create_app(folder / VERIFIER_FILE, settings)  # BentoML would bury its errors in a traceback
        return _run(
            ["bentoml", "serve", "service:Resight", "--working-dir", str(folder)], host, port, bool(settings.api_key)
        )


def build_bento(verifier: "Verifier", output: Path | None) -> str:
    """Build a Bento in BentoML's home, export it if asked, and return its tag."""
    import bentoml
    from bentoml.exceptions import BentoMLException

    model = re.sub("[^a-z0-9]+", "-", re.split("[:/]", verifier.version)[0].lower())
    try:
        with _staged(verifier) as folder:
            stage_package(folder)
            (folder / "requirements.txt").write_text("\n".join(pins(verifier, *SERVING)) + "\n")
            name, labels = f"resight-{model}"[:63].strip("-"), {"model_version": verifier.version}
            bento = bentoml.bentos.build_bentofile(
                str(folder / "bentofile.yaml"), name=name, labels=labels, build_ctx=str(folder)
            )
            if output:
                write_whole(output, Path(bento.export(str(folder / "built.bento"))).read_bytes())
    except (BentoMLException, OSError) as error:
        raise ResightError(f"Cannot build the Bento: {error}") from error
    return str(bento.tag)


@contextmanager
def _staged(verifier: "Verifier") -> Iterator[Path]:
    """A folder with the service and the verifier."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        shutil.copytree(bundled("serving"), folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        verifier.save(folder / VERIFIER_FILE)
        yield folder


def _run(module: list[str], host: str, port: int, guarded: bool = True) -> int:
    """Run a server in the foreground until it ends or this process is told to."""
    address = announce(host, port, guarded)
    with subprocess.Popen([sys.executable, "-m", *module, "--host", address, "--port", str(port)]) as server:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: server.terminate())
        return max(server.wait(), 0)
