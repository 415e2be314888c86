"""What the service and the review app share: their pages, which may load nothing from elsewhere."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from resight.runtime.version import __version__
from resight.web.errors import explain_errors

PAGES = Path(__file__).with_name("pages")
POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"


def create_site(page: str, **options: Any) -> FastAPI:
    """An app with that page at `/`. FastAPI's own pages of docs are off, since they fetch scripts."""
    app = FastAPI(title="resight", version=__version__, docs_url=None, redoc_url=None, **options)
    app.mount("/pages", StaticFiles(directory=PAGES))
    explain_errors(app)

    @app.get("/", response_class=HTMLResponse, summary="A page for people")
    async def index() -> HTMLResponse:
        return HTMLResponse((PAGES / page).read_bytes(), headers={"Content-Security-Policy": POLICY})

    return app
