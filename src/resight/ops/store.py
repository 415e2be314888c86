"""Where MLflow keeps its state: a folder with a SQLite database, or a tracking server."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import URL, make_url
from sqlalchemy.exc import SQLAlchemyError

from resight.runtime.errors import ResightError

#: The folder of artifacts beside a local database. MLflow records absolute locations, and this name marks
#: where the part that survives a move begins.
ARTIFACTS = "resight-artifacts"
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


@dataclass(frozen=True)
class Store:
    uri: str
    database: Path | None  # None for a server

    @classmethod
    def locate(cls) -> "Store":
        """`MLFLOW_TRACKING_URI`, or else `./mlruns`. A folder means the database in it."""
        given = os.environ.get("MLFLOW_TRACKING_URI") or "mlruns"
        if given.startswith("sqlite:///"):
            url = make_url(given)
            decoded = Path(url.database or "")
            database = _meant(decoded, typed=Path(given.removeprefix("sqlite:///")))
            options = url.query if database == decoded else {}
            return cls(_sqlite_uri(database, options), database.absolute())
        if given.startswith("file:"):
            decoded = Path(url2pathname(urlparse(given).path))
            folder = _meant(decoded, typed=Path(given.removeprefix("file:").removeprefix("//")))
        elif "://" in given or given == "databricks":
            return cls(given, None)
        else:
            folder = Path(given)
        database = folder.absolute() / "mlflow.db"
        return cls(_sqlite_uri(database), database)

    @cached_property
    def client(self) -> MlflowClient:
        return MlflowClient(self.uri, self.uri)

    @property
    def exists(self) -> bool:
        return self.database is None or self.database.exists()

    @property
    def artifact_root(self) -> str | None:
        return None if self.database is None else (self.database.parent / ARTIFACTS).as_uri()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turns the store's failures into an error that names it."""
        try:
            yield
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
            where = self.database or urlparse(self.uri).netloc.rpartition("@")[2]
            raise ResightError(f"The MLflow store at {where} failed: {error}") from error

    def prepare(self) -> None:
        """Before writing: create a local store, whole or not at all, and repair one whose folder has moved."""
        if self.database is None:
            return
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        self.database.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.database.with_suffix(".lock")):
            if not self.exists:
                draft = self.database.with_suffix(".draft")
                draft.unlink(missing_ok=True)
                SqlAlchemyStore(_sqlite_uri(draft), self.artifact_root).engine.dispose()
                draft.replace(self.database)
            self.client.search_experiments(max_results=1)  # MLflow checks the schema
            with closing(sqlite3.connect(self.database, timeout=60)) as connection, connection:
                for table, columns in _LOCATIONS.items():
                    for column in columns:
                        moved = f":root || substr({column}, instr({column}, :mark) + length(:mark) - 1)"
                        stale = f"instr({column}, :mark) AND {column} != {moved}"
                        update = f"UPDATE {table} SET {column} = {moved} WHERE {stale}"
                        connection.execute(update, {"root": self.artifact_root, "mark": f"/{ARTIFACTS}/"})

    def download(self, location: str, name: str, folder: Path) -> Path:
        """A file under a recorded artifact location, wherever the store lies now. The store is not written to."""
        from mlflow.artifacts import download_artifacts

        _, marked, rest = location.partition(f"/{ARTIFACTS}/")
        if marked and self.database:
            return self.database.parent / ARTIFACTS / url2pathname(rest) / name
        return Path(download_artifacts(f"{location}/{name}", dst_path=str(folder), tracking_uri=self.uri))

    def experiment(self, name: str) -> str:
        """The id of the experiment of that name, which is created or restored if need be."""
        found = self.client.get_experiment_by_name(name)
        if found is None:
            location = self.artifact_root and f"{self.artifact_root}/{os.urandom(4).hex()}"
            try:
                return self.client.create_experiment(
                    name, location, {"mlflow.experimentKind": "custom_model_development"}
                )
            except MlflowException:
                if (found := self.client.get_experiment_by_name(name)) is None:  # else another run was quicker
                    raise
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)


def _sqlite_uri(database: Path, options: Mapping[str, str | Sequence[str]] = {}) -> str:
    """The URI of a database file, with characters such as % and ? in its path escaped."""
    return URL.create("sqlite", database=database.absolute().as_posix(), query=options).render_as_string()


def _meant(decoded: Path, typed: Path) -> Path:
    """The path in a URI: `decoded`, unless more of it exists as it was `typed`.

    People write `sqlite:///$PWD/mlflow.db` and escape nothing, even in a folder named `Field%20data`.
    """

    def existing_depth(path: Path) -> int:
        return sum(each.exists() for each in (path, *path.parents))

    return typed if existing_depth(typed) > existing_depth(decoded) else decoded
