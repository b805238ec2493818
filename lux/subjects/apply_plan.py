"""What must change on disk, byte for byte, for the user's files to hold another candidate."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lux.core.errors import InputError, Location, Problems
from lux.core.text import decode, read_bytes
from lux.subjects.candidate import Candidate
from lux.subjects.saving import line_ending, saved_like, with_newlines
from lux.subjects.snapshot import real_path


@dataclass(frozen=True)
class Saved:
    """A file as it is on disk. A link's data is its target."""

    data: bytes
    mode: int

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


@dataclass(frozen=True)
class FileChange:
    path: str
    """From the subject's root, with links resolved."""
    before: Saved | None
    after: Saved | None

    @property
    def kind(self) -> str:
        return "added" if self.before is None else "removed" if self.after is None else "changed"


def shown(path: Path) -> str:
    return min(os.path.relpath(path), str(path), key=len)


def read_saved(path: Path) -> Saved | None:
    """None if there is nothing there. Does not follow a link."""
    if not os.path.lexists(path):
        return None
    mode = path.lstat().st_mode
    return Saved(os.fsencode(path.readlink()) if stat.S_ISLNK(mode) else read_bytes(path, shown(path)), mode)


def differences(root: Path, candidate: Candidate, other: Candidate) -> Iterator[tuple[str, str]]:
    """Each file of either candidate that is not as `candidate` has it, and what became of it."""
    for path in sorted({*candidate.contents, *other.contents}):
        if path not in candidate.contents:
            if os.path.lexists(root / path):
                yield path, "created"
        elif not os.path.lexists(root / path):
            yield path, "removed"
        elif not _holds(_present(root / path), candidate, path):
            yield path, "edited"


def changes(root: Path, old: Candidate, new: Candidate) -> list[FileChange]:
    """Where a file is no longer as `old` has it, `before` is what it would be if it were."""
    paths = [
        path
        for path in sorted({*old.contents, *new.contents})
        if old.contents.get(path) != new.contents.get(path)
        or (path in old.executables) != (path in new.executables)
    ]
    endings = {line_ending(each.data) for path in old.files if (each := _present(root / path))} - {None}
    usual = (endings.pop() if len(endings) == 1 else None) or "\n"
    problems, found = Problems(), dict[str, FileChange]()
    for path in paths:
        with problems.collect(Location(shown(root / path))):
            change = _change(root, path, old, new, usual)
            if found.setdefault(change.path, change) != change:
                raise InputError(f"It is one file with `{change.path}`, by a link. Put a copy in its place.")
    problems.raise_any()
    return [change for change in found.values() if change.before != change.after]


def _change(root: Path, path: str, old: Candidate, new: Candidate, ending: str) -> FileChange:
    whole = root / path
    # A link is written through, but removed itself.
    real = real_path(whole) if path in new.contents else real_path(whole.parent) / whole.name
    if not real.is_relative_to(root):
        raise InputError(
            "It lies behind a link that leads out of the subject. Put a copy in the link's place."
        )
    name = real.relative_to(root).as_posix()
    if path not in new.contents and real.is_symlink():
        return FileChange(name, read_saved(real), None)
    present = _present(real) if path in old.contents else None
    before = present if _holds(present, old, path) else _saved(old, path, present, shown(whole), ending)
    after = _saved(new, path, before, shown(whole), ending)
    if before and after and (path in old.executables) != (path in new.executables):
        runnable = (after.mode & 0o444) >> 2 if path in new.executables else 0
        after = Saved(after.data, after.mode & ~0o111 | runnable)
    return FileChange(name, before, after)


def _saved(candidate: Candidate, path: str, like: Saved | None, shown_as: str, ending: str) -> Saved | None:
    if path not in candidate.contents:
        return None
    runs = path in candidate.executables
    mode = like.mode if like else stat.S_IFREG | (0o777 if runs else 0o666)
    if path in candidate.binaries:
        return Saved(candidate.binaries[path], mode)
    # A script's first line breaks with a CR on it.
    data = saved_like(candidate.files[path], like.data if like else b"", shown_as, "\n" if runs else ending)
    return Saved(data, mode)


def _present(path: Path) -> Saved | None:
    real = real_path(path)
    return read_saved(real) if os.path.isfile(real) else None  # noqa: PTH113 (never raises)


def _holds(saved: Saved | None, candidate: Candidate, path: str) -> bool:
    """A change of line endings or encoding alone is no edit: the model would be sent the same."""
    if saved and path in candidate.files:
        with suppress(InputError):
            return decode(saved.data, path) == with_newlines(candidate.files[path])
    return saved is not None and saved.data == candidate.binaries.get(path)
