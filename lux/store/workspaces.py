"""Where a run keeps its units' workspaces."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import quote

from lux.core.hashing import digest

_LONGEST_NAME = 120


def kept_workspace(run: Path, candidate: str, profile: str, case: str, repetition: int) -> Path:
    name = quote(case, safe="")
    if len(name) > _LONGEST_NAME or name != name.lower():  # macOS takes `A` and `a` for one name.
        name = f"{name[:_LONGEST_NAME]}-{digest('workspace/1', case)[:8]}"
    return run / "workspaces" / candidate / profile / f"{name}-{repetition}"
