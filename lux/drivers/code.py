"""The user's files that an agent's behaviour depends on."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lux.core.errors import InputError, Paused
from lux.core.hashing import digest
from lux.core.hook_files import Watch, local_modules, matching_files


def file_beside(word: str, folder: Path, *, first: bool) -> Path | None:
    """The file that a command's word names. As in a shell, a program's bare name is sought on the PATH."""
    if (first and "/" not in word) or not os.path.isfile(folder / word):  # noqa: PTH113 (never raises)
        return None
    return Path(os.path.normpath(folder / word))


class Code:
    """The files that the commands name, the modules beside them that those import, and `depends_on`."""

    def __init__(
        self,
        folder: Path,
        commands: Iterable[Sequence[str]],
        depends_on: Sequence[str],
        subject: Iterable[str],
    ) -> None:
        for pattern in depends_on:
            if not matching_files(pattern, folder):
                raise InputError(f"`depends_on` has `{pattern}`, which matches no file. Check the path.")
        self._folder = folder
        self._watch = Watch(folder, depends_on)
        tuned = set(subject)
        for command in commands:
            for index, word in enumerate(command):
                path = file_beside(word, folder, first=not index)
                # An installed program, named by its whole path, is no more a part of the key than `sh` is.
                installed = not index and Path(word).is_absolute() and not _is_script(path)
                if path and not installed and os.path.normpath(word) not in tuned:
                    self._watch.add([path, *_imported(path)])
        digests = self._watch.digests
        self.files = sorted(digests)
        self.identity = digest("code/1", {os.path.relpath(path, folder): digests[path] for path in digests})

    def verify(self) -> None:
        if path := self._watch.changed():
            raise Paused(
                "code_changed",
                f"`{os.path.relpath(path, self._folder)}`, which an agent depends on, changed during the "
                "run. Undo the edit to go on with this run, or run the campaign again to begin a new one.",
            )


def _is_script(path: Path | None) -> bool:
    if path is None or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _imported(path: Path) -> Iterable[Path]:
    return local_modules(path.stem, [path.parent]).values() if path.suffix == ".py" else ()
