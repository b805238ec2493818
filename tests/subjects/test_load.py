import os

import pytest

from lux.core.errors import Problems
from lux.core.replies import Message
from lux.subjects.demos import read_demos, write_demos
from lux.subjects.load import load_subject
from tests.support.specs import printed, read_campaign, write_files

DEMO = '{"role": "user", "content": "hi"}\n'
PNG = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"


@pytest.fixture
def load(tmp_path):
    def load(files, subject="prompt.md", more="", profile="{model: openai/m}", cases="cases.csv", **keywords):
        write_files(tmp_path, files)
        text = f"id: a\nsubject: {subject}\ncases: {cases}\nprofiles:\n  m: {profile}\n{more}"
        problems = Problems()
        loaded = load_subject(read_campaign(tmp_path, text)[0], problems, **keywords)
        return loaded, printed(problems, tmp_path)

    return load


def test_one_file_takes_in_the_demos_beside_it(load):
    files = {"p/prompt.md": "Be brief.\n{{ tone }}", "p/demos.jsonl": DEMO, "p/other.md": "x"}
    loaded, problems = load(files, "p/prompt.md")
    subject = loaded.subject
    assert problems == []
    assert subject.baseline.files == {"demos.jsonl": DEMO, "prompt.md": files["p/prompt.md"]}
    assert (subject.root, subject.single_file, subject.templates) == ("p", "prompt.md", ("prompt.md",))
    assert loaded.system_files == {"m": "prompt.md"}
    assert str(loaded.placeholders["tone"]).endswith("p/prompt.md:2")
    assert not subject.may_write("other.md")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("subject", ["s", "s/prompt"])
def test_a_file_saved_on_windows_has_the_same_hash(load, encoding, subject):
    plain = load({"s/prompt": "Café\nmenu\n"}, subject)[0].subject.baseline
    saved = load({"s/prompt": "Café\r\nmenu\r\n".encode(encoding)}, subject)[0].subject.baseline
    assert saved.hash == plain.hash


def test_a_folder_keeps_binaries_and_modes_and_follows_its_patterns(load, tmp_path):
    binaries = {"logo.png": PNG, "doc.pdf": b"%PDF-1.4\r\n%\xe2\xe3\r\n", "table.bin": b"\x01\xfe\r\n"}
    write_files(tmp_path / "s", {"SKILL.md": "a", "run.sh": "b", "evals/x": "c", ".env": "KEY=1", **binaries})
    (tmp_path / "s/run.sh").chmod(0o755)
    loaded, problems = load({}, "{root: s, mutable: ./SKILL.md, exclude: [./evals/, '!.env']}")
    baseline = loaded.subject.baseline
    assert problems == []
    assert (list(baseline.files), baseline.binaries) == (["SKILL.md", "run.sh"], binaries)
    assert baseline.executables == {"run.sh"}
    assert loaded.system_files == {"m": "SKILL.md"}


@pytest.mark.parametrize("cases", ["data/*.csv", "'data/held [1].csv'", "'data\\held [1].csv'"])
def test_a_folder_never_holds_the_campaign_its_cases_variants_or_state(load, tmp_path, cases):
    files = {"prompt.md": "a", "data/held [1].csv": "secret", "v/prompt.md": "b", "t.md": "c"}
    write_files(tmp_path, files | {".lux/runs/x": "secret", "state/x": "secret"})
    (tmp_path / "alias.txt").symlink_to("data/held [1].csv")
    loaded, problems = load({}, ".", "variants: {v: v, t: t.md}", cases=cases, leave_out=[tmp_path / "state"])
    assert problems == []
    assert [dict(c.contents) for c in (loaded.subject.baseline, *loaded.variants)] == [
        {"prompt.md": text} for text in (b"a", b"b", b"c")
    ]
    assert not any(map(loaded.subject.may_write, ["campaign.yaml", "data/held [1].csv", "v/prompt.md"]))


def test_variants_are_a_file_a_folder_or_nothing(load):
    files = {"prompt.md": "a", "demos.jsonl": DEMO, "terse.md": "\n{{ x }}", "bare/demos.jsonl": ""}
    loaded, problems = load(files, more="variants: {terse: terse.md, bare: bare, none: null}")
    assert problems == []
    assert [(v.id, v.parent, v.files) for v in loaded.variants] == [
        ("terse", "baseline", {"prompt.md": "\n{{ x }}", "demos.jsonl": DEMO}),
        ("bare", "baseline", {"prompt.md": "a", "demos.jsonl": ""}),
        ("none", "baseline", {}),
    ]
    assert str(loaded.placeholders["x"]).endswith("terse.md:2")


