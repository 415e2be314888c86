"""The skeleton of the service and of the review app: a page at `/`, its scripts and styles, and errors as JSON."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from resight.runtime.version import __version__
from resight.web.errors import explain_errors

PAGES = Path(__file__).with_name("pages")
#: A page may load nothing from another host, and no other site may frame it.
CONTENT_SECURITY_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'"


def create_site(page: str, **options: Any) -> FastAPI:
    """Return an app that shows one file of `PAGES` at `/`. `options` are those of `FastAPI`.

    FastAPI's own documentation pages are off, since they fetch scripts from another host.
    """
    app = FastAPI(title="resight", version=__version__, docs_url=None, redoc_url=None, **options)
    app.mount("/pages", StaticFiles(directory=PAGES))
    explain_errors(app)
    add_page(app, "/", page, summary="A page for people")
    return app


def add_page(app: FastAPI, path: str, page: str, **options: Any) -> None:
    """Show a file of `PAGES` at a path. `options` are those of a route."""

    @app.get(path, response_class=HTMLResponse, **options)
    async def index() -> HTMLResponse:
        return HTMLResponse((PAGES / page).read_bytes(), headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY})
