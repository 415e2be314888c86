"""Addresses of MLflow's pages, for a person to open."""

from urllib.parse import urlsplit

from resight.ops.store import Store

#: Where `resight ui` serves a local store, unless it is given another address.
LOCAL_UI = "http://127.0.0.1:5000"
#: Without this, MLflow shows its pages for tracing language models, where runs and the registry are hard to find.
_MODEL_TRAINING = "workflowType=machine_learning"


def link(store: Store, experiment: str | None = None, run: str | None = None, *, ui: str | None = None) -> str:
    """Return the address of a run, of an experiment's runs, or of the list of experiments. Both are given by id.

    It lies under `ui`, or else on the tracking server, less any password, or else where `resight ui` serves.
    """
    server = urlsplit(store.server)
    if ui is None and server.scheme in ("http", "https"):
        ui = f"{server.scheme}://{server.netloc.rpartition('@')[2]}{server.path}"
    elif ui is None:
        ui = LOCAL_UI
    page = "experiments"
    if experiment is not None:
        page += f"/{experiment}/runs"
        if run is not None:
            page += f"/{run}"
    return f"{ui.rstrip('/')}/#/{page}?{_MODEL_TRAINING}"


def latest_experiment(store: Store) -> str | None:
    """Return the id of the experiment in which a run was last started, or None if there is no run."""
    experiments = [experiment.experiment_id for experiment in store.client.search_experiments()]
    runs = store.client.search_runs(experiments, max_results=1, order_by=["attributes.start_time DESC"])
    return str(runs[0].info.experiment_id) if runs else None
