"""The difference between two candidates, as a patch that `git apply` takes."""

from __future__ import annotations

import base64
import difflib
import hashlib
import posixpath
import re
import string
import zlib
from collections.abc import Container, Iterator, Sequence

from lux.subjects.apply_plan import FileChange, Saved
from lux.subjects.candidate import Candidate

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f]')
# A line of a binary patch begins with a letter for its length in bytes, from 1 to 52.
_LENGTHS = string.ascii_uppercase + string.ascii_lowercase


def patch(old: Candidate, new: Candidate, root: str) -> str:
    """Of the text as lux holds it. Empty if they are the same. Each path is prefixed by `root`."""
    paths = sorted({*old.contents, *new.contents})
    changes = [FileChange(path, _plain(old, path), _plain(new, path)) for path in paths]
    return patch_of(changes, root, binaries={*old.binaries, *new.binaries})


def patch_of(changes: Sequence[FileChange], root: str, binaries: Container[str] = ()) -> str:
    """Byte for byte. A file that is not UTF-8 goes as binary, so that the patch itself always is."""
    changed = (change for change in changes if change.before != change.after)
    return "".join(line for each in changed for line in _file_patch(each, root, each.path in binaries))


def _plain(candidate: Candidate, path: str) -> Saved | None:
    mode = 0o100755 if path in candidate.executables else 0o100644
    return Saved(candidate.contents[path], mode) if path in candidate.contents else None


def _file_patch(change: FileChange, root: str, binary: bool) -> Iterator[str]:
    name = posixpath.normpath(posixpath.join(root, change.path)).lstrip("/")
    source, target = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    before, after = (saved.data if saved else None for saved in (change.before, change.after))
    old_mode, new_mode = _mode(change.before), _mode(change.after)
    yield f"diff --git {source} {target}\n"
    if before is None:
        source = "/dev/null"
        yield f"new file mode {new_mode}\n"
    elif after is None:
        target = "/dev/null"
        yield f"deleted file mode {old_mode}\n"
    elif old_mode != new_mode:
        yield f"old mode {old_mode}\nnew mode {new_mode}\n"
    if before == after:
        return
    old, new = _lines(before or b""), _lines(after or b"")
    if binary or old is None or new is None:
        yield f"index {_blob_id(before)}..{_blob_id(after)}\nGIT binary patch\n"
        yield from _literal(after or b"")
        yield from _literal(before or b"")
        return
    for line in difflib.unified_diff(old, new, source, target):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines(data: bytes) -> list[str] | None:
    try:
        return None if b"\0" in data else _LINE.findall(data.decode())
    except UnicodeDecodeError:
        return None


def _mode(saved: Saved | None) -> str:
    if saved and saved.is_link:
        return "120000"
    return "100755" if saved and saved.mode & 0o100 else "100644"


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