def test_with_no_chat_profile_every_mutable_file_is_a_template(load):
    loaded, problems = load(
        {"s/a.md": "{{ x }}", "s/b.md": ""}, "s", profile="{driver: python, function: 'a:b'}"
    )
    assert (problems, loaded.system_files, loaded.placeholders) == ([], {}, {})
    assert loaded.subject.templates == ("a.md", "b.md")


TWO = {"s/a.md": "", "s/b.md": ""}
ONE = {"prompt.md": ""}


@pytest.mark.parametrize(
    ("files", "keys", "start", "advice"),
    [
        ({"promt.md": ""}, {}, "campaign.yaml:2", "Did you mean `promt.md`?"),
        ({"prompt.md": PNG}, {}, "prompt.md:3", "not a text file"),
        ({"s/.env": ""}, {"subject": "s"}, "campaign.yaml:2", "holds no files"),
        ({"cases.csv": ""}, {"subject": "cases.csv"}, "campaign.yaml:2", "is the campaign or its cases"),
        (ONE, {"subject": "{root: prompt.md, exclude: a}"}, "campaign.yaml:2", "are for a folder"),
        (ONE | {"demos.jsonl": DEMO + "{}"}, {}, "demos.jsonl:2", "not a message"),
        (ONE | {"demos.jsonl": "{}"}, {"cases": "demos.jsonl"}, "campaign.yaml:3", "holds cases"),
        (
            TWO,
            {"subject": "s"},
            "campaign.yaml:5",
            "Add `system: FILE` to the profile. Choose from: a.md, b.md",
        ),
        (TWO, {"subject": "s", "profile": "{model: a/b, system: s/a.md}"}, "campaign.yaml:5", "mean `a.md`?"),
        (TWO, {"subject": "{root: s, mutable: [a.md, b.mdx]}"}, "campaign.yaml:2", "mean `b.md`?"),
        (TWO, {"subject": "{root: s, exclude: '!'}"}, "campaign.yaml:2", "is not a pattern"),
        (
            TWO,
            {"subject": "{root: s, mutable: a.md}", "more": "optimizer: demos"},
            "campaign.yaml:2",
            "List it",
        ),
        (ONE, {"more": "variants: {v: gone.md}"}, "campaign.yaml:6", "`gone.md` does not exist"),
        (ONE | {"v/promt.md": ""}, {"more": "variants: {v: v}"}, "v/promt.md", "mean `prompt.md`?"),
        (
            TWO | ONE,
            {"subject": "s", "profile": "{model: a/b, system: a.md}", "more": "variants: {v: prompt.md}"},
            "campaign.yaml:6",
            "Make it a folder",
        ),
    ],
)
def test_a_fault_names_its_place_and_fix(load, files, keys, start, advice):
    _, [problem] = load(files, **keys)
    assert problem.startswith(f"{start}: ")
    assert advice in problem


def test_a_missing_subject_does_not_hide_a_missing_variant(load):
    loaded, problems = load({}, more="variants: {v: gone.md}")
    assert (loaded, len(problems)) == (None, 2)


def test_links_are_followed_only_inside_the_subject(load, tmp_path):
    write_files(tmp_path, {"s/a.md": "a", "s/sub/b.txt": "b", "outside.md": "x"})
    (tmp_path / "s/again").symlink_to("sub")
    subject = "{root: s, mutable: a.md}"
    assert list(load({}, subject)[0].subject.baseline.files) == ["a.md", "again/b.txt", "sub/b.txt"]
    for name, target in {
        "out": "../outside.md",
        "up": "..",
        "loop": ".",
        "self": "self",
        "gone": "no",
    }.items():
        (tmp_path / "s" / name).symlink_to(target)
    os.mkfifo(tmp_path / "s/pipe")
    loaded, problems = load({}, subject)
    assert loaded is None
    assert [p.split("`")[1] for p in problems] == ["s/gone", "s/loop", "s/out", "s/pipe", "s/self", "s/up"]


def test_demos_read_back_as_they_were_written():
    messages = (Message("user", 'a\n"b"\u2028c'), Message("assistant", ""))
    assert read_demos(write_demos(messages), "demos.jsonl") == messages
