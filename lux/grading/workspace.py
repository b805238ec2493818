"""The files that an agent left, as an assertion sees them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from lux.core.files import Files
from lux.core.process import Finished
from lux.core.transcript import StoredFile


class Workspace(Protocol):
    """Its fixtures, with all changes. A link that leads out of it leads to nothing."""

    @property
    def paths(self) -> list[str]:
        """Of every file, sorted."""

    @property
    def attachments(self) -> Workspace:
        """The same view of what the agent left in `LUX_ARTIFACTS_DIR`."""

    @property
    def ignores(self) -> Callable[[str], bool]: ...

    def exists(self, path: str) -> bool:
        """As a file or a folder."""

    def file(self, path: str) -> StoredFile | None: ...

    def read(self, path: str) -> bytes | None:
        """What was kept of a file: all of it, unless `file(path).cut`."""

    def text(self, path: str) -> str | None: ...

    async def run(self, argv: Sequence[str], files: Files, timeout: float) -> Finished:
        """Run a command in a copy, with `files` added. Raises `UnitError` if it cannot start."""
