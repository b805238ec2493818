"""Users' text on a terminal or in a spreadsheet stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from lux.core.text import shorten

# Control characters, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, limit: int = 160) -> str:
    return shorten(printable(text).replace("\n", "\\n").replace("\t", " "), limit)


def spreadsheet_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{printable(text)}" if text.lstrip().startswith(("=", "+", "-", "@")) else printable(text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m"
        if minutes >= 60
        else f"{minutes}m{rest:02}s"
        if minutes
        else f"{rest}s"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Columns that are empty in every row are left out. Those in `right` are set flush right."""
    body = [[one_line(cell, 400) for cell in row] for row in rows]
    shown = [n for n in range(len(header)) if any(row[n] for row in body)]
    widths = {n: max(len(row[n]) for row in (header, *body)) for n in shown}
    return [
        "  ".join((row[n].rjust if n in right else row[n].ljust)(widths[n]) for n in shown).rstrip()
        for row in (header, *body)
    ]
