"""Templates to pages. Everything is escaped, and the page's own policy lets no other script or style run."""

from __future__ import annotations

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from lux.core.money import dollars
from lux.core.version import __version__
from lux.reports.summary import score_text
from lux.reports.text import counted, duration, one_line, printable

_SCRIPTS = ("elements.js", "unit.js", "grid.js", "live.js")


def render(template: str, *, served: bool, **values: object) -> str:
    """`served` is whether `lux view` is behind the page. A file may reach nothing at all."""
    style = _static("style.css")
    script = Markup('"use strict";\n') + Markup("\n").join(map(_static, _SCRIPTS))
    reach = "'self'" if served else "'none'"
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        f"base-uri 'none'; connect-src {reach}; form-action {reach}"
    )
    page = _environment().get_template(template)
    return page.render(served=served, style=style, script=script, policy=policy, **values)


def script_json(value: object) -> bytes:
    """JSON that cannot end the `<script>` that it stands in."""
    return orjson.dumps(value).replace(b"<", b"\\u003c")


def prose(text: str) -> Markup:
    """One of lux's own sentences, where names stand between backticks."""
    parts = re.split(r"`([^`]+)`", printable(text))
    return Markup().join(Markup("<code>%s</code>") % p if n % 2 else escape(p) for n, p in enumerate(parts))


@cache
def _static(name: str) -> Markup:
    return Markup((files(__package__) / "static" / name).read_text(encoding="utf-8"))


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals["version"] = __version__
    environment.filters |= {
        "prose": prose,
        "dollars": dollars,
        "counted": counted,
        "duration": duration,
        "one_line": one_line,
        "score": score_text,
        "number": "{:,}".format,
        "percent": lambda share: f"{share * 100:.2f}%",
    }
    return environment
