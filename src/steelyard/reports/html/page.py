"""Templates, styles and scripts joined into one page that can reach nothing outside itself."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from steelyard.core.words import (
    counted,
    dollars,
    fixed_percent,
    listing,
    number,
    number_span,
    printable,
    seconds,
    signed,
    span,
)
from steelyard.reports.html.entries import LONGEST_TEXT

if TYPE_CHECKING:
    from jinja2 import Environment

_HERE = Path(__file__).parent
_STYLES = ("page.css", "figures.css", "browser.css", "view.css", "mutations.css")
_SCRIPTS = {
    "plain": ("page.js",),
    "runs": ("page.js", "address.js", "runs.js"),
    "cases": ("page.js", "difference.js", "hits.js", "steps.js", "entry.js", "address.js", "browser.js"),
}
# Without a `<`, no text can close its script element or open a comment in it.
_UNSAFE_IN_SCRIPT = re.compile(r"[<\ud800-\udfff]")


def render(template: str, **values: Any) -> Iterator[str]:
    """The page in pieces, so that `entries` may be an iterator that is never held whole."""
    return _environment().get_template(template).generate(values)


def cases_link(**filters: str | None) -> str:
    """The address of the case browser with `show`, `check`, `tag` or `among` set."""
    return f"#cases?{urlencode({name: value for name, value in filters.items() if value}, errors='replace')}"


def view_link(page: str, **query: str) -> str:
    """The address of a page of `view`, from any other."""
    return f"{page}?{urlencode(query, errors='replace')}"


@cache
def sources() -> str:
    """What a page may load, as a Content-Security-Policy says it."""
    digests = (hashlib.sha256(_joined(names).encode()).digest() for names in _SCRIPTS.values())
    scripts = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return f"default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; img-src data:"


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {
        "style": Markup(_joined(_STYLES)),
        "scripts": {kind: Markup(_joined(names)) for kind, names in _SCRIPTS.items()},
        "sources": sources(),
        "served": False,
        "view_link": view_link,
        "cases_link": cases_link,
        "longest_text": LONGEST_TEXT,
    }
    environment.filters |= {function.__name__: function for function in (dollars, listing, counted, seconds, signed)}
    environment.filters |= {
        "percent": fixed_percent,
        "span": lambda interval: span(interval).replace("-", "–"),
        "number": "{:,}".format,
        "value": number,
        "value_span": number_span,
        "plain": "{:g}".format,
        "embedded": lambda value: Markup(_embedded(value)),
    }
    return environment


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((_HERE / "assets" / name).read_text(encoding="utf-8") for name in names)


def _embedded(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _UNSAFE_IN_SCRIPT.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
