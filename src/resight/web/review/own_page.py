"""Keeping other web sites, which a reviewer may have open too, away from the catalogue."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from resight.web.errors import Refused

#: No action of the page comes near this size, and its body is read into memory whole.
MAX_ACTION_BYTES = 1_000_000
#: An upload goes straight to the disk. The largest is a catalogue file, with all its photos.
MAX_UPLOAD_BYTES = 50_000_000_000


@dataclass
class OwnPageGuard:
    """Refuses what another site makes the reviewer's browser ask for, and bodies that are too large."""

    app: ASGIApp
    host: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the request on, or answer it with a refusal."""
        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        if refusal:
            return await refusal.response()(scope, receive, send)
        await self.app(scope, receive, send)

    def _refusal(self, request: Request) -> Refused | None:
        is_post = request.method == "POST"
        suits_its_method = _is_no_form(request) if is_post else _is_not_embedded_elsewhere(request)
        if not (self._names_this_server(request) and _has_own_origin(request) and suits_its_method):
            return Refused("request", "does not come from the review page", 403)
        if not is_post:
            return None
        if "content-length" not in request.headers:
            return Refused("request", "must state its length", 411)
        limit = MAX_UPLOAD_BYTES if request.scope["path"].startswith("/uploads/") else MAX_ACTION_BYTES
        if int(request.headers["content-length"]) >= limit:
            return Refused("request", f"must be smaller than {limit:,} bytes", 413)
        return None

    def _names_this_server(self, request: Request) -> bool:
        """Whether the Host header is localhost, the name given as `--host`, or an IP address.

        This stops DNS rebinding: another site points its own name at this machine, and the browser then takes that
        site's scripts for this server's own. Such requests still carry that site's name.
        """
        name = request.headers.get("host", "").rsplit(":", 1)[0]
        with suppress(ValueError):
            ipaddress.ip_address(name.strip("[]"))
            return True
        return bool(name) and name.casefold() in ("localhost", self.host.casefold())


def _has_own_origin(request: Request) -> bool:
    """Whether the page that sent the request is on this host and port. Browsers say so with every POST."""
    origin = request.headers.get("origin")
    return origin is None or origin.partition("//")[2] == request.headers["host"]


def _is_no_form(request: Request) -> bool:
    """Whether the body is JSON or a file. Another site's form can send neither, nor may its scripts without consent."""
    return request.headers.get("content-type", "").startswith(("application/json", "application/octet-stream"))


def _is_not_embedded_elsewhere(request: Request) -> bool:
    """Whether no other site asked for this, as an <img> of a photo would. Any site may link to the page itself."""
    return request.scope["path"] == "/" or request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
