"""The files of a first campaign, before they are written."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from lux.core.yaml_source import Unquoted, resolved


@dataclass(frozen=True)
class Starter:
    files: Mapping[str, str]
    """By path from the folder."""
    campaigns: tuple[str, ...]
    notices: tuple[str, ...] = ()


def scalar(text: str) -> str:
    """The text as YAML, in quotes only if it needs them."""
    plain = re.fullmatch(r"[\w/][\w./-]*", text) and resolved(Unquoted(text)) == text
    return text if plain else orjson.dumps(text).decode()
