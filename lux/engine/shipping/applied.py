"""The records behind `lux apply --undo`: `.lux/applied/N.json`, each with its files before and after."""

from __future__ import annotations

import base64
import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import orjson

from lux.core.atomic import write_atomically
from lux.core.errors import InputError, IntegrityError
from lux.core.hashing import digest
from lux.store.folder import StateFolder
from lux.subjects import apply_swap
from lux.subjects.apply_plan import FileChange, Saved

FORMAT = 1


@dataclass(frozen=True)
class Applied:
    campaign: str
    run: str
    candidate: str
    root: Path
    changes: tuple[FileChange, ...]


class Records:
    """Good inside `hold_records`."""

    def __init__(self, state: StateFolder, lock: int | None) -> None:
        self._state, self._folder, self._lock = state, state.path / "applied", lock

    def done(self) -> Iterator[tuple[Path, Applied]]:
        """The latest first."""
        return ((path, self._read(path)) for path in self._numbered(".json"))

    def cut_short(self) -> list[tuple[Path, Applied]]:
        return [(path, self._read(path)) for path in self._numbered(".pending")]

    def apply(self, applied: Applied) -> None:
        number = max((int(path.stem) for path in self._numbered(".json")), default=0) + 1
        write_atomically(path := self._folder / f"{number}.pending", self._encode(applied))
        self.swap("apply", path, applied)

    def swap(self, action: Literal["apply", "undo", "recover"], path: Path, applied: Applied) -> None:
        if (fault := self._run(action, path, applied.root)) is None:
            return
        if action == "apply" and path.with_suffix(".json").exists():
            return
        pending = path.with_suffix(".pending")
        recovered = pending.exists() and self._run("recover", pending, applied.root) is None
        if recovered and action != "apply":
            return
        if pending.exists():
            raise InputError(
                f"Cannot write {fault}. Some files may be changed and others not: mend that, "
                "and `lux apply --undo` puts them all back."
            )
        raise InputError(f"Cannot write {fault}. No file was changed.")

    def _run(self, action: str, path: Path, root: Path) -> str | None:
        """Unlike lux's other children, this one must outlive a kill. It holds the lock until it ends."""
        assert self._lock is not None
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", apply_swap.__file__, action, path, root],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            pass_fds=[self._lock],
        )
        said = child.communicate()[1].decode(errors="replace").strip()
        return (said or f"{root}: the writer was killed") if child.returncode else None

    def _numbered(self, suffix: str) -> list[Path]:
        paths = (path for path in self._folder.glob(f"*{suffix}") if path.stem.isdecimal())
        return sorted(paths, key=lambda path: int(path.stem), reverse=True)

    def _encode(self, applied: Applied) -> bytes:
        root = applied.root
        parents = {parent for change in applied.changes for parent in Path(change.path).parents}
        body = {
            "campaign": applied.campaign,
            "run": applied.run,
            "candidate": applied.candidate,
            "root": str(root),
            "root_from_state": os.path.relpath(root, self._state.path),
            "folders": sorted(each.as_posix() for each in parents if not os.path.lexists(root / each)),
            "files": [
                {"path": each.path, "before": _encoded(each.before), "after": _encoded(each.after)}
                for each in applied.changes
            ],
        }
        return orjson.dumps({"format": FORMAT, "hash": digest("applied/1", body), **body})

    def _read(self, path: Path) -> Applied:
        try:
            body = orjson.loads(path.read_bytes())
            if (version := body.pop("format")) != FORMAT:
                raise InputError(f"{path} has format {version}, and this lux reads {FORMAT}. Upgrade lux.")
            intact = body.pop("hash") == digest("applied/1", body)
        except (ValueError, LookupError, TypeError, AttributeError):
            intact = False
        if not intact:
            raise IntegrityError(f"{path} is damaged, so it cannot be undone. Restore it, or delete it.")
        changes = tuple(
            FileChange(f["path"], _decoded(f["before"]), _decoded(f["after"])) for f in body["files"]
        )
        # The relative path holds if the state moved with the files, the absolute one if it moved alone.
        roots = [(self._state.path / body["root_from_state"]).resolve(), Path(body["root"])]
        names = [change.path for change in changes if change.after]
        root = next((r for r in roots if any(os.path.lexists(r / name) for name in names or ["."])), roots[0])
        return Applied(body["campaign"], body["run"], body["candidate"], root, changes)


def _encoded(saved: Saved | None) -> dict[str, str] | None:
    return {"data": base64.b64encode(saved.data).decode(), "mode": f"{saved.mode:o}"} if saved else None


def _decoded(stored: Mapping[str, str] | None) -> Saved | None:
    return Saved(base64.b64decode(stored["data"]), int(stored["mode"], 8)) if stored else None


@contextmanager
def hold_records(state: StateFolder, *, writable: bool) -> Iterator[Records]:
    """Waits for another `lux apply`, or for the writer of one that was killed."""
    if not writable or not state.path.exists():
        yield Records(state, None)
        return
    (folder := state.path / "applied").mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Records(state, lock.fileno())
