"""`lux apply` and `lux diff`, on files saved in every way."""

import codecs
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import lux
from lux.engine.shipping import applied
from lux.reports.summary import run_screen
from lux.subjects import apply_swap
from tests.support.project import Project, adder, adding_project
from tests.support.quiz import HOSTILE, git, is_inert
from tests.support.server import BillingServer

OLD, NEW = "één\ntwo\nthree", "één\n2 €\nthree"
SAVED = {
    "plain.md": lambda text: text.encode(),
    "crlf.md": lambda text: text.replace("\n", "\r\n").encode(),
    "mixed.md": lambda text: text.replace("\n", "\r\n").replace("één\r\n", "één\n").encode() + b"\r\n",
    "bom.md": lambda text: codecs.BOM_UTF8 + text.encode(),
    "wide.md": lambda text: codecs.BOM_UTF16_BE + text.replace("\n", "\r\n").encode("utf-16-be"),
    "deep/old style.md": lambda text: text.encode("windows-1252"),
}


def tree(folder):
    return {
        path.relative_to(folder).as_posix(): (
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
            stat.S_IMODE(path.lstat().st_mode),
        )
        for path in folder.rglob("*")
    }


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A finished run in `evals/`, whose subject `skill/` lies outside it."""
    top = tmp_path_factory.mktemp("original")
    skill, project = top / "skill", Project(top / "evals")
    (skill / "deep").mkdir(parents=True)
    for name, save in SAVED.items():
        (skill / name).write_bytes(save(OLD))
        project.write(f"new/{name}", NEW + "\n" * (name == "mixed.md"))
    (skill / "plain.md").chmod(0o750)
    (skill / "bom.md").chmod(0o444)
    (skill / "same.md").write_text("Stays.\n")
    (skill / "link.md").symlink_to("same.md")
    (skill / "logo.png").write_bytes(b"\x89PNG\0\1")
    project.write("new/more/added.md", "Added.\n")
    project.write("snow/deep/old style.md", "☃\n")
    project.write("linked/link.md", "Through the link.\n")
    project.write("answer_all.py", "def answer(task):\n    return 'yes'\n")
    project.cases([{"text": str(n), "expected": "yes"} for n in range(8)])
    project.campaign(
        subject="../skill",
        profiles={"app": {"driver": "python", "function": "answer_all:answer"}},
        variants={"new": "new", "snow": "snow", "linked": "linked", "none": None},
    )
    lux.run(project.folder)
    return top


@pytest.fixture
def skill(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path / "copy", symlinks=True)
    monkeypatch.chdir(tmp_path / "copy")
    return tmp_path / "copy" / "skill"


def test_files_stay_as_they_were_saved_and_undo_restores_every_byte(skill):
    before = tree(skill)

    planned = lux.apply("evals", candidate="new", dry_run=True)
    assert tree(skill) == before
    result = lux.apply("evals", candidate="new")

    after = tree(skill)
    for name, save in SAVED.items():
        assert after[name] == (save(NEW), before[name][1]), name
    assert after.keys() - before.keys() == {"more", "more/added.md"}
    assert after["more/added.md"] == (b"Added.\n", before["same.md"][1])
    assert (result.outcome, result.files, len(result.files)) == ("applied", planned.files, 7)
    assert lux.apply("evals", candidate="new").outcome == "already_applied"
    with pytest.raises(lux.InputError, match="`new` is applied"):
        lux.apply("evals", candidate="linked")
    assert lux.apply("evals", undo=True, dry_run=True).outcome == "undone" and tree(skill) == after
    lux.apply("evals", undo=True)
    assert tree(skill) == before
    with pytest.raises(lux.InputError, match="nothing to undo"):
        lux.apply("evals", undo=True)


def test_removed_files_come_back_with_their_modes_and_a_link_is_written_through(skill):
    before = tree(skill)

    lux.apply("evals", candidate="none")
    assert list(tree(skill)) == ["deep"]
    lux.apply("evals", undo=True)
    assert tree(skill) == before

    lux.apply("evals", candidate="linked")
    assert (skill / "link.md").is_symlink() and (skill / "same.md").read_text() == "Through the link.\n"


def test_edits_are_never_overwritten(skill):
    (skill / "crlf.md").write_text("Mine.\n")
    (skill / "logo.png").unlink()
    Project(skill).write("more/added.md", "Mine too.\n")
    before = tree(skill)

    with pytest.raises(lux.InputError) as refusal:
        lux.apply("evals", candidate="new")

    assert str(refusal.value).splitlines()[:3] == [
        "skill/crlf.md: It was edited since the run.",
        "skill/logo.png: It was removed since the run.",
        "skill/more/added.md: It was created since the run.",
    ]
    assert tree(skill) == before


def test_undo_keeps_later_edits_and_needs_an_intact_record(skill):
    lux.apply("evals", candidate="new")
    (skill / "crlf.md").write_text("Mine.\n")
    edited = tree(skill)

    with pytest.raises(lux.InputError, match=r"crlf.md: It was edited since `lux apply`"):
        lux.apply("evals", undo=True)
    record = Path("evals/.lux/applied/1.json")
    record.write_text(record.read_text().replace("plain.md", "other.md"))
    with pytest.raises(lux.IntegrityError, match="damaged"):
        lux.apply("evals", undo=True)

    assert tree(skill) == edited


def test_text_that_the_encoding_lacks_is_refused_until_the_file_is_saved_as_utf8(skill):
    with pytest.raises(lux.InputError, match=r"old style.md:1: .*windows-1252"):
        lux.apply("evals", candidate="snow")

    (skill / "deep/old style.md").write_text(OLD)
    lux.apply("evals", candidate="snow")

    assert (skill / "deep/old style.md").read_text() == "☃\n"


def test_a_kept_baseline_writes_nothing(skill):
    before = tree(skill)

    assert (lux.apply("evals").outcome, tree(skill)) == ("nothing_to_apply", before)


def faulty_writer(folder, fault):
    """The real writer, which meets `fault` as it is about to put the third file in place."""
    script = folder / "faulty_writer.py"
    hook = f"""
