"""From `lux init` to a decision, with a quick stand-in for Claude Code."""

import json
import shutil
from pathlib import Path

import pytest

import lux
from lux.engine.init.starting import init
from lux.engine.running.observer import Notices, Observer
from lux.engine.setup.loading import load
from lux.reports.summary import eval_screen
from tests.support.cli_agents import everything_in, skill_project, skill_text
from tests.support.project import Project

CAMPAIGNS = Path(__file__).parents[2] / "campaigns"


def queries(**words):
    """Each first word, with how many queries have it and whether they should trigger."""
    return [
        {"query": f"{word} number {n}", "should_trigger": wanted}
        for word, (count, wanted) in words.items()
        for n in range(count)
    ]


def skill_folder(tmp_path, evals=0, triggers=()):
    project = Project(tmp_path / "notes")
    project.write("SKILL.md", skill_text("Release notes.", "Be vague."))
    if evals:
        cases = [{"id": n, "prompt": f"Release {n}", "expectations": ["It is sorted"]} for n in range(evals)]
        project.write("evals/evals.json", json.dumps({"skill_name": "notes", "evals": cases}))
    if triggers:
        project.write("trigger set.json", json.dumps(triggers))
    return project


def winner(result):
    assert result.status == "completed", result.message
    assert result.decision.outcome == "promoted", result.decision.reason
    return next(each for each in result.candidates if each.id == result.decision.winner).files


def test_the_trigger_rate_is_the_same_at_any_concurrency(claude, tmp_path):
    cases = queries(release=(3, True), changelog=(2, True), notes=(1, False), weather=(4, False))
    for concurrency in (1, 8):
        project = skill_project(tmp_path / str(concurrency), claude.profile, cases, concurrency=concurrency)
        result = lux.evaluate(project.folder)
        (found,) = result.triggering
        assert (found.precision, found.recall, found.left_alone) == (0.75, 0.6, 4)
    assert len({call["cwd"] for call in claude.calls}) == len(claude.calls) == 20
    assert any("0.75 (3 of 4)  0.60 (3 of 5)" in line for line in eval_screen(result))


def test_init_then_run_tunes_the_description_alone(claude, tmp_path):
    project = skill_folder(tmp_path, triggers=queries(changelog=(24, True), weather=(4, False)))
    claude.script(proposal=f"```\n{skill_text('Use when: changelog #1', 'A stray change.')}```")
    (campaign,) = init(project.folder).campaigns
    campaign.write_text(campaign.read_text().replace("repetitions: 3", "repetitions: 1"))
    result = lux.run(project.folder)
    assert winner(result) == {"SKILL.md": skill_text('"Use when: changelog #1"', "Be vague.")}
    recall = {each.candidate: each.recall for each in result.triggering if each.split == "test"}
    assert recall == {"baseline": 0, result.decision.winner: 1}


def test_init_then_run_tunes_the_body_and_measures_no_skill(claude, tmp_path):
    project = skill_folder(tmp_path, evals=24, triggers=queries(weather=(2, False)))
    claude.script(proposal=f"```\n{skill_text('A stray change.', 'Sort by kind.')}```", judge_wants="by kind")
    assert [path.name for path in init(project.folder).campaigns] == ["campaign.yaml", "triggers.yaml"]
    assert lux.plan(project.folder).cases == {"train": 7, "validation": 7, "test": 10}
    result = lux.run(project.folder)
    assert winner(result) == {"SKILL.md": skill_text("Release notes.", "Sort by kind.")}
    assert next(each for each in result.candidates if each.id == "no-skill").scores["validation"].mean == 0
    request = next(call["prompt"] for call in claude.calls if "# Current text" in call["prompt"])
    assert '<transcript>[tool call] Skill {"skill":"notes"}' in request
    assert any("[tool call] Skill" in call["prompt"] for call in claude.calls if "Rubric:" in call["prompt"])


def test_a_proposal_that_breaks_a_rule_is_never_run(claude, tmp_path):
    project = skill_folder(tmp_path, triggers=queries(changelog=(14, True)))
    claude.script(proposal=f"```\n{skill_text('changelog ' * 110)}```")
    (campaign,) = init(project.folder).campaigns
    campaign.write_text(campaign.read_text().replace("repetitions: 3", "").replace("25", "25\n  patience: 1"))
    result = lux.run(project.folder)
    assert [each.id for each in result.candidates] == ["baseline"]
    assert "Cut it to 1,024" in result.proposals[0].reason


def test_the_command_makes_a_bare_skill_run_and_overwrites_nothing(claude, tmp_path):
    project = skill_folder(tmp_path)
    assert project.lux("init", "--json").json["written"] == ["evals/evals.json", "campaign.yaml"]
    project.write("campaign.yaml", (project.folder / "campaign.yaml").read_text() + "# Mine.\n")
    before = everything_in(project.folder)
    assert "overwrites nothing" in project.lux("init", code=2).stderr
    assert everything_in(project.folder) == before
    claude.script(judge_wants="No skill.")
    assert lux.run(project.folder).decision.outcome == "kept_baseline"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"SKILL.md": "No header\n"}, "SKILL.md:1: A skill starts with a header"),
        ({"SKILL.md": "---\nname: Bad Name\n---\n"}, r"(?s)SKILL.md:2: Give `name`.*Give `description`"),
        ({"SKILL.md": skill_text(), "evals/evals.json": '{\n"evals": [,]}'}, "evals.json:2: Not valid JSON"),
        ({"skills/pdf/SKILL.md": skill_text()}, "Try `lux init .*skills/pdf`"),
    ],
)
def test_init_refuses_what_could_not_run(tmp_path, files, message):
    for name, text in files.items():
        Project(tmp_path).write(name, text)
    with pytest.raises(lux.LuxError, match=message):
        init(tmp_path)
    assert not (tmp_path / "campaign.yaml").exists()


@pytest.mark.parametrize(("name", "cases"), [("skill", 24), ("triggers", 40)])
def test_the_examples_load_and_fill_each_split(claude, tmp_path, name, cases):
    folder = shutil.copytree(CAMPAIGNS / name, tmp_path / name, ignore=shutil.ignore_patterns(".lux"))
    plan = lux.plan(folder)
    assert sum(plan.cases.values()) == cases
    assert min(plan.cases[split] for split in ("train", "validation", "test")) >= 6


def test_init_for_codex_names_a_model_that_has_a_price(claude, tmp_path):
    project = skill_folder(tmp_path, evals=3)
    init(project.folder, "codex")
    rig = load(project.folder, Notices(Observer()), None)
    assert [(meter.label.partition("/")[0], bool(meter.tariff)) for meter, _ in rig.meters()] == [
        ("codex", True)
    ] * 2


def test_init_tells_of_a_case_that_will_not_load(claude, tmp_path):
    project = skill_folder(tmp_path, triggers=[{"query": "Go", "should_trigger": "maybe"}])
    assert "trigger set.json:1: Write `should_trigger`" in init(project.folder).notices[-1]
