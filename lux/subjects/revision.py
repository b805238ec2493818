"""Take the subject from a git ref, leaving the working tree alone."""

from __future__ import annotations

import io
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lux.core.errors import InputError
from lux.core.files import cleared, inside
from lux.core.text import shorten

_BLOB = re.compile(rb"\0(\d+) blob (\w+)\t([^\0]+)")
_LINK, _PROGRAM = b"120000", b"100755"


@contextmanager
def checked_out(path: Path, ref: str, shown: str, beside: tuple[str, ...]) -> Iterator[Path]:
    """`path` as it was at `ref`, in a temporary folder, with any of the files `beside` it."""
    start = next(folder for folder in (path, *path.parents) if os.path.isdir(folder))  # noqa: PTH112
    top = Path(os.fsdecode(_git(start, ref, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    tree = _git(top, ref, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}").decode().strip()
    wanted = [os.path.relpath(each, top) for each in (path, *(path.parent / name for name in beside))]
    # Not `git archive`, which would leave out and rewrite files as `.gitattributes` says.
    listing = _git(top, ref, "ls-tree", "-r", "-z", tree, "--", *filter(inside, wanted))
    blobs = _BLOB.findall(b"\0" + listing)
    contents = io.BytesIO(_git(top, ref, "cat-file", "--batch", stdin=b"".join(b[1] + b"\n" for b in blobs)))
    with tempfile.TemporaryDirectory(prefix="lux-ref-") as name:
        folder = Path(name).resolve()
        for mode, _, written in blobs:
            data = contents.read(int(contents.readline().split()[2]) + 1)[:-1]
            if inside(file := os.fsdecode(written)):
                _write(cleared(folder, file), data, mode)
        if not os.path.lexists(folder / wanted[0]):
            raise InputError(f"`{shown}` is not in the git ref `{ref}`. Commit it, or name another ref.")
        yield folder / wanted[0]


def _write(target: Path, data: bytes, mode: bytes) -> None:
    if mode == _LINK:
        target.symlink_to(os.fsdecode(data))
        return
    target.write_bytes(data)
    if mode == _PROGRAM:
        target.chmod(0o755)


def _git(folder: Path, ref: str, *words: str, stdin: bytes = b"") -> bytes:
    command = ["git", "--literal-pathspecs", *words]
    try:
        ran = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, check=False)
    except (OSError, ValueError) as error:
        raise InputError(f"`subject.ref` needs git, which cannot be run: {error}. Install it.") from None
    if ran.returncode:
        said = shorten(ran.stderr.decode(errors="replace").strip())
        raise InputError(f"git cannot read the ref `{ref}` ({said}). Name a branch, a tag or a commit.")
    return ran.stdout
