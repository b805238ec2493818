"""What lux asks of the user's repository. Git need not be installed."""

from __future__ import annotations

import os
import re
from pathlib import Path

from lux.core.process import run_command


def repository_of(folder: Path) -> Path | None:
    """The top of the working tree that holds `folder`."""
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


async def head_commit(folder: Path) -> str | None:
    if repository_of(folder) is None:
        return None
    try:
        finished = await run_command(["git", "rev-parse", "--verify", "--quiet", "HEAD"], folder, timeout=10)
    except OSError:
        return None
    commit = re.search(r"^[0-9a-f]{40,64}$", finished.output, re.MULTILINE)
    return commit[0] if commit and finished.code == 0 else None
