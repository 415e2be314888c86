"""The API key that guards the service and a shared review page."""

import base64
import secrets
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from resight.web.errors import Refused

HEALTH = ("/readyz", "/livez", "/healthz")


@dataclass
class KeyGuard:
    """Takes the key as a bearer token, as `X-API-Key`, or as the password that a browser asks for."""

    app: ASGIApp
    key: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = self.key and scope["type"] == "http" and scope["path"] not in HEALTH
        if guarded and not secrets.compare_digest(_offered(Headers(scope=scope)), self.key.encode()):
            return await Refused("Authorization", "needs the service's API key", 401).response()(scope, receive, send)
        await self.app(scope, receive, send)


def _offered(headers: Headers) -> bytes:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(token).partition(b":")[2]
    return headers.get("x-api-key", token).strip().encode("latin-1")
