"""Where MLflow keeps its runs and its registry: a local folder with a SQLite database, or a tracking server.

A local store can be moved or copied. MLflow records absolute locations for its artifacts, so reading translates them
to where the store lies now, and the next write repairs them.

MLflow and SQLAlchemy take seconds to import, and reading a local store needs neither. So they are imported where used.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote, urlparse
from urllib.request import url2pathname

import numpy as np

from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.errors import ResightError
from resight.runtime.files import write_whole

if TYPE_CHECKING:
    from mlflow import MlflowClient

#: The folder of artifacts beside a local database. In a recorded location, what follows this name survives a move.
ARTIFACTS = "resight-artifacts"
#: How long a repair waits for another run that is writing to the database.
BUSY_TIMEOUT_SECONDS = 60
_INSTALL = 'In resight\'s folder, run `pip install ".[{}]"`.'
#: What to do about each library that only some stores need.
_MISSING_DRIVERS = {
    "boto3": _INSTALL.format("s3"),
    "botocore": _INSTALL.format("s3"),
    "psycopg": _INSTALL.format("postgres"),
    "psycopg2": f"Begin the address with postgresql+psycopg:// instead. {_INSTALL.format('postgres')}",
}
#: The tables and columns of MLflow's database that hold the location of artifacts.
_LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class Store:
    """An MLflow store, for both tracking and the registry. Making this object creates nothing."""

    database: Path | None  # None for a server
    server: str = ""  # its URI
    options: Mapping[str, str] = field(default_factory=dict)  # of SQLite, such as a timeout

    @classmethod
    def locate(cls, uri: str | None = None) -> "Store":
        """Return the store at `uri`, or else at `MLFLOW_TRACKING_URI`, or else in `./mlruns`.

        A folder means the database in it.
        """
        given = uri or os.environ.get("MLFLOW_TRACKING_URI") or "mlruns"
        if given.startswith("sqlite:///"):
            path, _, query = given.removeprefix("sqlite:///").partition("?")
            decoded = Path(unquote(path))
            database = _intended_path(decoded, typed=Path(given.removeprefix("sqlite:///")))
            options = dict(parse_qsl(query)) if database == decoded else {}  # or else the ? was part of the path
            return cls(database.absolute(), options=options)
        if given.startswith("file:"):
            decoded = Path(url2pathname(urlparse(given).path))
            folder = _intended_path(decoded, typed=Path(given.removeprefix("file:").removeprefix("//")))
        elif "://" in given or given == "databricks":
            return cls(None, server=given)
        else:
            folder = Path(given)
        return cls(folder.absolute() / "mlflow.db")

    @property
    def uri(self) -> str:
        """What MLflow takes as its tracking URI for this store."""
        return self.server if self.database is None else _sqlite_uri(self.database, self.options)

    @cached_property
    def client(self) -> "MlflowClient":
        """MLflow's client. It would create a missing database, so check `exists` or call `prepare` first."""
        from mlflow import MlflowClient

        return MlflowClient(tracking_uri=self.uri, registry_uri=self.uri)

    @property
    def exists(self) -> bool:
        """Whether there is anything to read. A server is taken to exist."""
        return self.database is None or self.database.exists()

    @property
    def artifact_root(self) -> str | None:
        """The URI of a local store's folder of artifacts. None for a server, which chooses its own."""
        return None if self.database is None else (self.database.parent / ARTIFACTS).as_uri()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn the failures of the store within the block into a `ResightError` that names it."""
        try:
            yield
        except ResightError:
            raise
        except Exception as error:
            if isinstance(error, ImportError) and (advice := _MISSING_DRIVERS.get(str(error.name).partition(".")[0])):
                raise ResightError(f"This MLflow store needs {error.name}, which is not installed. {advice}") from error
            if not _is_store_failure(error):
                raise
            where = self.database or urlparse(self.uri).netloc.rpartition("@")[2]  # without any password
            raise ResightError(f"The MLflow store at {where} failed: {error}") from error

    def prepare(self) -> None:
        """Make a local store ready for writing: create it if it is missing, and repair it if its folder has moved."""
        from filelock import FileLock

        if self.database is None:
            return
        self.database.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.database.with_suffix(".lock")):
            if not self.exists:
                self._create(self.database)
            self.client.search_experiments(max_results=1)  # MLflow checks the schema
            self._repair_locations(self.database)

    def require_access(self, experiment: str) -> None:
        """Raise `ResightError` unless a server, and the place for the experiment's artifacts, can be reached.

        A run would otherwise find that out only when it has trained, and has something to store. The experiment is
        created if need be, since the server chooses that place.
        """
        if self.database is not None:
            return
        from mlflow.artifacts import list_artifacts

        with self.reporting():
            location = self.client.get_experiment(self.experiment(experiment)).artifact_location
            list_artifacts(f"{location}/resight-probe", tracking_uri=self.uri)

    def download(self, location: str, name: str, folder: Path) -> Path:
        """Return the path of the file `name` under a recorded artifact location. The store is not written to.

        A local store's file is used where it lies now. Any other is downloaded into `folder`.
        """
        _, marker, relative = location.partition(f"/{ARTIFACTS}/")
        if marker and self.database:
            return self.database.parent / ARTIFACTS / url2pathname(relative) / name
        from mlflow.artifacts import download_artifacts

        return Path(download_artifacts(f"{location}/{name}", dst_path=str(folder), tracking_uri=self.uri))

    def experiment(self, name: str) -> str:
        """Return the id of the experiment of that name, which is created or restored if need be."""
        from mlflow.exceptions import MlflowException

        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            try:
                return self._create_experiment(name)
            except MlflowException:
                experiment = self.client.get_experiment_by_name(name)  # another run may have been quicker
                if experiment is None:
                    raise
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def _create_experiment(self, name: str) -> str:
        location = None
        if self.artifact_root:
            location = f"{self.artifact_root}/{os.urandom(4).hex()}"
        return self.client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})

    def _create(self, database: Path) -> None:
        """Create the database whole or not at all. Every new one is alike, so the cache keeps a copy."""

        def build() -> Arrays:
            return {"content": np.frombuffer(_empty_database(self.artifact_root), np.uint8)}

        empty = Cache.default().fetch("MLflow databases", digest(version("mlflow")), build)
        write_whole(database, empty["content"].tobytes(), durable=True)

    def _repair_locations(self, database: Path) -> None:
        """Point every recorded artifact location at the folder that lies beside the database now."""
        values = {"root": self.artifact_root, "marker": f"/{ARTIFACTS}/"}
        with closing(sqlite3.connect(database, timeout=BUSY_TIMEOUT_SECONDS)) as connection, connection:
            for table, column in _LOCATION_COLUMNS:
                # Today's root, and then the recorded location from the slash that ends the marker.
                repaired = f":root || substr({column}, instr({column}, :marker) + length(:marker) - 1)"
                is_stale = f"instr({column}, :marker) AND {column} != {repaired}"
                connection.execute(f"UPDATE {table} SET {column} = {repaired} WHERE {is_stale}", values)


@contextmanager
def ignoring(error_code: str) -> Iterator[None]:
    """Suppress an `MlflowException` with this error code, as `contextlib.suppress` does for a type."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise


