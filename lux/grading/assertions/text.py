"""Assertions on the reply's text."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from typing import Annotated, ClassVar, Self

import orjson
from pydantic import Field, model_validator

from lux.core.templates import as_text, render
from lux.grading.assertion import Assertion, CannotGrade, Check, Finding, Marker, Template, Values, quoted
from lux.grading.filling import blank, filled_pattern, filled_term, sole_placeholder
from lux.grading.grade import Mark, Run
from lux.grading.patterns import compiled, search
from lux.grading.tools import Tools
from lux.spec.base import OneOrMore

_CLOSING_QUOTE = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "„": "“", "«": "»", "「": "」"}
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


def comparable(text: str, ignore_case: bool) -> str:
    """Text in which an accent is the same whether it was typed as one character or two."""
    return unicodedata.normalize("NFC", text.casefold() if ignore_case else text)


def normalized(text: str) -> str:
    """Without case, outer spaces and quotes, or a final full stop on either side of the quotes."""
    text, stop_removed = text.strip(), False
    for _ in range(8):
        if not stop_removed and len(text) > 1 and text[-1] in ".。":
            text, stop_removed = text[:-1].rstrip(), True
        elif len(text) > 1 and _CLOSING_QUOTE.get(text[0]) == text[-1]:
            text = text[1:-1].strip()
        else:
            break
    return comparable(text, ignore_case=True)


class TextCheck(Check):
    ignore_case: bool = False

    def _finding(self, holds: bool, expectation: str, run: Run) -> Finding:
        return Finding(holds, expectation + (" in any case" if self.ignore_case else ""), quoted(run.output))


class Equals(TextCheck):
    """The reply is `value`."""

    value: Template
    normalize: bool = False
    """Ignore case, outer spaces and quotes, and a final full stop."""

    def templates(self) -> tuple[str, ...]:
        return (self.value,)

    def expects_empty(self, values: Values) -> bool:
        return not self.negated and not render(self.value, values).strip()

    def examine(self, run: Run) -> Finding:
        value = render(self.value, run.values)
        holds = value == run.output or self._form(value) == self._form(run.output)
        return self._finding(holds, f"equal {quoted(value)}", run)

    def _form(self, text: str) -> str:
        return normalized(text) if self.normalize else comparable(text, self.ignore_case)


class Contains(TextCheck):
    """The reply holds `value`."""

    value: Template

    def templates(self) -> tuple[str, ...]:
        return (self.value,)

    def check_values(self, values: Values) -> None:
        filled_term(self.value, values)

    def examine(self, run: Run) -> Finding:
        term = filled_term(self.value, run.values)
        holds = comparable(term, self.ignore_case) in comparable(run.output, self.ignore_case)
        return self._finding(holds, f"contain {quoted(term)}", run)


class TermsCheck(TextCheck):
    value: Annotated[tuple[Template, ...], OneOrMore, Field(min_length=1)]
    """The terms. A placeholder whose value is a list stands for its items."""

    def templates(self) -> tuple[str, ...]:
        return self.value

    def check_values(self, values: Values) -> None:
        self._terms(values)

    def _terms(self, values: Values) -> list[str]:
        return [term for template in self.value for term in _expanded(template, values)]

    def _found_and_missing(self, run: Run) -> tuple[list[str], list[str]]:
        output = comparable(run.output, self.ignore_case)
        held = {term: comparable(term, self.ignore_case) in output for term in self._terms(run.values)}
        return [term for term in held if held[term]], [term for term in held if not held[term]]


class ContainsAny(TermsCheck):
    """The reply holds at least one of the terms in `value`."""

    def examine(self, run: Run) -> Finding:
        found, missing = self._found_and_missing(run)
        return self._finding(bool(found), f"contain {_listed(found or missing, 'or')}", run)


class ContainsAll(TermsCheck):
    """The reply holds every term in `value`."""

    def examine(self, run: Run) -> Finding:
        found, missing = self._found_and_missing(run)
        return self._finding(not missing, f"contain {_listed(missing or found, 'and')}", run)


def _expanded(template: str, values: Values) -> list[str]:
    name = sole_placeholder(template)
    value = values[name] if name else None
    # `expected` and every CSV cell are text, so a list in one of them is JSON.
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(value)
    if not isinstance(value, list | tuple):
        return [filled_term(template, values)]
    terms = [as_text(item) for item in value]
    if not terms or not all(term.strip() for term in terms):
        raise blank(template)
    return terms


def _listed(terms: list[str], word: str) -> str:
    more = [f"{len(terms) - 10} more"] if len(terms) > 10 else []
    return f" {word} ".join([quoted(term, 80) for term in terms[:10]] + more)


class Regex(TextCheck):
    """The regular expression `value` matches somewhere in the reply."""

    value: Template
    slow: ClassVar[bool] = True

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        try:
            self.check_values(dict.fromkeys(self.placeholders(), "x"))
        except CannotGrade as error:
            raise ValueError(str(error)) from None
        return self

    def templates(self) -> tuple[str, ...]:
        return (self.value,)

    def check_values(self, values: Values) -> None:
        filled_term(self.value, values)
        compiled(filled_pattern(self.value, values))

    def examine(self, run: Run) -> Finding:
        pattern = filled_pattern(self.value, run.values)
        match = search(pattern, run.output, ignore_case=self.ignore_case)
        return self._finding(match is not None, f"match {quoted(pattern)}", run)


class TokenF1(Assertion):
    """Scores the F1 of the words that the reply shares with `value`."""

    value: Template

    def templates(self) -> tuple[str, ...]:
        return (self.value,)

    def check_values(self, values: Values) -> None:
        if not _words(render(self.value, values)):
            raise CannotGrade(f"`{self.value}` has no words to compare with. Give the reference text.")

    def load(self, tools: Tools) -> Marker:
        return Marker(self._mark)

    async def _mark(self, run: Run) -> Mark:
        self.check_values(run.values)
        value = render(self.value, run.values)
        wanted, given = _words(value), _words(run.output)
        shared = (wanted & given).total()
        reason = (
            f"Expected {'none of ' if self.negated else ''}the words of {quoted(value)}; received "
            f"{quoted(run.output)}, which has {shared} of those {wanted.total()} among its {given.total()}."
        )
        return Mark(self.oriented(2 * shared / (wanted.total() + given.total())), reason=reason)


def _words(text: str) -> Counter[str]:
    # Unlike `re`, it counts combining marks as part of a word, as Hindi and Thai need.
    import regex

    return Counter(regex.findall(r"\w+", _UNSPACED.sub(r" \g<0> ", comparable(text, ignore_case=True))))
