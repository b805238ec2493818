"""Turn people's files into text, however they were saved."""

from __future__ import annotations

import codecs
import stat
from pathlib import Path

from lux.core.errors import InputError, Location, Problem, nearest

MAX_FILE_BYTES = 2**30
FALLBACK_ENCODING = "windows-1252"

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, shown_as: str) -> bytes:
    """A missing or unreadable file is a problem with no place: the caller knows who named it."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise InputError(f"Cannot read `{shown_as}`: it is {kind}. Name a file.")
        if status.st_size > MAX_FILE_BYTES:
            raise InputError(f"`{shown_as}` is over the limit of 1 GiB for one file. Divide it.")
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(missing_file(path, shown_as)) from None
    except OSError as error:
        raise InputError(f"Cannot read `{shown_as}`: {error.strerror}.") from None


def missing_file(path: Path, shown_as: str) -> str:
    try:
        match = nearest(path.name, (sibling.name for sibling in path.parent.iterdir()))
    except OSError:
        match = None
    hint = f"Did you mean `{Path(shown_as).with_name(match)}`?" if match else "Check the path."
    return f"`{shown_as}` does not exist. {hint}"


def read_text(path: Path, shown_as: str) -> str:
    return decode(read_bytes(path, shown_as), shown_as)


def decode(data: bytes, shown_as: str) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, with every line ending as `\\n`."""
    encoding = detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        where = Location(shown_as, data.count(b"\n", 0, error.start) + 1)
        message = f"Byte 0x{data[error.start]:02X} is not valid {encoding}. Save the file as UTF-8."
        raise InputError(Problem(where, message)) from None
    if "\0" in text:
        where = Location(shown_as, text.count("\n", 0, text.index("\0")) + 1)
        raise InputError(Problem(where, "This is not a text file: it holds a NUL. Save it as UTF-8 text."))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def detect_encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:2000]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    # Windows-1252 text almost never holds a valid multi-byte sequence, so one marks (perhaps damaged) UTF-8.
    return "utf-8" if data.isascii() or not data.decode("utf-8", "ignore").isascii() else FALLBACK_ENCODING


def storable(text: str) -> str:
    """Replace lone surrogates, which neither JSON nor SQLite can hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def shorten(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
