"""The routes of the service, as a FastAPI app that BentoML mounts."""

import json
from typing import Annotated, Any

from fastapi import FastAPI, Form, HTTPException, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from resight.data.annotation import Annotation
from resight.data.photos import open_photo
from resight.data.rows import FILES, read_row
from resight.runtime.errors import InputError
from resight.verifier import Verdict, Verifier

MAX_REQUEST_BYTES = 100_000_000
Meta = Annotated[str, Form(description='Annotation columns as a JSON object, such as {"bbox": [10, 20, 300, 200]}')]
Lazily = Annotated[bool, Form(description="Stop early if the pair is clearly no match")]


def create_app(verifier: Verifier, max_bytes: int = MAX_REQUEST_BYTES) -> FastAPI:
    app = FastAPI(title="resight", docs_url=None, redoc_url=None)
    app.add_middleware(_SizeLimit, max_bytes=max_bytes)

    @app.exception_handler(RequestValidationError)
    def name_fields(request: Request, error: RequestValidationError) -> JSONResponse:
        return JSONResponse(
            {"detail": "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())}, 422
        )

    @app.post("/verify")
    def verify(
        a: UploadFile, b: UploadFile, meta_a: Meta = "{}", meta_b: Meta = "{}", cascade: Lazily = False
    ) -> Verdict:
        """Whether two photos show the same animal."""
        return verifier.verify(_annotation("a", a, meta_a), _annotation("b", b, meta_b), cascade=cascade)

    @app.get("/model")
    def model() -> dict[str, Any]:
        """The model card."""
        return verifier.card

    return app


def _annotation(field: str, upload: UploadFile, meta: str) -> Annotation:
    try:
        photo = open_photo(upload.file.read())
    except InputError as error:
        raise HTTPException(422, f"{field}: {error}") from error
    try:
        row = json.loads(meta)
        if not isinstance(row, dict):
            raise InputError("must be a JSON object")
        if set(row) & set(FILES):
            raise InputError("'path' and 'mask' are refused, since the service opens no files")
        return read_row(row, photo)
    except (ValueError, RecursionError, InputError) as error:
        raise HTTPException(422, f"meta_{field}: {error}") from error


class _SizeLimit:
    """Refuses a request as soon as its declared or received length passes the limit."""

    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self.app, self.max_bytes = app, max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared, received = int(dict(scope.get("headers", ())).get(b"content-length", 0)), 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if max(declared, received) > self.max_bytes:
                raise HTTPException(413, f"The request is over the limit of {self.max_bytes:,} bytes.")
            return message

        await self.app(scope, counted, send)
