"""What `train` returns: the version that it registered, and the way back to its run in MLflow."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from resight.data.sheets import as_cell
from resight.ops.links import link
from resight.ops.store import Store
from resight.runtime.errors import ResightError
from resight.training.pair_table import SYNTHETIC

if TYPE_CHECKING:
    from mlflow.entities import RunInfo


@dataclass(frozen=True)
class TrainingResult:
    """What `train` registered. Its fields are the keys of `resight train --json`."""

    name: str
    version: int
    alias: str  # champion or challenger
    why: str  # it got that alias
    champion: int | None  # the champion's version, after this run
    run_id: str
    metrics: dict[str, float]
    notes: list[str]
    candidates: list[dict[str, Any]]  # of a sweep or a search, best first
    #: The run's store, for `mlflow.set_tracking_uri`. It is an attribute but no field, since it may hold a password.
    tracking_uri: InitVar[str | None] = None

    def __post_init__(self, tracking_uri: str | None) -> None:
        object.__setattr__(self, "tracking_uri", tracking_uri)

    def pair_table(self) -> pd.DataFrame:
        """Return a row for every pair that the run fitted or reported on, with its labels and its features."""
        return self._read_artifact("pair_table.parquet", pd.read_parquet)

    def predictions(self) -> pd.DataFrame:
        """Return the labels and the out-of-fold verdict of each row of `pair_table`, in the same order."""
        return self._read_artifact("tables/predictions.csv", _read_predictions)

    def url(self, ui: str | None = None) -> str:
        """Return the address of the run's page in MLflow, without any password.

        It is on the tracking server or, for a local store, where `resight ui` serves by default. If the pages are
        served elsewhere, give that address as `ui`.
        """
        store = self._store()
        return link(store, self._run_info(store).experiment_id, self.run_id, ui=ui)

    def _store(self) -> Store:
        store = Store.locate(vars(self).get("tracking_uri"))
        if not store.exists:
            raise ResightError(f"The run's MLflow store is no longer at {store.database}.")
        return store

    def _run_info(self, store: Store) -> "RunInfo":
        with store.reporting():
            return store.client.get_run(self.run_id).info

    def _read_artifact(self, name: str, read: Callable[[Path], pd.DataFrame]) -> pd.DataFrame:
        store = self._store()
        location = self._run_info(store).artifact_uri
        with store.reporting(), TemporaryDirectory() as folder:
            return read(store.download(location, name, Path(folder)))


def _read_predictions(path: Path) -> pd.DataFrame:
    """The table as it was written: ids such as `007` and `NA` stay text, and only a number can be missing."""
    as_text = dict.fromkeys(("a", "b", "label", SYNTHETIC), as_cell)
    return pd.read_csv(path, converters=as_text, keep_default_na=False, na_values={"lnbnn": [""]})
