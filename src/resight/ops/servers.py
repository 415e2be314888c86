"""Running another program's server, such as MLflow's for `resight ui`, until it is stopped."""

import os
import signal
import subprocess
import sys

from resight.runtime.errors import InputError
from resight.runtime.ports import announce

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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
    return run_server(command, host, port, page=runs_page)


def run_server(command: list[str], host: str, port: int, *, has_key: bool = True, page: str = "") -> int:
    """Run `python -m COMMAND` until it ends or this process is told to, and return its exit code.

    A server with no key draws a warning if other machines can reach it. `page` ends the link that
    is printed.
    """
    address = announce(host, port, has_key, page)
    with subprocess.Popen([sys.executable, "-m", *command, "--host", address, "--port", str(port)]) as server:
        for stop_signal in STOP_SIGNALS:
            signal.signal(stop_signal, lambda *_: server.terminate())
        code = server.wait()
    if code >= 0:
        return code
    return 0 if -code in STOP_SIGNALS else 128 - code  # it ended on a signal, which a shell reports in this way
