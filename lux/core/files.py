"""Files held in memory, and writing them into a folder that no link can lead out of."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from lux.core.hashing import digest, digest_bytes

_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool = False

    @cached_property
    def hash(self) -> str:
        return digest_bytes(self.data)


Files = Mapping[str, File]
"""By POSIX path."""


def files_digest(files: Files) -> str:
    return digest("files/1", {path: (file.hash, file.executable) for path, file in files.items()})


def inside(path: str) -> str | None:
    """The path in its plain form, or None if it could lead out of the folder that it starts from."""
    pure = PurePosixPath(path)
    return None if pure.is_absolute() or ".." in pure.parts or "\0" in path else pure.as_posix()


def cleared(folder: Path, path: str) -> Path:
    """Make way for a new entry at `path`. A link or a file where a folder must be is replaced."""
    if inside(path) in (None, "."):
        raise ValueError(f"`{path}` is not a path inside the folder.")
    *parents, name = PurePosixPath(path).parts
    for part in parents:
        folder /= part
        if not is_real_folder(folder):
            folder.unlink(missing_ok=True)
            folder.mkdir()
    remove(folder / name)
    return folder / name


def write_files(files: Files, folder: Path) -> None:
    for path, file in files.items():
        try:
            # Creating a name that is not there follows no link, so the usual case needs no clearing.
            made = None if "/" in path else os.open(f"{folder}/{path}", _NEW, 0o666)
        except FileExistsError:
            made = None
        with os.fdopen(os.open(cleared(folder, path), _NEW, 0o666) if made is None else made, "wb") as target:
            target.write(file.data)
            if file.executable:
                os.fchmod(target.fileno(), 0o755)


def is_real_folder(path: Path) -> bool:
    try:
        return stat.S_ISDIR(path.lstat().st_mode)
    except OSError:
        return False


def remove(path: Path) -> None:
    """Whatever is there, folders that were made read-only included. Links are not followed."""
    if not is_real_folder(path):
        path.unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
        if is_real_folder(path):
            _make_writable(path)
            shutil.rmtree(path, ignore_errors=True)


def _make_writable(folder: Path) -> None:
    with suppress(OSError):
        folder.chmod(0o700)
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                _make_writable(Path(entry.path))
