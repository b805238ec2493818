"""A `CODEX_HOME` in the user's cache folder: Codex sets up its sandbox only outside the temporary one."""

from __future__ import annotations

import fcntl
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from lux.core.errors import InputError
from lux.core.files import remove
from lux.models.provider import Refused

# Time for a new folder's owner to lock it.
_GRACE_SECONDS = 60


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lux", "codex").absolute()


def check_cache_folder() -> None:
    if _cache_folder().resolve().is_relative_to(Path(tempfile.gettempdir()).resolve()):
        raise InputError(
            f"Codex's sandbox needs a folder outside the temporary one, unlike `{_cache_folder()}`. "
            "Set $XDG_CACHE_HOME to another, or give the profile a `sandbox`."
        )


class CodexHome:
    """It only links to the login, so that one left behind by `kill -9` holds no secret."""

    def __init__(self, furnished: Path) -> None:
        try:
            (parent := _cache_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
            _sweep(parent)
            self.path = Path(tempfile.mkdtemp(prefix="", dir=parent))
            for file in furnished.iterdir():
                (self.path / file.name).symlink_to(file)
            self._lock = _locked(self.path)
        except OSError as error:
            raise Refused(
                f"Cannot make a home for Codex: {error}. Set $XDG_CACHE_HOME.", retry=False
            ) from None

    def close(self) -> None:
        remove(self.path)
        os.close(self._lock)


def _locked(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _sweep(parent: Path) -> None:
    """Remove the homes whose owners have died."""
    for folder in parent.iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _GRACE_SECONDS:
                os.close(_locked(folder))
                remove(folder)
