"""Regular expressions that cannot run for ever."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lux.core.text import shorten
from lux.grading.assertion import CannotGrade

if TYPE_CHECKING:
    from regex import Match, Pattern

PATTERN_SECONDS = 2.0


def compiled(pattern: str, *, ignore_case: bool = False) -> Pattern[str]:
    import regex

    try:
        return regex.compile(pattern, regex.IGNORECASE | regex.FULLCASE if ignore_case else 0)
    # Some malformed flags and counts escape the parser as other errors than its own.
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise CannotGrade(
            f"`{shorten(pattern)}` is not a regular expression: {error}. "
            "Put `\\` before a sign that is meant literally."
        ) from None


def search(pattern: str, text: str, *, ignore_case: bool = False) -> Match[str] | None:
    try:
        return compiled(pattern, ignore_case=ignore_case).search(
            text, timeout=PATTERN_SECONDS, concurrent=True
        )
    except (TimeoutError, MemoryError):
        raise _stopped(pattern) from None


def count_matches(pattern: str, text: str, *, ignore_case: bool = False) -> int:
    try:
        matches = compiled(pattern, ignore_case=ignore_case).finditer(
            text, timeout=PATTERN_SECONDS, concurrent=True
        )
        return sum(1 for _ in matches)
    except (TimeoutError, MemoryError):
        raise _stopped(pattern) from None


def _stopped(pattern: str) -> CannotGrade:
    return CannotGrade(
        f"The pattern `{shorten(pattern)}` was stopped after {PATTERN_SECONDS:g} s of backtracking. "
        "Rewrite repeats that can match the same text in many ways, such as `(a|aa)+`."
    )
