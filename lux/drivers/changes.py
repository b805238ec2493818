"""Find what changed in a folder, and store it by hash. No link is followed."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lux.core.files import Files, is_real_folder
from lux.core.hashing import digest_bytes
from lux.core.secrets import redact
from lux.core.text import storable
from lux.core.transcript import StoredFile
from lux.spec.agent import WorkspaceSpec

MAX_FILES = 10_000


@dataclass(frozen=True, slots=True)
class Entry:
    """Equal for equal content."""

    hash: str = ""
    size: int = 0
    executable: bool = False
    link: str | None = None
    folder: bool = False


State = Mapping[str, Entry]


@dataclass(frozen=True, slots=True)
class Changes:
    files: tuple[StoredFile, ...]
    left_out: int
    state: State


def state_of(files: Files) -> State:
    return {path: Entry(file.hash, len(file.data), file.executable) for path, file in files.items()}


class Keeper:
    """Holds the files of one unit to its limits. Blocks, so it runs on a thread."""

    def __init__(self, spec: WorkspaceSpec, ignores: Callable[[str], bool]) -> None:
        self.blobs: dict[str, bytes] = {}
        self._file_limit = spec.max_file_bytes
        self._room = spec.max_unit_bytes
        self._ignores = ignores

    def changes(self, folder: Path, before: State) -> Changes:
        files: list[StoredFile] = []
        state: dict[str, Entry] = {}
        # Small files first, so that one huge log does not leave the rest no room.
        for path, real, status in sorted(self._walk(folder), key=lambda found: (found[2].st_size, found[0])):
            entry, data = self._read(real, status, before.get(path))
            state[path] = entry
            if entry != before.get(path) and len(files) < MAX_FILES:
                files.append(self._stored(path, entry, data, known=path in before))
        gone = [p for p in before if p not in state and not _passed_over(p, before[p], folder, self._ignores)]
        count = sum(entry != before.get(path) for path, entry in state.items()) + len(gone)
        files += [StoredFile(path, "deleted") for path in gone[: MAX_FILES - len(files)]]
        return Changes(tuple(sorted(files, key=lambda file: file.path)), count - len(files), state)

    def _walk(self, folder: Path) -> Iterator[tuple[str, str, os.stat_result]]:
        waiting = [("", str(folder))] if is_real_folder(folder) else []
        while waiting:
            prefix, real = waiting.pop()
            with suppress(OSError):
                entries = list(os.scandir(real))
                if prefix and not entries:
                    yield prefix[:-1], real, os.lstat(real)
                for entry in entries:
                    path = prefix + storable(entry.name)
                    if entry.is_dir(follow_symlinks=False):
                        waiting += [] if self._ignores(f"{path}/") else [(f"{path}/", entry.path)]
                    elif (entry.is_symlink() or entry.is_file()) and not self._ignores(path):
                        yield path, entry.path, entry.stat(follow_symlinks=False)

    def _read(self, real: str, status: os.stat_result, known: Entry | None) -> tuple[Entry, bytes]:
        size = status.st_size
        if stat.S_ISDIR(status.st_mode):
            return Entry(folder=True), b""
        try:
            if stat.S_ISLNK(status.st_mode):
                return Entry(link=storable(str(Path(real).readlink()))), b""
            with os.fdopen(os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                # Only all of it can show that a large fixture is as it was.
                whole = known is not None and known.size == size and not known.hash.startswith("end")
                wanted = size if whole else min(size, self._file_limit)
                file.seek(size - wanted)
                data = file.read(wanted)
        except OSError:
            data = b""
        hash = digest_bytes(data) if len(data) == size else f"end {digest_bytes(data)} {status.st_mtime_ns}"
        return Entry(hash, size, bool(status.st_mode & stat.S_IXUSR)), data

    def _stored(self, path: str, entry: Entry, data: bytes, *, known: bool) -> StoredFile:
        file = StoredFile(path, "modified" if known else "added", link=entry.link, folder=entry.folder)
        if entry.link is not None or entry.folder:
            return file
        unread = entry.size - len(data)
        data = redact(data.decode("latin-1")).encode("latin-1")
        kept = data[-self._file_limit :]
        if digest_bytes(kept) not in self.blobs:
            kept = kept[max(len(kept) - self._room, 0) :]
            self._room -= len(kept)
        self.blobs[blob := digest_bytes(kept)] = kept
        cut = unread + len(data) - len(kept)
        return replace(file, blob=blob, size=entry.size, cut=cut, executable=entry.executable)


def _passed_over(path: str, entry: Entry, folder: Path, ignores: Callable[[str], bool]) -> bool:
    """A folder that is no longer empty is still there."""
    return ignores(path) or (entry.folder and is_real_folder(folder / path))
