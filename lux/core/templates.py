"""`{{ name }}` substitution. Values are inserted once and never read as templates."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

import orjson

# A name is words joined by single spaces, dots or hyphens, as column headings are.
_PLACEHOLDER = re.compile(r"(\\?)\{\{[ \t]*+([^\W\d]\w*+(?:[ .-]\w++)*+)[ \t]*+\}\}")


@lru_cache(maxsize=512)
def placeholders(template: str) -> tuple[str, ...]:
    """The distinct names in `template`, in order. `\\{{ name }}` is literal text."""
    return tuple(dict.fromkeys(name for escape, name in _PLACEHOLDER.findall(template) if not escape))


def placeholder_lines(template: str) -> dict[str, int]:
    """The line, from 1, on which each name first stands."""
    lines: dict[str, int] = {}
    for match in _PLACEHOLDER.finditer(template):
        if not match[1] and match[2] not in lines:
            lines[match[2]] = template.count("\n", 0, match.start()) + 1
    return lines


def render(template: str, values: Mapping[str, object]) -> str:
    """Fill the placeholders. The caller has checked that `values` has every name."""
    if "{{" not in template:
        return template
    return _PLACEHOLDER.sub(lambda m: m[0][1:] if m[1] else as_text(values[m[2]]), template)


def as_text(value: object) -> str:
    """Text as it is; anything else as JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()
