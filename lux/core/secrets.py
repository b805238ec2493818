"""Keeps keys out of text that is shown or stored."""

from __future__ import annotations

import os
import re
from functools import lru_cache

HIDDEN = "[redacted]"

_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_?\d+)?$|API_KEY_", re.IGNORECASE
)
# What people type to satisfy a server that checks no key. Any of these may be an honest reply.
_PLAIN_WORDS = re.compile(r"[A-Za-z][a-z]{0,14}|[A-Z]{1,15}|(?i:not?[-_ ]?(?:key[-_ ]?)?(?:needed|required))")
# A key shown by its ends, such as `sk-proj-****abcd` or `sk-ab...cd`.
_MASKED = re.compile(r"(?<![\w-])([\w-]*+)(?:\*{2,}+|\.{3,}+|…|•{2,}+)([\w-]*+)", re.ASCII)
_KEY_RUN = re.compile(r"[\w+/=-]{16,}", re.ASCII)

_remembered: set[str] = set()


def remember(secret: str) -> None:
    """Have `redact` hide this from now on."""
    _remembered.add(secret.strip())


def redact(text: str) -> str:
    """Hide the known keys, and those in the environment: whole, escaped, cut short or partly masked.

    For errors and logs. Redact before shortening, since a cut may leave too little to recognise.
    """
    in_environment = (os.environ.get(name, "").strip() for name in os.environ if _names_a_secret(name))
    candidates = _remembered | {value for value in in_environment if not value.startswith(("/", "~/"))}
    secrets = sorted(filter(_is_distinctive, candidates), key=len, reverse=True)
    if not secrets:
        return text
    for secret in secrets:
        text = _spellings(secret).sub(HIDDEN, text)
    text = _MASKED.sub(lambda m: HIDDEN if any(_shows_ends(s, m[1], m[2]) for s in secrets) else m[0], text)
    return _KEY_RUN.sub(lambda m: HIDDEN if any(s.startswith(m[0]) for s in secrets) else m[0], text)


def without(secret: str, text: str) -> str:
    """Hide one whole key, in any spelling. For replies, in which all else must stay as it came."""
    if len(text) < len(secret) or not _is_distinctive(secret):
        return text
    return _spellings(secret).sub(HIDDEN, text)


@lru_cache(maxsize=1024)
def _names_a_secret(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


def _is_distinctive(secret: str) -> bool:
    return len(secret) >= _SHORTEST_SECRET and not _PLAIN_WORDS.fullmatch(secret)


@lru_cache(maxsize=256)
def _spellings(secret: str) -> re.Pattern[str]:
    return re.compile("".join(map(_character_spellings, secret)))


def _character_spellings(character: str) -> str:
    """The character itself, or its escape in a URL, JSON or HTML."""
    if character.isalnum() and character.isascii():
        return character
    code = ord(character)
    in_url = "".join(f"%{byte:02x}" for byte in character.encode(errors="replace"))
    return rf"(?:(?i:{in_url}|\\u{code:04x}|&#x{code:x};|&#{code};)|\\{{0,3}}{re.escape(character)})"


def _shows_ends(secret: str, start: str, end: str) -> bool:
    shown = len(start) + len(end)
    return shown >= (6 if start else 4) and secret.startswith(start) and secret.endswith(end)
