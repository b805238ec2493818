"""`lux run` and its neighbours, through the installed command and a server that keeps its own bill."""

import asyncio
import json
import os
import pty
import subprocess

import jsonschema
import pytest

import lux
from lux.cli import group
from lux.cli.output import Output
from tests.support.project import Project, adder, adding_project, money, sums
from tests.support.server import BillingServer


@pytest.fixture
def server():
    with BillingServer(adder) as server:
        yield server


def test_a_much_better_variant_is_promoted_and_the_journal_equals_the_bill(tmp_path, server):
    project = adding_project(tmp_path, server, variants={"good": 90, "bad": 5})

    result = project.run("--require-promotion")

    decision = result["decision"]
    assert (result["status"], decision["outcome"], decision["winner"]) == ("completed", "promoted", "good")
    assert 0 < decision["gain"]["lower"] < decision["gain"]["estimate"] < decision["gain"]["upper"]
    assert {c["id"]: c["rank"] for c in result["candidates"]} == {"good": 1, "baseline": 2, "bad": 3}
    assert money(result["spend"]["cost_usd"]) == server.bill
    assert result["spend"]["calls"] == result["units"]["run"] == len(server.billed)
    audit = project.audit()
    assert (audit["ok"], audit["head"], audit["spend"]) == (True, result["head"], result["spend"])
    assert (tmp_path / "prompt.md").read_text() == "skill 30\n"

    patch = project.lux("diff", result["run"]).stdout
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "prompt.md").read_text() == "skill 90 good\n"


def test_a_worse_variant_is_not_promoted_and_the_test_split_is_not_touched(tmp_path, server):
    project = adding_project(tmp_path, server, variants={"bad": 5})

    decision = project.run("--require-promotion", code=1)["decision"]

    assert (decision["outcome"], decision["winner"], decision["gain"]) == ("kept_baseline", "baseline", None)
    assert {record["split"] for record in project.records() if record["type"] == "attempt"} == {"validation"}


def test_a_second_run_is_free_and_a_new_variant_pays_for_itself_alone(tmp_path, server):
    project = adding_project(tmp_path, server, variants={"good": 90})
    first = project.run()
    paid = len(server.requests)

    again = project.run()
    assert (len(server.requests), again["units"]["run"], again["units"]["reused"]) == (paid, 0, paid)
    assert (again["run"], again["head"], again["decision"]) == (
        first["run"],
        first["head"],
        first["decision"],
    )

    project.write("new.md", "skill 50 new\n")
    project.campaign(variants={"good": "good.md", "new": "new.md"})
    third = project.run()
    assert third["run"] != first["run"]
    assert {request.system for request in server.requests[paid:]} == {"skill 50 new\n"}
    assert third["spend"]["calls"] == len(server.requests) - paid
    assert third["decision"]["test_looks"] == 1


def test_fresh_pays_again_in_a_numbered_run_and_counts_as_another_look(tmp_path, server):
    adding_project(tmp_path, server, variants={"good": 90})
    first = lux.run(tmp_path)

    fresh = lux.run(tmp_path, fresh=True)

    assert fresh.run == f"{first.run}-2"
    assert len(server.requests) == 2 * first.spend.calls
    assert (fresh.units.reused, fresh.decision.test_looks) == (0, 2)
    assert lux.run(tmp_path).run == fresh.run
    assert lux.audit(first.run_dir).ok


def test_every_fault_comes_at_once_with_its_line_and_nothing_is_spent(tmp_path, server):
    project = Project(tmp_path)
    project.write("prompt.md", "skill 30")
    project.cases(sums(4))
    project.write(
        "campaign.yaml",
        f"""id: demo
subject: prompt.md
cases: cases.csv
defaults:
  prompt: "{{{{ txt }}}}"
  assertions:
    - {{type: containz, value: x}}
profiles:
  main:
    model: {{provider: opnai, name: m, base_url: "{server.url}"}}
variants:
  lost: lost.md
budget: {{max_cost: 5}}
objectives: {{minimize: [token]}}
""",
    )

    error = project.run(code=2)["error"]

    lines = dict(line.split(": ", 1) for line in error["message"].splitlines())
    hints = {
        5: "`text`",
        7: "`contains`",
        10: "`openai`",
        12: "lost.md",
        13: "`max_cost_usd`",
        14: "`tokens`",
    }
    assert lines.keys() == {f"campaign.yaml:{line}" for line in hints}
    assert all(hint in lines[f"campaign.yaml:{line}"] for line, hint in hints.items())
    assert not server.requests
    assert not (tmp_path / ".lux").exists()


