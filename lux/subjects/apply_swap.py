"""Write all the files of a record, or none. Run as `apply_swap.py apply|undo|recover RECORD ROOT`.

No file system changes several files in one step. So this is a process of its own, which finishes in a moment
even if lux is killed; if it is killed too, the record stays `.pending`, and `recover` takes the files back.
It needs only the standard library, so that it starts at once.
"""

from __future__ import annotations

import base64
import json
import os
import signal
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple


class Version(NamedTuple):
    data: bytes
    mode: int


class Step(NamedTuple):
    path: Path
    source: Version | None
    target: Version | None

    @property
    def scratch(self) -> Path:
        # Short enough for any name, and the same each time, so that `recover` can clear it away.
        return self.path.with_name(f".{sha256(os.fsencode(self.path.name)).hexdigest()[:16]}.lux-new")

    def reversed(self) -> Step:
        return Step(self.path, self.target, self.source)

    def is_due(self) -> bool:
        if not os.path.lexists(self.path):
            return self.source is None
        data = os.fsencode(self.path.readlink()) if self.path.is_symlink() else self.path.read_bytes()
        return self.source is not None and data == self.source.data


def main(action: str, record: Path, root: Path) -> None:
    stored = json.loads(record.read_bytes())
    steps = [
        Step(root / each["path"], _version(each["before"]), _version(each["after"]))
        for each in stored["files"]
    ]
    if action != "apply":
        steps = [step.reversed() for step in steps]
    done, pending = record.with_suffix(".json"), record.with_suffix(".pending")
    folders = [root / name for name in stored["folders"]]
    _clear(steps, [])
    record.replace(pending)
    _sync([record.parent])
    try:
        if action == "recover":
            steps = [step for step in steps if step.is_due()]
        _stage(steps, new_files=action == "apply")
        if late := [step.path for step in steps if not step.is_due()]:
            raise OSError(0, "It changed just now", str(late[0]))
        _swap(steps)
    except OSError:
        if action != "recover":
            _take_back(steps)
            pending.unlink() if action == "apply" else pending.replace(done)
        raise
    finally:
        _clear(steps, folders)
    pending.replace(done) if action == "apply" else pending.unlink()
    _sync([record.parent])


def _version(stored: dict[str, str] | None) -> Version | None:
    return Version(base64.b64decode(stored["data"]), int(stored["mode"], 8)) if stored else None


def _stage(steps: Iterable[Step], *, new_files: bool = False) -> None:
    """All that can fail for lack of space or rights happens here, before any file is touched."""
    for step in steps:
        if step.target is None:
            continue
        step.path.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(step.target.mode):
            step.scratch.symlink_to(os.fsdecode(step.target.data))
            continue
        mode = stat.S_IMODE(step.target.mode)
        with os.fdopen(os.open(step.scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(step.target.data)
            file.flush()
            with suppress(OSError):
                owner = step.path.lstat()
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
            if step.source or not new_files:  # A new file's mode is left to the umask.
                os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())


def _swap(steps: list[Step]) -> None:
    for step in steps:
        step.scratch.replace(step.path) if step.target else step.path.unlink()
    _sync({step.path.parent for step in steps})


def _take_back(steps: list[Step]) -> None:
    _clear(steps, [])
    back = [step.reversed() for step in steps if step.reversed().is_due()]
    _stage(back)
    _swap(back)


def _clear(steps: Iterable[Step], folders: Iterable[Path]) -> None:
    """Scratch files, and those of the folders made for new files that are now empty."""
    for step in steps:
        with suppress(OSError):
            step.scratch.unlink()
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _sync(folders: Iterable[Path]) -> None:
    for folder in folders:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    try:
        main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    except OSError as error:
        name = Path(error.filename2 or error.filename or sys.argv[3])
        sys.exit(f"{name.parent if name.suffix == '.lux-new' else name}: {error.strerror}")