renames = []
def meet_fault(event, args):
    if event == "os.rename" and str(args[0]).endswith(".lux-new") and sys.argv[1] == "apply":
        renames.append(args)
        if len(renames) == 3:
            {fault}
sys.addaudithook(meet_fault)
if __name__"""
    script.write_text(Path(apply_swap.__file__).read_text().replace("\nif __name__", hook))
    return str(script)


@pytest.mark.parametrize("fault", ["raise OSError(28, 'No space left on device')", "os.kill(os.getpid(), 9)"])
def test_a_fault_between_two_files_changes_none(skill, tmp_path, monkeypatch, fault):
    before = tree(skill)
    monkeypatch.setattr(applied.apply_swap, "__file__", faulty_writer(tmp_path, fault))

    with pytest.raises(lux.InputError, match="No file was changed"):
        lux.apply("evals", candidate="new")

    assert tree(skill) == before
    assert [path.name for path in Path("evals/.lux/applied").iterdir()] == ["lock"]


@pytest.mark.parametrize("writer_too", [False, True])
def test_a_kill_between_two_files_ends_in_all_or_none(skill, tmp_path, writer_too):
    before = tree(skill)
    writer = faulty_writer(tmp_path, "os.killpg(os.getppid(), 9)" + "; os.kill(os.getpid(), 9)" * writer_too)
    program = (
        f"import lux, lux.subjects.apply_swap as swap; swap.__file__ = {writer!r}; "
        "lux.apply('evals', candidate='new')"
    )

    killed = subprocess.run([sys.executable, "-c", program], start_new_session=True)

    assert killed.returncode == -signal.SIGKILL
    if writer_too:
        assert tree(skill) != before
    else:
        assert lux.apply("evals", candidate="new").outcome == "already_applied"
    assert lux.apply("evals", undo=True).outcome == "undone"
    assert tree(skill) == before


@pytest.mark.parametrize("candidate", ["new", "none", "linked"])
@pytest.mark.parametrize(
    ("repository", "stand"),
    [(None, "."), (".", "."), ("..", "."), ("..", "skill"), (".", "evals"), (None, "evals")],
)
def test_git_applies_the_patch_to_the_same_bytes(skill, monkeypatch, candidate, repository, stand):
    def contents():
        return {name: data for name, (data, _) in tree(skill).items() if data is not False}

    if repository:
        git(repository, "init")
    lux.apply("evals", candidate=candidate)
    wanted = contents()
    lux.apply("evals", undo=True)
    monkeypatch.chdir(stand)

    result = lux.diff(skill.parent / "evals", candidate=candidate)

    outside = stand == "evals"
    assert ["git -C .. apply" in notice for notice in result.notices] == [True] * outside
    git(".." if outside else ".", "apply", input=result.patch.encode())
    assert contents() == wanted


def test_the_last_screen_leads_to_apply_and_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with BillingServer(adder) as server:
        project = adding_project(tmp_path / "sub", server, cases=80, variants={"good": 90})
        project.write("good.md", text := "skill 90 " + HOSTILE.replace("\0", "").replace("\r", ""))
        screen = list(run_screen(lux.run("sub")))
        close = adding_project(tmp_path / "close", server, cases=80, variants={"close": 38})
        unconfirmed = "\n".join(run_screen(lux.run(close.folder)))
    top = Project(tmp_path)

    applying = top.lux(*next(line for line in screen if "lux apply" in line).split("lux ")[1].split()).stdout
    assert (project.folder / "prompt.md").read_text() == text
    top.lux(*applying.splitlines()[-1].split("lux ")[1].split())

    assert (project.folder / "prompt.md").read_text() == "skill 30\n"
    assert "changed sub/prompt.md" in applying and any("lux report" in line for line in screen)
    assert "Take it anyway:" in unconfirmed and "--candidate close" in unconfirmed
    leader, follower = os.openpty()
    assert top.start("diff", "sub", stdout=follower).communicate()[1] == ""
    on_terminal = os.read(leader, 10_000).decode().replace("\r\n", "\n")
    os.close(leader)
    os.close(follower)
    assert "+skill 90 =SUM(A1)" in on_terminal and is_inert(on_terminal)
