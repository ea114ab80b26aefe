"""Turns templates into pages. Every value is escaped, and has its invisible characters spelled out."""

import hashlib
import time
from base64 import b64encode
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from herma.filters.visible import visible
from herma.wording import counted


class Renderer:
    def __init__(self) -> None:
        # Inline, and allowed by their hashes, so that not even a style sheet is served without a log-in.
        style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("style.css", "script.js"))
        self.policy = (
            f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; img-src data:; "
            "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        )
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            finalize=_shown,
            undefined=StrictUndefined,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals |= {"style": Markup(style), "script": Markup(script)}
        self._templates.filters |= {"when": _when, "count": _count, "cut": _cut}

    def page(self, name: str, status: int = 200, **values: Any) -> HTMLResponse:
        return HTMLResponse(self._templates.get_template(f"{name}.html").render(values), status)


def _source(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else visible(str(value))


def _when(moment: float) -> str:
    local, today = time.localtime(moment), time.localtime()
    shape = "%H:%M:%S" if local[:3] == today[:3] else "%b %d, %H:%M" if local[0] == today[0] else "%Y-%m-%d %H:%M"
    return time.strftime(shape, local)


def _count(number: int, noun: str = "") -> str:
    return counted(number, noun) if noun else f"{number:,}"


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"
