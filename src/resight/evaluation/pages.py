"""HTML pages that load nothing from elsewhere, and in which users' text stays text."""

import base64
import math
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from resight.runtime.files import write_whole

_FILTERS: dict[str, Any] = {
    "base64": lambda content: base64.b64encode(content).decode(),
    "score": lambda value: "" if math.isnan(value) else f"{value:.3f}",
    "percent": lambda value, digits=0: "" if math.isnan(value) else f"{value:.{digits}%}",
}


def write_page(template: str, path: Path, package: str | None = None, /, **values: object) -> None:
    """Fill in one of the `templates` of this package or another, and write the page whole or not at all."""
    write_whole(path, _templates_of(package or __package__).get_template(template).render(values).encode())


@cache
def _templates_of(package: str) -> Environment:
    templates = Environment(loader=PackageLoader(package), autoescape=True, undefined=StrictUndefined)
    templates.filters.update(_FILTERS)
    return templates
