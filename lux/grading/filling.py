"""Fill an assertion's templates where plain text substitution is not enough."""

from __future__ import annotations

import re

from lux.core.templates import as_text, placeholders, render
from lux.grading.assertion import CannotGrade, Values

_ONE_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}")


def sole_placeholder(template: str) -> str | None:
    """The name, if the template is one placeholder and nothing else."""
    names = placeholders(template)
    return names[0] if names and _ONE_PLACEHOLDER.fullmatch(template) else None


def filled_term(template: str, values: Values) -> str:
    """Text to look for, which cannot be empty: every reply holds the empty text."""
    term = render(template, values)
    if not template:
        raise CannotGrade("The value is empty, so it is found in every reply. Give the text to look for.")
    if placeholders(template) and not term.strip():
        raise blank(template)
    return term


def filled_pattern(template: str, values: Values) -> str:
    """A regular expression in which the inserted values are literal text."""
    import regex

    texts = {name: as_text(values[name]) for name in placeholders(template)}
    for name, text in texts.items():
        if not text:
            raise blank(f"{{{{ {name} }}}}")
    return render(template, {name: regex.escape(text) for name, text in texts.items()})


def blank(template: str) -> CannotGrade:
    return CannotGrade(
        f"`{template}` is empty for this case, which leaves nothing to look for. "
        "Fill it in, or give the case assertions of its own."
    )
