"""What a proposer may be told about a failure: nothing from a hidden column."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from lux.cases.case import Case
from lux.core.templates import as_text
from lux.grading.grade import Mark
from lux.grading.verdict import assertion_ids, explained, falls_short

_REMOVED = "[hidden]"
# Lengths in letters and digits. Any longer run shared with a hidden value is taken to come from it.
_SHARED_RUN = 10
_SHARED_START = 6
_ELLIPSES = ("…", "...")
# Quoting changes only signs and escapes, so texts are compared by their letters and digits.
_LETTER = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrt])|([^\W_])")


def shown_reasons(case: Case, marks: Sequence[Mark | None]) -> tuple[str, ...]:
    """The distinct reasons of the assertions that fell short, informational ones included."""
    secrets = set(_texts(list(case.hidden.values())))
    reasons = []
    for name, assertion, mark in zip(assertion_ids(case.assertions), case.assertions, marks, strict=True):
        if mark is None or not falls_short(assertion, mark):
            continue
        if mark.unanswered:
            reasons.append(mark.reason)
        elif case.hidden.keys() & assertion.placeholders():
            # A judge may have put the hidden value in other words, which no search would find.
            reasons.append(f"The check `{name}` failed. Its reason is withheld.")
        else:
            reasons.append(_without(secrets, explained(assertion, mark)))
    return tuple(dict.fromkeys(reason for reason in reasons if reason))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif value is not None and (text := as_text(value).strip()):
        yield text


def _without(secrets: set[str], reason: str) -> str:
    if not secrets:
        return reason
    letters, spans = _letters(reason)
    removed = [False] * len(reason)
    for secret in secrets:
        # A value that holds a backslash reads differently once it has been quoted.
        forms = {_letters(form)[0] for form in (secret, secret.replace("\\", " "))} - {""}
        found = [match.span() for match in re.finditer(re.escape(secret), reason)] if not forms else []
        for form in forms:
            found += [(spans[a][0], spans[b - 1][1]) for a, b in _shared(form, letters, spans, reason)]
        for start, end in found:
            removed[start:end] = [True] * (end - start)
    runs = groupby(zip(removed, reason, strict=True), key=lambda pair: pair[0])
    return "".join(_REMOVED if gone else "".join(char for _, char in run) for gone, run in runs)


def _letters(text: str) -> tuple[str, list[tuple[int, int]]]:
    """The letters and digits without case, and where in `text` each stands."""
    letters, spans = [], []
    for match in _LETTER.finditer(text):
        code = match[1] or match[2]
        for letter in filter(str.isalnum, (chr(int(code, 16)) if code else match[3] or "").casefold()):
            letters.append(letter)
            spans.append(match.span())
    return "".join(letters), spans


def _shared(
    secret: str, letters: str, spans: list[tuple[int, int]], reason: str
) -> Iterator[tuple[int, int]]:
    """Ranges of `letters` that are the secret, its start, or a long run from inside it."""

    def is_edge(index: int) -> bool:
        if index in (0, len(letters)) or spans[index - 1][1] != spans[index][0]:
            return True
        # Scripts without spaces show no edges, and `42` is still there in `42kg`.
        pair = letters[index - 1 : index + 1]
        return not pair.isascii() or pair[0].isdigit() != pair[1].isdigit()

    runs = {secret[start : start + _SHARED_RUN] for start in range(len(secret) - _SHARED_RUN + 1)}
    for start in range(len(letters)):
        if letters[start : start + _SHARED_RUN] in runs:
            yield start, start + _SHARED_RUN
        for length in range(1, min(len(secret), _SHARED_RUN) + 1):
            end = start + length
            if letters[start:end] != secret[:length]:
                break
            whole = length == len(secret) or reason.startswith(_ELLIPSES, spans[end - 1][1])
            if length >= _SHARED_START or (whole and is_edge(start) and is_edge(end)):
                yield start, end
