"""The servers behind `resight ui` and `resight serve`, and the Bento that `resight bundle` builds.

A Bento is BentoML's self-contained archive of a service. Both it and `resight serve` run `serving/service.py` beside a
verifier file. The frameworks are imported inside the functions, so that each command loads only its own.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from resight.ops.packaging import SERVING_LIBRARIES, VERIFIER_FILE, pinned_requirements, stage_package, trusted_hashes
from resight.runtime.errors import InputError, ResightError
from resight.runtime.files import bundled, write_whole
from resight.runtime.ports import announce

if TYPE_CHECKING:
    from resight.ops.following import Followed
    from resight.verifier import Verifier
    from resight.vision.detection.detector import Detector

#: BentoML refuses a longer name.
MAX_BENTO_NAME_LENGTH = 63


def run_ui(host: str, port: int) -> int:
    """Serve MLflow's pages for the local store until they are stopped, and return the exit code."""
    from resight.ops.links import latest_experiment, link
    from resight.ops.store import Store

    store = Store.locate()
    if store.artifact_root is None:
        raise InputError("MLFLOW_TRACKING_URI names a server, which has its own UI. Open that address in a browser.")
    with store.reporting():
        store.prepare()
        runs_page = link(store, latest_experiment(store), ui="")
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    command = ["mlflow", "server", "--backend-store-uri", store.uri]
    command += ["--default-artifact-root", store.artifact_root, "--no-serve-artifacts"]
    command += ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    return _run_server(command, host, port, page=runs_page)


def run_service(
    verifier: "Verifier", host: str, port: int, followed: "Followed | None" = None, **options: object
) -> int:
    """Serve a verifier until the service is stopped, and return the exit code.

    `options` are fields of the service's `Settings`. Those that are not None go over the environment's. The
    verifier gives way to each later model of an alias that is `followed`.
    """
    from resight.ops.following import following
    from resight.web.service import create_app
    from resight.web.settings import Settings, variable

    # The service is another process, which takes its settings from the environment.
    for name, value in options.items():
        if value is not None:
            os.environ[variable(name)] = str(value)
    settings = Settings.from_environment()
    for name, value in settings:
        if isinstance(value, Path):  # BentoML changes the working folder
            os.environ[variable(name)] = str(value.absolute())

    with _service_folder(verifier) as folder:
        create_app(folder / VERIFIER_FILE, settings)  # fail here, since BentoML would bury the error in a traceback
        command = ["bentoml", "serve", "service:Resight", "--working-dir", str(folder)]
        with ExitStack() as stack:
            if followed:
                stack.enter_context(
                    following(followed, verifier.version, folder / VERIFIER_FILE, settings.follow_seconds)
                )
            return _run_server(command, host, port, guarded=bool(settings.api_key))


def build_bento(verifier: "Verifier", output: Path | None, detector: "Detector | None" = None) -> str:
    """Build a Bento in BentoML's home, export it to `output` if that is given, and return its tag.

    With a `detector`, the Bento holds its weights, and its service detects.
    """
    import bentoml
    from bentoml.exceptions import BentoMLException

    try:
        with _service_folder(verifier) as folder:
            stage_package(folder)
            libraries = list(SERVING_LIBRARIES)
            if detector:
                _stage_detector(detector, folder / "detector")
                libraries += detector.files.libraries
            requirements = pinned_requirements(verifier, *libraries)
            (folder / "requirements.txt").write_text("\n".join(requirements) + "\n")
            bento = bentoml.bentos.build_bentofile(
                str(folder / "bentofile.yaml"),
                name=_bento_name(verifier.version),
                labels={"model_version": verifier.version},
                build_ctx=str(folder),
            )
            if output:
                exported = Path(bento.export(str(folder / "built.bento")))
                write_whole(output, exported.read_bytes())
    except (BentoMLException, OSError) as error:
        raise ResightError(f"Cannot build the Bento: {error}") from error
    return str(bento.tag)


def _stage_detector(detector: "Detector", folder: Path) -> None:
    """Write the folder from which `serving/service.py` takes its detector."""
    detector.load()  # one that does not work is refused here, and not on the machine that serves it
    detector.files.copy_to(folder)
    (folder / "confidence.txt").write_text(str(detector.min_confidence))


def _bento_name(model_version: str) -> str:
    """Return a name that BentoML accepts: `resight-plains-zebra` for the version `Plains_zebra:3`."""
    model_name = re.split("[:/]", model_version)[0]
    slug = re.sub("[^a-z0-9]+", "-", model_name.lower())
    return f"resight-{slug}"[:MAX_BENTO_NAME_LENGTH].strip("-")


@contextmanager
def _service_folder(verifier: "Verifier") -> Iterator[Path]:
    """Yield a temporary folder with the files of `serving/`, the verifier and the hashes of its feature files."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        shutil.copytree(bundled("serving"), folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        verifier.save(folder / VERIFIER_FILE)
        (folder / "trusted.txt").write_text("\n".join(trusted_hashes(verifier)))
        yield folder


def _run_server(command: list[str], host: str, port: int, *, guarded: bool = True, page: str = "") -> int:
    """Run `python -m COMMAND` until it ends or this process is told to, and return its exit code.

    A server that is not `guarded` by a key draws a warning if other machines can reach it. `page` ends the link that
    is printed.
    """
    address = announce(host, port, guarded, page)
    with subprocess.Popen([sys.executable, "-m", *command, "--host", address, "--port", str(port)]) as server:
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop_signal, lambda *_: server.terminate())
        return max(server.wait(), 0)  # a negative code means that a signal stopped it, which is no failure
