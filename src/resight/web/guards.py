"""The API key that guards the service and a shared review page.

The script in every built Bento imports `KeyGuard` from here, so both keep their names.
"""

import base64
import secrets
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from resight.web.errors import Refused

HEALTH_PATHS = ("/readyz", "/livez", "/healthz")  # open to all, since an orchestrator's probes carry no key


@dataclass
class KeyGuard:
    """Middleware that answers 401 to a request without the key. An empty key lets everything through.

    The key may come as a bearer token, as `X-API-Key`, or as the password that a browser asks for.
    """

    app: ASGIApp
    key: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the request on to the app, or refuse it."""
        if self._allows(scope):
            await self.app(scope, receive, send)
        else:
            refusal = Refused("Authorization", "needs the service's API key", 401).response()
            await refusal(scope, receive, send)

    def _allows(self, scope: Scope) -> bool:
        if not self.key or scope["type"] != "http" or scope["path"] in HEALTH_PATHS:
            return True
        return secrets.compare_digest(_offered_key(Headers(scope=scope)), self.key.encode())


def _offered_key(headers: Headers) -> bytes:
    """Return the key in a request's headers, as the bytes that the client sent. It is empty if there is none."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):  # it is not Base64
            _user, _, password = base64.b64decode(token).partition(b":")
            return password
    return headers.get("x-api-key", token).strip().encode("latin-1")  # Starlette decoded the header as Latin-1
