"""`{{ name }}` substitution. Values are inserted once and never read as templates."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

import orjson

# A name is words joined by single spaces, dots or hyphens, as column headings are.
_PLACEHOLDER = re.compile(r"(\\?)\{\{[ \t]*+([^\W\d]\w*+(?:[ .-]\w++)*+)[ \t]*+\}\}")
_OTHER_DOUBLE_BRACES = re.compile(r"\{\{([^{}|\n]++)(?:\|[^{}\n]*+)?\}\}")
_SINGLE_BRACES = re.compile(r"(?<!\{)\{([\w -]++)\}")


@lru_cache(maxsize=512)
def placeholders(template: str) -> tuple[str, ...]:
    """The distinct names in `template`, in order. `\\{{ name }}` is literal text."""
    return tuple(dict.fromkeys(name for escape, name in _PLACEHOLDER.findall(template) if not escape))


def placeholder_lines(template: str) -> dict[str, int]:
    """The line, from 1, on which each name first stands."""
    lines: dict[str, int] = {}
    line, counted_to = 1, 0
    for match in _PLACEHOLDER.finditer(template):
        line += template.count("\n", counted_to, match.start())
        counted_to = match.start()
        if not match[1]:
            lines.setdefault(match[2], line)
    return lines


def near_misses(template: str) -> list[tuple[str, str]]:
    """What looks like a placeholder but is sent as text, such as `{{ a | upper }}`, each with its name.

    `{a}` counts only in a template with no real placeholder, since elsewhere it may be an example.
    """
    rest = _PLACEHOLDER.sub(" ", template)
    misses = [(match[0], match[1].strip()) for match in _OTHER_DOUBLE_BRACES.finditer(rest)]
    if not placeholders(template):
        misses += [(match[0], match[1].strip()) for match in _SINGLE_BRACES.finditer(rest)]
    return misses


def render(template: str, values: Mapping[str, object]) -> str:
    """Fill the placeholders. The caller has checked that `values` has every name."""
    if "{{" not in template:
        return template
    return _PLACEHOLDER.sub(lambda m: m[0][1:] if m[1] else as_text(values[m[2]]), template)


def as_text(value: object) -> str:
    """Text as it is; anything else as JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()