def _empty_database(artifact_root: str | None) -> bytes:
    """Return the file of a new database. MLflow builds it in hundreds of writes, which on a disk would each wait."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    engine = SqlAlchemyStore(f"sqlite:///file:{os.urandom(8).hex()}?mode=memory&uri=true", artifact_root).engine
    try:
        with closing(engine.raw_connection()) as connection:
            return bytes(connection.serialize())
    finally:
        engine.dispose()


def _is_store_failure(error: Exception) -> bool:
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    is_of_s3 = any(kind.__module__.startswith("boto") for kind in type(error).__mro__)  # which may not be installed
    return is_of_s3 or isinstance(error, MlflowException | SQLAlchemyError | sqlite3.Error | OSError)


def _sqlite_uri(database: Path, options: Mapping[str, str] = {}) -> str:
    """Return the URI of a database file, with characters such as % and ? in its path escaped."""
    from sqlalchemy import URL

    return URL.create("sqlite", database=database.absolute().as_posix(), query=options).render_as_string()


def _intended_path(decoded: Path, typed: Path) -> Path:
    """Return the path that a URI means: the `decoded` one, unless more of it exists as it was `typed`.

    People write `sqlite:///$PWD/mlflow.db` and escape nothing, even in a folder named `Field%20data`.
    """

    def existing_depth(path: Path) -> int:
        return sum(part.exists() for part in (path, *path.parents))

    return typed if existing_depth(typed) > existing_depth(decoded) else decoded
