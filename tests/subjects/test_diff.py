import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lux.core.errors import IntegrityError
from lux.subjects.candidate import Candidate
from lux.subjects.diff import patch
from lux.subjects.workspace import write_candidate

NAMES = ["a.md", "sub/b c.md", 'q"uo\\te', "tab\there", "naïve.md", "-- x ", "new\nline"]
TEXT = st.lists(st.sampled_from(["a", "b\n", "\n", "--- a\n", "\\ No", "\f", "\u2028", "é"]), max_size=8)


@st.composite
def candidates(draw):
    contents = draw(st.dictionaries(st.sampled_from(NAMES), TEXT.map("".join) | st.binary(max_size=90)))
    files = {path: text for path, text in contents.items() if isinstance(text, str)}
    binaries = {path: data for path, data in contents.items() if isinstance(data, bytes)}
    return Candidate("c", files, binaries, frozenset(path for path in contents if draw(st.booleans())))


@settings(max_examples=60)
@given(candidates(), candidates(), st.sampled_from([".", "my skill"]))
def test_git_applies_the_patch_and_gets_the_new_candidate(tmp_path_factory, old, new, root):
    folder = tmp_path_factory.mktemp("tree")
    write_candidate(old, folder / root)
    if text := patch(old, new, root):
        alone = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(folder.parent)}
        subprocess.run(["git", "apply"], input=text.encode(), cwd=folder, env=alone, check=True)
    found = {str(p.relative_to(folder / root)): p for p in folder.rglob("*") if p.is_file()}
    assert {name: path.read_bytes() for name, path in found.items()} == new.contents
    assert {name for name, path in found.items() if path.stat().st_mode & 0o100} == new.executables


def test_only_changed_files_appear():
    old = Candidate("baseline", {"a.md": "one\n", "b.md": "same"})
    assert patch(old, old, ".") == ""
    assert patch(old, old.edited({"a.md": "two"}), "p").splitlines() == [
        "diff --git a/p/a.md b/p/a.md",
        "--- a/p/a.md",
        "+++ b/p/a.md",
        "@@ -1 +1 @@",
        "-one",
        "+two",
        "\\ No newline at end of file",
    ]


def test_a_workspace_is_never_written_outside_its_folder(tmp_path):
    with pytest.raises(IntegrityError):
        write_candidate(Candidate("c", {"../a.md": ""}), tmp_path / "workspace")
    assert not (tmp_path / "a.md").exists()
