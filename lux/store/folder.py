"""The state folder, `.lux/`, and where each thing lives in it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from lux.core.atomic import write_atomically
from lux.core.errors import InputError, IntegrityError

FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def state(self) -> StateFolder:
        return StateFolder(self.path.parent.parent)

    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    @property
    def snapshot(self) -> Path:
        return self.path / "snapshot.json"

    @property
    def settings(self) -> Path:
        return self.path / "settings.json"

    @property
    def dropped(self) -> Path:
        """All that `lux gc` leaves of a run. Others may use its results, so its id is not given again."""
        return self.path / "dropped"

    @property
    def lock(self) -> Path:
        # Outside the run's folder, so that the run can be locked while it is made or removed.
        return self.state.path / "locks" / self.id


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @classmethod
    def choose(cls, given: str | os.PathLike[str] | None, campaign_folder: Path) -> StateFolder:
        """The folder asked for, else `LUX_HOME`, else `.lux` beside the campaign."""
        chosen = given or os.environ.get("LUX_HOME") or campaign_folder / ".lux"
        state = cls(Path(chosen).expanduser().resolve())
        state.check_format()
        return state

    @property
    def database(self) -> Path:
        return self.path / "store.sqlite"

    @property
    def store_lock(self) -> Path:
        """Held while the database is set up, and by `lux gc`, which a starting run must wait for."""
        return self.path / "locks" / ".store"

    def run(self, id: str) -> RunFolder:
        return RunFolder(self.path / "runs" / id)

    def runs(self) -> list[RunFolder]:
        return [RunFolder(journal.parent) for journal in sorted(self.path.glob("runs/*/journal.jsonl"))]

    def check_format(self) -> None:
        marker = self.path / "format"
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give a folder as the state folder.")
        if not marker.exists():
            return
        written = marker.read_bytes().strip()
        if not written.isdigit():
            raise IntegrityError(f"{marker}: expected a format number. Restore it from a backup.")
        if int(written) > FORMAT:
            raise InputError(
                f"{self.path} was written by a newer lux (format {int(written)}; this one reads {FORMAT}). "
                "Upgrade lux."
            )

    def create(self) -> None:
        for name in ("runs", "locks"):
            (self.path / name).mkdir(parents=True, exist_ok=True)
        # A state folder may be one of the user's own, whose other files git must still see.
        ignored = b"/.gitignore\n/format\n/locks/\n/runs/\n/store.sqlite*\n/labels*\n/applied*\n"
        for name, content in ((".gitignore", ignored), ("format", b"%d\n" % FORMAT)):
            if not (self.path / name).exists():
                write_atomically(self.path / name, content)
