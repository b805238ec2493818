from hypothesis import given
from hypothesis import strategies as st

from lux.core.text import decode
from lux.subjects.saving import saved_like

lines = st.lists(st.sampled_from(["", "a", "é", "b c"]), max_size=6)
endings = st.lists(st.sampled_from(["\n", "\r\n", "\r"]), min_size=6, max_size=6)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "windows-1252"])


@given(lines, endings, encodings, lines)
def test_the_text_reads_back_and_an_unchanged_one_keeps_its_bytes(old, endings, encoding, new):
    original = "".join(map(str.__add__, old, endings)).encode(encoding)

    assert decode(saved_like("\n".join(new), original, "f"), "f") == "\n".join(new)
    assert saved_like(decode(original, "f"), original, "f") == original


def test_a_file_with_no_line_ending_takes_the_usual_one():
    assert saved_like("a\nb\n", b"a", "f", "\r\n") == b"a\r\nb\r\n"
