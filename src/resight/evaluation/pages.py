"""HTML pages that load nothing from elsewhere, and in which users' text stays text."""

import base64
import math
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from resight.runtime.files import write_whole

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
_FILTERS: dict[str, Any] = {
    "base64": lambda content: base64.b64encode(content).decode(),
    "score": lambda value: "" if math.isnan(value) else f"{value:.3f}",
    "percent": lambda value, digits=0: "" if math.isnan(value) else f"{value:.{digits}%}",
}
_TEMPLATES.filters.update(_FILTERS)


def write_page(template: str, path: Path, **values: object) -> None:
    """Fill in one of the `templates`, and write the page whole or not at all."""
    write_whole(path, _TEMPLATES.get_template(template).render(values).encode())
