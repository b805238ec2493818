import os

import pytest

from lux.core.errors import InputError
from lux.core.text import MAX_FILE_BYTES, decode, read_text, storable


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_encodings_and_line_ends(encoding):
    assert decode("Café €5\r\nit’s\rend\n".encode(encoding), "a") == "Café €5\nit’s\nend\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [("é\n".encode() + b"\xe9", "a:2: Byte 0xE9 is not valid utf-8"), (b"some\ntext\0", "a:2: This is not")],
)
def test_damage_is_refused_at_its_line(data, message):
    with pytest.raises(InputError, match=message):
        decode(data, "a")


def test_what_would_hang_or_fill_memory_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", MAX_FILE_BYTES + 1)
    for name, message in (("pipe", "a pipe"), ("huge", "1 GiB"), (".", "a folder")):
        with pytest.raises(InputError, match=message):
            read_text(tmp_path / name, name)


def test_only_lone_surrogates_are_replaced():
    assert storable("\ud83d\ude00 \ud83d é") == "😀 \ufffd é"
