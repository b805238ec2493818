"""Put a candidate on disk."""

from __future__ import annotations

from pathlib import Path, PurePosixPath

from lux.core.errors import IntegrityError
from lux.subjects.candidate import Candidate


def write_candidate(candidate: Candidate, folder: Path) -> None:
    """Write its files under `folder`, which is made if need be."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in candidate.contents.items():
        if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
            raise IntegrityError(f"Candidate `{candidate.id}` holds a file outside the subject: `{path}`.")
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        # A link left in its place would carry the write elsewhere.
        target.unlink(missing_ok=True)
        target.write_bytes(data)
        if path in candidate.executables:
            target.chmod(0o755)
