"""HTML pages that load nothing from elsewhere, and in which users' text stays text."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from resight.runtime.files import write_whole

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)


def write_page(template: str, path: Path, **values: object) -> None:
    write_whole(path, _TEMPLATES.get_template(template).render(values).encode())