def test_usage_errors_are_json_too(tmp_path):
    project = Project(tmp_path)
    assert "Did you mean `run`?" in project.lux("rnu", "--json", code=2).json["error"]["message"]
    assert project.lux("run", "--nope", "--json", code=2).json["error"]["code"] == "usage"
    assert project.lux("audit", "nothing", "--json", code=2).json["error"]["code"] == "bad_input"


def test_the_schema_accepts_a_campaign_and_refuses_a_misspelt_key(tmp_path, server):
    project = adding_project(tmp_path, server, variants={"good": 90})
    validator = jsonschema.Draft202012Validator(project.lux("schema", "--json").json)
    assert validator.is_valid(project.settings)
    assert not validator.is_valid(project.settings | {"budgets": {}})


def test_the_state_folder_can_be_elsewhere_and_git_ignores_it(tmp_path, server):
    project = adding_project(tmp_path / "work", server, cases=4)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)

    result = project.run("--state-dir", tmp_path / "state")
    project.env["LUX_HOME"] = str(tmp_path / "state")

    assert project.audit()["run"] == result["run"]
    assert not (project.folder / ".lux").exists()
    status = subprocess.run(["git", "status", "-s"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert status.stdout == "?? work/\n"


def test_progress_is_live_on_a_terminal_and_plain_when_piped(tmp_path, server):
    project = adding_project(tmp_path, server, variants={"good": 90})
    project.env["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    process = project.start("run", stderr=theirs)
    os.close(theirs)
    shown = b""
    while chunk := _read(ours):
        shown += chunk
    screen = process.communicate()[0]

    piped = project.lux("run", "--fresh")

    assert b"\x1b[" in shown and b"validation" in shown and b"units" in shown
    assert "\x1b" not in piped.stderr + piped.stdout
    assert "validation: 0/" in piped.stderr and "best good" in piped.stderr
    assert screen.startswith("Promoted: good\n")
    assert " points, +" in screen and "Spent $0.00" in screen and "lux diff demo-" in screen


def _read(descriptor):
    try:
        return os.read(descriptor, 65536)
    except OSError:
        return b""


def test_a_python_driver_gets_the_task_and_is_rerun_when_its_files_change(tmp_path):
    project = Project(tmp_path)
    project.write("skill/rules.txt", "1")
    project.write("offset.txt", "0")
    project.write(
        "app.py",
        """from pathlib import Path
import lux

def answer(task):
    print("chatter on stdout")
    assert set(task.fields) == {"text"} and task.repetition == 1
    assert (task.workspace / "rules.txt").read_text() == task.files["rules.txt"]
    offset = int(Path(__file__).with_name("offset.txt").read_text())
    total = int(task.prompt.split()[0]) + int(task.files["rules.txt"]) + offset
    return lux.Reply(str(total), usage=lux.Usage(input=3, output=1), cost_usd=0.1)
""",
    )
    project.cases(sums(3, notes="secret"))
    profile = {"driver": "python", "function": "app:answer", "depends_on": ["*.txt"]}
    project.campaign(subject="skill", hidden=["notes"], profiles={"app": profile})

    result = project.lux("eval", "--json").json
    assert (result["summary"]["passed"], result["spend"]["cost_usd"]) == (3, 0.3)
    assert [unit["output"] for unit in result["results"]] == ["1", "2", "3"]

    project.write("offset.txt", "5")
    result = project.lux("eval", "--json", code=1).json
    assert (result["summary"]["failed"], result["units"]["run"]) == (3, 3)


def test_eval_leaves_out_the_test_split_and_regrades_without_calling(tmp_path, server):
    project = adding_project(tmp_path, server, cases=40, variants={"good": 100})
    cases = lux.plan(tmp_path).cases

    result = lux.evaluate(tmp_path, candidate="good")
    assert {unit.split for unit in result.results} == {"validation"}
    assert result.summary.passed == cases["validation"] == len(server.requests)

    project.campaign(defaults={"prompt": "{{ text }}", "assertions": [{"type": "regex", "value": "^x"}]})
    regraded = lux.evaluate(tmp_path, candidate="good")
    assert regraded.summary.failed == cases["validation"] == len(server.requests)
    assert len(lux.evaluate(tmp_path, split="test").results) == cases["test"]


def test_demos_go_as_chat_turns_and_come_from_the_train_split_only(tmp_path):
    def learner(request):
        """Knows the label of a topic only if it has been shown one."""
        turns = [message["content"] for message in request.messages[1:-1]]
        known = {asked.split()[0]: told for asked, told in zip(turns[::2], turns[1::2], strict=True)}
        return known.get(request.user.split()[0], "unsure")

    splits = ["train", "validation", "test"]
    rows = [
        {"text": f"topic{n % 5} {n}", "expected": f"label{n % 5}", "split": splits[n % 3]} for n in range(120)
    ]
    project = Project(tmp_path)
    project.write("prompt.md", "Label it.")
    project.cases(rows)
    with BillingServer(learner) as server:
        project.campaign(profiles={"main": {"model": server.model()}}, optimizer="demos")
        most = lux.plan(tmp_path).calls.max
        result = lux.run(tmp_path)

    assert result.decision.outcome == "promoted"
    assert result.decision.gain.estimate == 1
    shown = {m["content"] for r in server.requests for m in r.messages[1:-1] if m["role"] == "user"}
    assert shown and shown <= {row["text"] for row in rows if row["split"] == "train"}
    assert len(server.requests) <= most
    assert "+++ b/demos.jsonl" in project.lux("diff").stdout
    assert not (tmp_path / "demos.jsonl").exists()


def test_python_callers_get_typed_results_inside_a_running_loop(tmp_path, server):
    project = adding_project(tmp_path, server, variants={"good": 90})
    keys = {"subject": tmp_path / "prompt.md", "cases": tmp_path / "cases.csv"}
    campaign = lux.Campaign(**project.settings | keys | {"variants": {"good": tmp_path / "good.md"}})

    async def notebook():
        blocking = lux.run(tmp_path / "campaign.yaml")
        return blocking, await lux.run_async(campaign, state_dir=tmp_path / ".lux")

    blocking, awaited = asyncio.run(notebook())

    assert blocking.decision == awaited.decision
    assert (blocking.decision.outcome, awaited.units.run) == ("promoted", 0)
    with pytest.raises(lux.LuxError, match="Did you mean `fresh`"):
        lux.run(tmp_path, frsh=True)


def test_a_fault_of_luxs_own_is_json_and_no_failed_check(monkeypatch, capfd):
    def broken(**_):
        raise KeyError("sk-a-very-secret-key-123456")

    monkeypatch.setenv("SOME_API_KEY", "sk-a-very-secret-key-123456")
    monkeypatch.setattr(group.group, "main", broken)

    assert group._dispatch(Output(as_json=True)) == 70

    stdout, stderr = capfd.readouterr()
    assert json.loads(stdout)["error"]["code"] == "fault"
    assert "KeyError" in stderr and "very-secret" not in stdout + stderr


def test_python_callers_can_list_the_names_and_pass_none_for_no_filter(tmp_path, server):
    adding_project(tmp_path, server, cases=2)

    assert set(lux.__all__) <= set(dir(lux))
    assert len(lux.evaluate(tmp_path, split=None, tag=None).results) == 2
    with pytest.raises(lux.InputError, match="not a NoneType"):
        lux.audit(None)
