"""Prometheus metrics, and the optional log of features and verdicts."""

import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from resight.runtime.errors import InputError

LOG_FORMAT = 1
SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Monitor:
    def __init__(self, model_version: str, log: Path | None) -> None:
        self.log, self.admitted, self.registry = log, 0, CollectorRegistry()
        own: dict[str, Any] = {"namespace": "resight", "registry": self.registry}
        self.requests = Histogram("request_seconds", "Whole requests", ["route", "status"], buckets=SECONDS, **own)
        self.stages = Histogram("stage_seconds", "The stages of a request", ["stage"], buckets=SECONDS, **own)
        self.decisions = Counter("decisions", "Verdicts and identifications", ["route", "decision"], **own)
        Gauge("admitted", "Requests that are running or waiting", **own).set_function(lambda: self.admitted)
        self.uploading = Gauge("uploading", "Requests that are still arriving", **own)
        Info("model", "The model that is served", **own).info({"version": model_version})
        try:
            if log:
                log.open("a").close()
        except OSError as error:
            raise InputError(f"Cannot write the log {log}: {error.strerror}.") from error

    @contextmanager
    def admitting(self) -> Iterator[None]:
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1

    def timing(self, stage: str) -> AbstractContextManager[object]:
        return self.stages.labels(stage).time()

    def record(self, route: str, entries: Sequence[Mapping[str, Any]]) -> None:
        """Count the decisions, and log them. The file is opened anew each time, so that it can be rotated."""
        for entry in entries:
            self.decisions.labels(route, entry["decision"]).inc()
        if self.log and entries:
            head = {"format": LOG_FORMAT, "time": datetime.now(UTC).isoformat(timespec="seconds"), "route": route}
            try:
                with self.log.open("a", encoding="utf-8") as file:
                    file.writelines(json.dumps({**head, **entry}) + "\n" for entry in entries)
            except OSError as error:
                logging.getLogger("resight").warning("Cannot write the log %s: %s.", self.log, error.strerror)


@dataclass
class Timed:
    """Times each request under its route, which unlike its path has few values."""

    app: ASGIApp
    watch: Monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                self.watch.requests.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        await self.app(scope, receive, noting)
