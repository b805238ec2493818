"""The files being tuned, and which of them an optimiser may change."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from lux.spec.skill import SKILL_FILE, Tune
from lux.subjects.candidate import Candidate

# Never part of a subject. `.env` files hold keys, which must not reach the store.
ALWAYS_EXCLUDED = (".git", ".lux/", "__pycache__/", ".DS_Store", ".venv/", "node_modules/", ".env", ".env.*")


@dataclass(frozen=True)
class Subject:
    baseline: Candidate
    root: str = "."
    """The folder that its paths start from, relative to the campaign's."""
    single_file: str | None = None
    """Set for a one-file subject."""
    mutable: tuple[str, ...] = ("*",)
    """Patterns as in `.gitignore`, like `exclude`."""
    exclude: tuple[str, ...] = ()
    demos_files: tuple[str, ...] = ()
    """Where the chat profiles look for worked examples. The files need not exist."""
    templates: tuple[str, ...] = ()
    """The files whose placeholders are filled from each case."""
    tune: Tune = "all"

    @cached_property
    def _mutable(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self.mutable)

    @cached_property
    def _excluded(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines((*self.exclude, *ALWAYS_EXCLUDED))

    def excludes(self, path: str) -> bool:
        return self._excluded.match_file(path)

    def may_write(self, path: str) -> bool:
        """Whether a candidate may change or create this file."""
        pure = PurePosixPath(path)
        if path != pure.as_posix() or pure.is_absolute() or ".." in pure.parts or not pure.parts:
            return False
        if "\\" in path or not path.isprintable() or path in self.baseline.binaries:
            return False
        if self.tune == "description" and path != SKILL_FILE:
            return False
        if self.single_file is not None:
            return path == self.single_file or path in self.demos_files
        return self._mutable.match_file(path) and not self.excludes(path)

    def prose(self, candidate: Candidate) -> list[str]:
        """The candidate's mutable files, the worked examples aside."""
        return [path for path in candidate.files if self.may_write(path) and path not in self.demos_files]
