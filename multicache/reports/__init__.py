"""Self-contained HTML pages, in which users' text stays text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from multicache.errors import InputError

_PAGES = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(path: Path, template: str, /, **facts: Any) -> None:
    """Fill in one of `templates/`, each of which extends `base.html`, and write it to `path`."""
    page = _PAGES.get_template(template).render(facts)
    try:
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"The report {str(path)!r} cannot be written: {error.strerror}") from error
