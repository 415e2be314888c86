"""The limits that a request must keep before any work is done for it."""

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

REPEATED = "candidates"
MAX_FIELDS, MAX_FIELD_BYTES = 10, 1_000_000


def limited_route(settings: Settings, watch: Monitor) -> type[APIRoute]:
    """Routes that read their forms within the service's limits, and only then take one of its places."""
    places = settings.workers * (1 + settings.queue)
    uploads = Uploads(settings.max_uploads, places * settings.max_mb * 1e6, settings.upload_seconds)
    watch.uploading.set_function(lambda: len(uploads))

    def refuse_if_busy() -> None:
        if watch.admitted >= places:
            raise Refused("request", "the service is busy. Try again shortly", 503)

    class Limited(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handler = super().get_route_handler()

            async def limited(request: Request) -> Response:
                if request.method != "POST":
                    return await handler(request)
                _refuse_if_too_long(int(request.headers.get("content-length", 0)), settings.max_mb)
                refuse_if_busy()  # which spares the client an upload in vain
                try:
                    async with uploads.receiving() as upload:
                        request = _metered(request, settings.max_mb, partial(uploads.advance, upload))
                        with watch.timing("upload"):
                            await _read_form(request, settings)
                    refuse_if_busy()
                    with watch.admitting():
                        return await handler(request)
                finally:
                    await request.close()

            return limited

    return Limited


def _refuse_if_too_long(length: int, max_mb: float) -> None:
    if length > max_mb * 1e6:
        raise Refused("request", f"is over the limit of {max_mb:g} MB", 413)


def _metered(request: Request, max_mb: float, report: Callable[[int], None]) -> Request:
    """The request, which reports how many bytes it has received, and is refused as soon as they pass the limit."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        _refuse_if_too_long(received, max_mb)
        report(received)
        return message

    return Request(request.scope, receive)


async def _read_form(request: Request, settings: Settings) -> None:
    """The request keeps it. Large files wait on disk."""
    most = settings.max_candidates
    try:
        form = await request.form(max_files=most + 1, max_fields=MAX_FIELDS, max_part_size=MAX_FIELD_BYTES)
    except HTTPException as error:
        if "Too many files" in error.detail:
            raise Refused(REPEATED, f"are over the limit of {most}", 413) from None
        raise
    except (ValueError, LookupError, ClientDisconnect):
        raise Refused("request", "is not a whole multipart form", 400) from None
    for name in form.keys() - {REPEATED}:
        if len(form.getlist(name)) > 1:
            raise Refused(name, "is given more than once")
