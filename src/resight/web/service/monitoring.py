"""What the service tells its operator: Prometheus metrics, and the log of verdicts that `resight drift` reads."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from resight.runtime.errors import InputError, ResightError
from resight.web.feedback.rates import error_rates, unlabelled_in
from resight.web.feedback.store import FeedbackStore
from resight.web.settings import Settings

LOG_FORMAT = 1  # on every line of the log. `resight drift` refuses a higher one than it knows
FEEDBACK_ROUTE = "/feedback"  # whose lines hold a label, and no verdict
#: The histograms' bounds, which must span both a cached stage and a long ranking.
BUCKET_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Monitor:
    """The metrics of one app, and its log if it has one. docs/serving.md lists the metrics."""

    def __init__(self, settings: Settings, card: Callable[[], Mapping[str, Any]]) -> None:
        """`card` gives that of the model that is now served. Raise `InputError` if the log cannot be written."""
        self._log = settings.log
        self._registry = CollectorRegistry()  # not the global one, so that a process may hold several apps
        shared: dict[str, Any] = {"namespace": "resight", "registry": self._registry}
        self._requests = Histogram(
            "request_seconds", "Whole requests", ["route", "status"], buckets=BUCKET_SECONDS, **shared
        )
        self._stages = Histogram(
            "stage_seconds", "The stages of a request", ["stage"], buckets=BUCKET_SECONDS, **shared
        )
        self._decisions = Counter("decisions", "Verdicts and identifications", ["route", "decision"], **shared)
        self.admitted = Gauge("admitted", "Requests that are running or waiting", **shared)
        self.uploading = Gauge("uploading", "Requests that are still arriving", **shared)
        self._labels = Counter("feedback", "Labels that clients sent", ["label"], **shared)
        self.unkept = Counter("unkept_pairs", "Pairs that could not be kept as feedback", **shared)
        self.failed_loads = Counter("failed_loads", "New models that did not load", **shared)
        self._registry.register(_ModelMetrics(card, FeedbackStore(settings.feedback) if settings.feedback else None))
        if settings.log:
            _require_writable(settings.log)

    def metrics_text(self) -> bytes:
        """Return all the metrics, in Prometheus's text format."""
        return generate_latest(self._registry)

    def timing(self, stage: str) -> AbstractContextManager[object]:
        """Return a block whose duration is recorded as that of a stage."""
        return self._stages.labels(stage).time()

    def observe_stages(self, seconds_by_stage: Mapping[str, float]) -> None:
        """Record the durations of the stages that a worker timed."""
        for stage, seconds in seconds_by_stage.items():
            self._stages.labels(stage).observe(seconds)

    def observe_request(self, route: str, status: int, seconds: float) -> None:
        """Record the duration of a whole request."""
        self._requests.labels(route, status).observe(seconds)

    def record(self, route: str, entries: Sequence[Mapping[str, Any]]) -> None:
        """Count each entry's `decision`, and append the entries to the log."""
        for entry in entries:
            self._decisions.labels(route, entry["decision"]).inc()
        if self._log and entries:
            _append_to_log(self._log, route, entries)

    def record_feedback(self, feedback: Mapping[str, Any]) -> None:
        """Count a `label` that a client sent, and append it to the log, where its `id` finds the verdict."""
        self._labels.labels(feedback["label"]).inc()
        if self._log:
            _append_to_log(self._log, FEEDBACK_ROUTE, [feedback])


@dataclass(eq=False)
class _ModelMetrics(Collector):
    """The metrics that are worked out when they are asked for, since the model and its labels may have changed."""

    card: Callable[[], Mapping[str, Any]]
    feedback: FeedbackStore | None

    def collect(self) -> Iterator[Metric]:
        card = self.card()
        yield InfoMetricFamily("resight_model", "The model that is served", {"version": card["model_version"]})
        if self.feedback is None:
            return
        try:
            sample = self.feedback.sample_of(card["model_version"])
        except ResightError as error:  # the other metrics are all the more needed
            logging.getLogger("resight").warning("%s", error)
            return
        yield GaugeMetricFamily("resight_sample_unlabelled", "Sampled pairs with no label yet", unlabelled_in(sample))
        measured = GaugeMetricFamily("resight_error_rate", "In the labelled sample", labels=["kind"])
        budgets = GaugeMetricFamily("resight_error_budget", "What the model promises", labels=["kind"])
        pairs = GaugeMetricFamily("resight_error_rate_pairs", "How many pairs each rate rests on", labels=["kind"])
        for each in error_rates(sample, card):
            measured.add_metric([each.kind], math.nan if each.rate is None else each.rate)
            budgets.add_metric([each.kind], each.budget)
            pairs.add_metric([each.kind], each.pairs)
        yield from (measured, budgets, pairs)


@dataclass
class RequestTimer:
    """Middleware that times each request until its answer starts."""

    app: ASGIApp
    monitor: Monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the request on to the app, and record its duration."""
        start = time.perf_counter()

        async def observe_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                # The label is the route and not the path, or a client could create any number of time series.
                route = getattr(scope.get("route"), "path", "other")
                self.monitor.observe_request(route, message["status"], time.perf_counter() - start)
            await send(message)

        await self.app(scope, receive, observe_and_send)


def _require_writable(log: Path) -> None:
    try:
        log.open("a").close()
    except OSError as error:
        raise InputError(f"Cannot write the log {log}: {error.strerror}.") from error


def _append_to_log(log: Path, route: str, entries: Sequence[Mapping[str, Any]]) -> None:
    """Write a line of JSON per entry. A failure is only a warning, since the client should still get its verdict.

    The file is opened anew each time, so that it can be rotated.
    """
    common = {"format": LOG_FORMAT, "time": datetime.now(UTC).isoformat(timespec="seconds"), "route": route}
    try:
        with log.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps({**common, **entry}) + "\n" for entry in entries)
    except OSError as error:
        logging.getLogger("resight").warning("Cannot write the log %s: %s.", log, error.strerror)
