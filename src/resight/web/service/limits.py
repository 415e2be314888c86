"""Admission: the limits that a request must keep before any work is done for it.

The service holds a fixed number of requests, running or waiting. A request is admitted as one of them only once all
of it has arrived, so slow clients cannot make the service busy. Until then, the limits of `Uploads` apply.
"""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message

from resight.web.errors import Refused
from resight.web.service.monitoring import Monitor
from resight.web.service.uploads import Uploads
from resight.web.settings import Settings

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

REPEATABLE_FIELD = "candidates"
MAX_TEXT_FIELDS = 10  # more than any form has, so that a stray field is still refused by its name
MAX_TEXT_FIELD_BYTES = 1_000_000  # text is held in memory, unlike files


def limited_route(settings: Settings, monitor: Monitor) -> type[APIRoute]:
    """Return a class of routes whose POST requests all pass through one `Admission`."""
    admission = Admission(settings, monitor)

    class LimitedRoute(APIRoute):
        def get_route_handler(self) -> Handler:
            handler = super().get_route_handler()

            async def limited_handler(request: Request) -> Response:
                if request.method != "POST":
                    return await handler(request)
                return await admission.serve(request, handler)

            return limited_handler

    return LimitedRoute


class Admission:
    """Receives requests within the service's limits, and counts those that it has admitted."""

    def __init__(self, settings: Settings, monitor: Monitor) -> None:
        self._settings = settings
        self._monitor = monitor
        self._capacity = settings.workers * (1 + settings.queue)
        self._admitted = 0
        self._uploads = Uploads(
            max_count=settings.max_uploads,
            max_bytes=self._capacity * settings.max_mb * 1e6,  # as much as a full service could hold
            max_seconds=settings.upload_seconds,
        )
        monitor.admitted.set_function(lambda: self._admitted)
        monitor.uploading.set_function(lambda: len(self._uploads))

    async def serve(self, request: Request, handler: Handler) -> Response:
        """Read the request's form, admit the request, and return the handler's answer. Raise `Refused` at a limit."""
        max_mb = self._settings.max_mb
        _refuse_if_too_long(int(request.headers.get("content-length", 0)), max_mb)
        self._refuse_if_busy()  # already here, to spare the client an upload in vain
        try:
            async with self._uploads.receiving() as upload:
                request = _metered(request, max_mb, on_progress=partial(self._uploads.advance, upload))
                with self._monitor.timing("upload"):
                    await _read_form(request, self._settings.max_candidates)
            return await self._admit(request, handler)
        finally:
            await request.close()  # deletes the form's temporary files

    async def _admit(self, request: Request, handler: Handler) -> Response:
        self._refuse_if_busy()
        self._admitted += 1
        try:
            return await handler(request)
        finally:
            self._admitted -= 1

    def _refuse_if_busy(self) -> None:
        if self._admitted >= self._capacity:
            raise Refused("request", "the service is busy. Try again shortly", 503)


def _refuse_if_too_long(length_bytes: int, max_mb: float) -> None:
    if length_bytes > max_mb * 1e6:
        raise Refused("request", f"is over the limit of {max_mb:g} MB", 413)


def _metered(request: Request, max_mb: float, on_progress: Callable[[int], None]) -> Request:
    """Return the request with a meter on its body, whose length the client need not have declared.

    `on_progress` is told the bytes received so far. The request is refused as soon as they pass the limit.
    """
    received_bytes = 0

    async def receive() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        _refuse_if_too_long(received_bytes, max_mb)
        on_progress(received_bytes)
        return message

    return Request(request.scope, receive)


async def _read_form(request: Request, max_candidates: int) -> None:
    """Parse the form within our limits. Starlette keeps it on the request for the route, with large files on disk."""
    max_files = max_candidates + 1  # and the query
    try:
        form = await request.form(max_files=max_files, max_fields=MAX_TEXT_FIELDS, max_part_size=MAX_TEXT_FIELD_BYTES)
    except HTTPException as error:
        if "Too many files" in error.detail:
            raise Refused(REPEATABLE_FIELD, f"are over the limit of {max_candidates}", 413) from None
        raise
    except (ValueError, LookupError, ClientDisconnect):
        raise Refused("request", "is not a whole multipart form", 400) from None
    for field in form.keys() - {REPEATABLE_FIELD}:
        if len(form.getlist(field)) > 1:
            raise Refused(field, "is given more than once")
