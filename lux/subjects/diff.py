"""The difference between two candidates, as a patch that `git apply` takes."""

from __future__ import annotations

import base64
import difflib
import hashlib
import posixpath
import re
import string
import zlib
from collections.abc import Iterator

from lux.subjects.candidate import Candidate

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f]')
# A line of a binary patch begins with a letter for its length in bytes, from 1 to 52.
_LENGTHS = string.ascii_uppercase + string.ascii_lowercase


def patch(old: Candidate, new: Candidate, root: str) -> str:
    """Empty if they are the same. Each path is prefixed by `root`."""
    paths = sorted({*old.contents, *new.contents})
    changed = [
        p for p in paths if (old.contents.get(p), _mode(old, p)) != (new.contents.get(p), _mode(new, p))
    ]
    return "".join(line for path in changed for line in _file_patch(old, new, path, root))


def _file_patch(old: Candidate, new: Candidate, path: str, root: str) -> Iterator[str]:
    name = posixpath.normpath(posixpath.join(root, path)).lstrip("/")
    source, target = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    before, after = old.contents.get(path), new.contents.get(path)
    yield f"diff --git {source} {target}\n"
    if before is None:
        source = "/dev/null"
        yield f"new file mode {_mode(new, path)}\n"
    elif after is None:
        target = "/dev/null"
        yield f"deleted file mode {_mode(old, path)}\n"
    elif _mode(old, path) != _mode(new, path):
        yield f"old mode {_mode(old, path)}\nnew mode {_mode(new, path)}\n"
    if before == after:
        return
    if path in old.binaries or path in new.binaries:
        yield f"index {_blob_id(before)}..{_blob_id(after)}\nGIT binary patch\n"
        yield from _literal(after or b"")
        yield from _literal(before or b"")
        return
    lines = (_LINE.findall(candidate.files.get(path, "")) for candidate in (old, new))
    for line in difflib.unified_diff(next(lines), next(lines), source, target):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _mode(candidate: Candidate, path: str) -> str:
    return "100755" if path in candidate.executables else "100644"


def _quoted(name: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda match: f"\\{ord(match[0]):03o}", name)
    return name if escaped == name and " " not in name else f'"{escaped}"'


def _blob_id(data: bytes | None) -> str:
    if data is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def _literal(data: bytes) -> Iterator[str]:
    yield f"literal {len(data)}\n"
    packed = zlib.compress(data)
    for start in range(0, len(packed), len(_LENGTHS)):
        chunk = packed[start : start + len(_LENGTHS)]
        yield f"{_LENGTHS[len(chunk) - 1]}{base64.b85encode(chunk, pad=True).decode()}\n"
    yield "\n"
