"""One immutable version of the files being tuned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType

from lux.core.hashing import digest, digest_bytes

BASELINE = "baseline"


@dataclass(frozen=True, eq=False)
class Candidate:
    """`hash` names it by content; `id` is for people."""

    id: str
    files: Mapping[str, str]
    """Text files by POSIX path, with `\\n` line endings."""
    binaries: Mapping[str, bytes] = field(default_factory=dict)
    executables: frozenset[str] = frozenset()
    parent: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "files", MappingProxyType(dict(sorted(self.files.items()))))
        object.__setattr__(self, "binaries", MappingProxyType(dict(sorted(self.binaries.items()))))

    @cached_property
    def contents(self) -> Mapping[str, bytes]:
        return {path: text.encode() for path, text in self.files.items()} | dict(self.binaries)

    @cached_property
    def hash(self) -> str:
        names = {path: digest_bytes(data) for path, data in self.contents.items()}
        return digest("candidate/1", names, sorted(self.executables))

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.contents.values()))

    def edited(self, edits: Mapping[str, str | None], id: str = "") -> Candidate:
        """A child with these text files written, or removed where the text is None."""
        files = {path: text for path, text in {**self.files, **edits}.items() if text is not None}
        binaries = {path: data for path, data in self.binaries.items() if path not in edits}
        executables = frozenset(path for path in self.executables if path in files or path in binaries)
        return Candidate(id, files, binaries, executables, parent=self.id)

    def named(self, id: str) -> Candidate:
        return replace(self, id=id)
