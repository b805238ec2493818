"""`SKILL.md` and its case files, as they are read."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

import lux
from lux.core.templates import render
from lux.engine.running.observer import Notices, Observer
from lux.engine.setup.loading import load
from lux.search.reflective.skill_guards import within_tuned_part
from lux.subjects.candidate import Candidate
from lux.subjects.skill import SkillText, faults
from lux.subjects.subject import Subject
from tests.support.cli_agents import skill_project, skill_text

FOLDED = "---\nname: notes\ndescription: >\n  Old\n  # text\n\n# Kept.\nlicense: MIT\n---\nBody\n---\nMore\n"


def header(text):
    return YAML(typ="safe").load(text.split("\n---\n")[0])


def loaded(project):
    return load(project.folder, notices := Notices(Observer()), None).inputs, notices.said


def test_a_proposed_description_is_written_by_the_serialiser():
    parent = Candidate("baseline", {"SKILL.md": FOLDED})
    edits = {"SKILL.md": "---\nname: notes\ndescription: Use when: it's a PDF #1\n---\n"}
    text = within_tuned_part(edits, parent, Subject(parent, tune="description"))["SKILL.md"]
    assert header(text) == {"name": "notes", "description": "Use when: it's a PDF #1", "license": "MIT"}
    assert text.endswith("\n\n# Kept.\nlicense: MIT\n---\nBody\n---\nMore\n")


@given(st.text(st.sampled_from("a :#'\"\\\n-{é\u2028\t") | st.characters(codec="utf-8"), max_size=30))
def test_any_description_reads_back_the_same(description):
    text = SkillText.read(FOLDED).with_description(description)
    assert header(text)["description"] == description
    assert SkillText.read(text).body == "Body\n---\nMore\n"


@pytest.mark.parametrize(
    ("fields", "broken"),
    [
        ({"name": "a" * 64, "description": "d" * 1024, "compatibility": "c" * 500, "model": "x"}, set()),
        ({"name": "a" * 65, "description": "d" * 1025}, {"name/form", "description/length"}),
        *(({"name": name}, {"name/form"}) for name in ("Notes", "-a", "a-", "a--b", "a_b", "", None)),
        ({"description": " "}, {"description/missing"}),
        ({"description": ["a"]}, {"description/missing"}),
        ({"description": "For <b>"}, {"description/brackets"}),
        ({"compatibility": "c" * 501, "metadata": {"a": []}}, {"compatibility/form", "metadata/form"}),
        ({"version": "1"}, {"version/unknown"}),
    ],
)
def test_the_agent_skills_rules(fields, broken):
    lines = (f"{k}: {json.dumps(v)}\n" for k, v in ({"name": "notes", "description": "D"} | fields).items())
    assert faults(f"---\n{''.join(lines)}---\nBody\n").keys() == broken


def test_a_variant_may_break_only_the_rules_that_the_baseline_breaks(claude, tmp_path):
    project = skill_project(
        tmp_path, claude.profile, [{"prompt": "Go", "expected": "x"}], variants={"v": "v.md"}
    )
    project.write("notes/SKILL.md", skill_text("For <b>", name="memo"))
    project.write("v.md", skill_text("For <i>", name="memo"))
    _, notices = loaded(project)
    assert any("SKILL.md:3: `description` cannot hold" in notice for notice in notices)
    assert any("`memo` is in the folder `notes`" in notice for notice in notices)
    project.write("v.md", skill_text("d" * 1025))
    with pytest.raises(lux.LuxError, match=r"(?s)v.md:3: `description` has 1,025.*v.md:2: `name` must stay"):
        loaded(project)


def evals_project(claude, folder, *evals):
    project = skill_project(folder, claude.profile, [], judge="claude-code/haiku")
    project.campaign(cases="notes/evals/evals.json")
    lines = ",\n".join(map(json.dumps, evals))
    project.write("notes/evals/evals.json", f'{{"skill_name": "notes",\n"evals": [\n{lines}\n]}}')
    return project


def test_evals_are_read_as_they_are_and_kept_out_of_the_candidate(claude, tmp_path):
    first = {"id": 1, "prompt": "Fill {{ name }}", "expected_output": "Prose", "files": ["evals/files/a.txt"]}
    first |= {"expectations": ["Keeps {{ name }}"], "assertions": [{"text": "Is short"}], "extra": 1}
    project = evals_project(claude, tmp_path, first, {"id": 2, "prompt": "Go", "expected_output": "Prose"})
    project.write("notes/evals/files/a.txt", "input")
    project.write("notes/data/unused.json", json.dumps([{"query": "q", "should_trigger": True}]))
    project.write("notes/data/table.json", "[1]")
    inputs, _ = loaded(project)
    assert list(inputs.baseline.files) == ["SKILL.md", "data/table.json"]
    assert not inputs.subject.may_write("evals/new.md")
    one, two = inputs.cases
    assert (one.id, one.prompt) == ("1", "Fill {{ name }}\n\nInput files: evals/files/a.txt")
    assert {path: file.data for path, file in one.fixtures.items()} == {"evals/files/a.txt": b"input"}
    assert [render(each.description, {}) for each in one.assertions[0].criteria] == [
        "Keeps {{ name }}",
        "Is short",
    ]
    assert "Prose" in render(two.assertions[0].rubric, two.grader_values)


def test_every_bad_eval_is_named_by_its_line(claude, tmp_path):
    bad = [
        {"id": 1},
        {"prompt": "a", "files": ["../x"]},
        {"prompt": "b", "expectations": "c"},
        {"prompt": "d"},
    ]
    with pytest.raises(lux.LuxError) as caught:
        loaded(evals_project(claude, tmp_path, *bad))
    for line, start in enumerate(
        ("An eval needs", "`../x` is not inside", "Write `expectations`", "Nothing"), 3
    ):
        assert f"evals.json:{line}: {start}" in str(caught.value)


def test_a_trigger_set_takes_only_true_or_false(claude, tmp_path):
    with pytest.raises(lux.LuxError, match=r"cases\.json:1: Write `should_trigger` as true or false"):
        loaded(skill_project(tmp_path, claude.profile, [{"query": "q", "should_trigger": "maybe"}]))


def test_a_subject_that_the_agent_would_not_see_is_refused(claude, tmp_path):
    project = skill_project(
        tmp_path, claude.profile, [{"prompt": "Go", "expected": "x"}], subject="AGENTS.md"
    )
    project.write("AGENTS.md", "Be brief.")
    with pytest.raises(lux.LuxError, match="would not see the subject"):
        loaded(project)
