"""A transaction: the changes to a catalogue that are saved together, or not at all.

It is the only way to write to the database. It writes what it is given and decides nothing. Get one from
`CatalogueStore.transaction`.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from immutables import Map

from resight.catalogue import database
from resight.catalogue.database import Damage, Row, Table
from resight.catalogue.events import Event, Source
from resight.catalogue.records import AdoptedModel, Entry, Score, Scores, Search, SearchResults
from resight.catalogue.state import State


class Transaction:
    """One answer, or one step of `identify`. If it writes nothing, it leaves no trace and makes no revision.

    Attributes:
        id: the revision that it makes.
        state: the catalogue with the changes so far.
    """

    def __init__(self, db: sqlite3.Connection, state: State, schemas: Sequence[str], by: str = "") -> None:
        """`schemas` are SQLite's names for the databases that get every change. `by` signs the events."""
        self.id = state.revision + 1
        self.state = state
        self._db = db
        self._schemas = schemas
        self._by = by
        self._time = datetime.now(UTC).isoformat(timespec="seconds")
        self._rewritten: set[Table] = set()  # the tables whose checksums must start again from their first row
        if not database.has_current_checksums(db):
            self._rewritten.update(Table)

    def append(self, events: Iterable[Event]) -> None:
        """Add events to the log, numbered, dated and signed. The model signs with its version."""
        signed = []
        for event in events:
            by = self.state.model.version if event.source == Source.MODEL else event.by or self._by
            signed.append(event._replace(by=by, at=self._time))
        if signed:
            self._start_revision()
            self._migrate_for(signed)
            self.state = self.state.after(signed)
            self._write(Table.EVENTS, self.state.history[-len(signed) :])

    def put_entries(self, entries: Sequence[Entry]) -> None:
        """Add annotations, or replace those with the same ids."""
        if not entries:
            return
        self._write(Table.ENTRIES, [database.entry_row(entry) for entry in entries])
        if any(entry.id in self.state.entries for entry in entries):
            self._rewritten.add(Table.ENTRIES)
        self.state = self.state.with_entries(entries)

    def add_results(self, results: SearchResults) -> None:
        """Add searches and their scores."""
        self._migrate_for([*results.searches, *results.scores])
        self._write(Table.SEARCHES, results.searches)
        self._write(Table.SCORES, [database.score_row(score) for score in results.scores])
        self.state = self.state.with_results(results)

    def replace_results(self, results: SearchResults) -> None:
        """Delete all searches and scores, and store these in their place."""
        for table in (Table.SEARCHES, Table.SCORES):
            self._rewritten.add(table)
            for schema in self._schemas:
                database.delete_rows(self._db, schema, table)
        self.state = replace(self.state, searches=Map(), scores=Scores())
        self.add_results(results)

    def set_model(self, model: AdoptedModel) -> None:
        """Make this the catalogue's model. The former model's searches and scores go with it, and all events stay."""
        self._migrate_for([model])
        self._write(Table.MODELS, [database.model_row(model, self.id)])
        self.replace_results(SearchResults())
        self.state = replace(self.state, model=model)

    def update_checksums(self) -> None:
        """The last step before the commit. Each database sums its own rows, so damage cannot pass to the other."""
        if not self._rewritten and self.state.revision != self.id:
            return
        first, *others = (database.update_checksums(self._db, schema, self._rewritten) for schema in self._schemas)
        if any(other != first for other in others):
            raise Damage("differs from its mirror")

    def _start_revision(self) -> None:
        """Record the transaction itself, before its first change."""
        if self.state.revision == self.id:
            return
        for schema in self._schemas:
            database.write_rows(self._db, schema, Table.TRANSACTIONS, [(self.id, self._time)])
        self.state = self.state.at_revision(self.id)

    def _migrate_for(self, records: Iterable[Event | Search | Score | AdoptedModel]) -> None:
        if any(map(database.needs_latest_format, records)):
            for schema in self._schemas:
                database.migrate(self._db, schema)

    def _write(self, table: Table, rows: Sequence[Row]) -> None:
        if not rows:
            return
        self._start_revision()
        for schema in self._schemas:
            database.write_rows(self._db, schema, table, rows)
