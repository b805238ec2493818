"""`lux eval`, `lux show`, and the Python interface around them."""

import asyncio
import re
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import lux
from lux.reports.progress import progress_text
from lux.reports.summary import eval_screen
from lux.reports.unit import unit_screen
from tests.support.project import Project, adder, adding_project, finished, money
from tests.support.quiz import HOSTILE, is_inert, quiz
from tests.support.server import BillingServer, Response


@pytest.fixture
def server():
    with BillingServer(lambda request: "yes") as server:
        yield server


def test_a_failure_prints_while_the_run_goes_on_and_its_locator_opens_from_the_same_folder(tmp_path, server):
    seen = threading.Event()
    server.answer = lambda request: HOSTILE if request.user == "q0" else "yes" if seen.wait(60) else "late"
    quiz(tmp_path / "evals" / "quiz", server, concurrency=1)
    top = Project(tmp_path)

    process = top.start("eval", "evals/quiz")
    headline = next(line for line in process.stderr if line.startswith("FAILED"))
    reason = next(process.stderr)
    seen.set()
    screen = finished(process, 1).stdout
    shown = top.lux("show", headline.split()[1]).stdout

    assert re.fullmatch(r"FAILED demo-eval-\w{8}/baseline/main/q0/1\n", headline)
    assert "yes" in reason and "=SUM(A1)" in reason
    assert "2 passed, 1 failed" in screen and headline in screen
    assert "Sent as system\n  | Answer.\n" in shown and "Expected\n  | yes\n" in shown
    assert "</script><img src=x onerror=f()> [/red] \\x1b[2J" in shown
    assert is_inert(reason + screen + shown)


def test_a_run_outside_the_folder_gets_locators_that_lead_to_it_and_one_stream_shows_a_failure_once(
    tmp_path, server, monkeypatch
):
    server.answer = lambda request: "no"
    project = quiz(tmp_path / "there", server, count=1)
    project.cases([{"id": "a/b c%", "text": "q", "expected": "yes"}])
    here = Project(tmp_path / "here")

    printed = here.start("eval", "../there", stderr=subprocess.STDOUT).communicate()[0]

    (locator,) = re.findall(r"^FAILED (\S+)$", printed, re.MULTILINE)
    monkeypatch.chdir(here.folder)
    assert (lux.show(locator).case, lux.show(locator).output) == ("a/b c%", "no")
    for wrong, advice in [
        ("nonsense", "not a locator"),
        (locator.replace("/main/", "/mian/"), "Did you mean `main`"),
        (locator[:-1] + "2", "has repetitions 1"),
    ]:
        with pytest.raises(lux.InputError, match=advice):
            lux.show(wrong)


def test_show_has_the_judges_prompt_and_reply(tmp_path, server):
    verdict = '{"reason": "Too terse.", "score": 0.2}'
    server.answer = lambda request: verdict if request.model == "judge" else "yes"
    defaults = {"prompt": "{{ text }}", "assertions": [{"type": "rubric", "rubric": "Is it kind?"}]}
    quiz(tmp_path, server, count=1, defaults=defaults, judge={"model": server.model(name="judge")})

    result = lux.evaluate(tmp_path)
    unit = lux.show(result.results[0].locator, state_dir=tmp_path / ".lux")

    subject, judge = server.requests
    assert lux.to_json(unit.messages) == subject.messages
    assert (lux.to_json(unit.judging[0].prompt), unit.judging[0].replies) == (judge.messages, (verdict,))
    screen = "\n".join(unit_screen(unit))
    assert "rubric: FAILED, score 0.2" in screen and f"  | {verdict}" in screen
    assert "  received: yes" in eval_screen(result)


AGENT = """
import json, os, pathlib, sys
def say(**event): print(json.dumps(event), flush=True)
def step(kind, **payload): say(type="progress", id=kind, kind=kind, payload=payload)
say(type="ready", agentId="a")
pathlib.Path("notes.txt").write_text("noted \\x1b[2J")
pathlib.Path(os.environ["LUX_ARTIFACTS_DIR"], "plot.bin").write_bytes(bytes(3))
step("tool-call", name="search", input={"for": "yes"}, toolUseId="1")
step("tool-result", name="search", toolUseId="1", text="no such index", isError=True)
step("agent-message", text="yes")
say(type="done", summary={})
"""


def test_show_has_an_agents_tool_calls_and_files(tmp_path, server):
    agent = {"driver": "subprocess", "command": [sys.executable, "agent.py"], "protocol": "events"}
    project = quiz(tmp_path, server, count=1, profiles={"agent": agent})
    project.write("agent.py", AGENT)

    shown = project.lux("show", lux.evaluate(tmp_path).results[0].locator).stdout

    assert '  call of search\n    | {"for": "yes"}\n  error from search\n    | no such index\n' in shown
    assert "Added: notes.txt (10 bytes)\n  | noted \\x1b[2J\n" in shown
    assert "Attached: plot.bin (3 bytes; not text)" in shown


def test_profiles_that_differ_only_in_name_price_or_timeout_are_refused(tmp_path, server):
    twins = {
        "a": {"model": server.model()},
        "b": {"model": server.model(timeout=5, price={"input": 1, "output": 1})},
    }
    quiz(tmp_path, server, profiles=twins | {"c": {"model": server.model(params={"temperature": 0})}})

    with pytest.raises(lux.InputError, match=r"campaign.yaml:\d+: The profiles `a` and `b` have the same"):
        lux.evaluate(tmp_path)

    assert not server.requests
    assert lux.evaluate(tmp_path, profile=["a", "c"]).summary.passed == 6


def test_a_difference_is_decisive_only_after_allowing_for_the_number_of_pairs(tmp_path, server):
    failures = {"best": 0, "fair": 7, "poor": 30, "good": 1}
    server.answer = lambda request: "no" if int(request.user[1:]) < failures[request.model] else "yes"
    quiz(tmp_path, server, 40, profiles={name: {"model": server.model(name=name)} for name in failures})

    (alone,) = lux.evaluate(tmp_path, profile=["best", "fair"]).summary.differences
    result = lux.evaluate(tmp_path)

    among = {(each.first, each.second): each.pass_rate for each in result.summary.differences}
    assert (alone.pass_rate.estimate, alone.pass_rate.n) == (0.175, 40)
    assert among["best", "fair"].lower < alone.pass_rate.lower
    assert among["best", "fair"].level == pytest.approx(1 - 0.05 / 6)
    assert (alone.pass_rate.decisive, among["best", "fair"].decisive) == (True, False)
    assert among["poor", "good"].decisive and among["poor", "good"].upper < 0
    rate = result.summary.profiles[1].pass_rate
    assert (rate.mean, rate.lower, rate.upper) == pytest.approx((0.825, 0.680, 0.913), abs=0.001)
    assert re.search(r"best against poor: \+75.0 points .*, decisive", "\n".join(eval_screen(result)))


def test_repeats_add_no_evidence_about_other_cases(tmp_path, server):
    server.answer = lambda request: "yes" if request.model == "a" else "no"
    quiz(tmp_path, server, 2, profiles={name: {"model": server.model(name=name)} for name in "ab"})

    (difference,) = lux.evaluate(tmp_path, repeat=15).summary.differences

    assert (difference.pass_rate.n, difference.pass_rate.decisive) == (2, False)


def test_stop_on_pass_pays_for_no_more_tries_and_gives_no_rate(tmp_path, server):
    tries, needed = Counter(), {"q0": 1, "q1": 3, "q2": 99}
    server.answer = lambda r: tries.update([r.user]) or ("yes" if tries[r.user] >= needed[r.user] else "no")
    quiz(tmp_path, server)

    result = lux.evaluate(tmp_path, repeat=4, stop_on_pass=True)

    summary = result.summary
    assert tries == Counter(unit.case for unit in result.results) == {"q0": 1, "q1": 3, "q2": 4}
    assert (summary.passed, summary.failed, summary.cancelled, summary.stop_on_pass) == (2, 1, 0, True)
    assert summary.score.mean is None and summary.profiles[0].pass_rate.mean is None
    assert lux.report(result.run_dir, "json").text.count('"locator"') == 8
    assert lux.evaluate(tmp_path, repeat=4).units.run == 4
    with pytest.raises(lux.InputError, match="no rate"):
        lux.compare(result, result, significant=True)
    with pytest.raises(lux.InputError, match="--repeat"):
        lux.evaluate(tmp_path, stop_on_pass=True)


def test_the_counts_add_up_while_units_are_reused_running_and_queued(tmp_path, server):
    class Watcher(lux.Observer):
        def progress(self, progress):
            seen.append(replace(progress))

    seen = []
    quiz(tmp_path, server, 10, concurrency=2)
    lux.evaluate(tmp_path, case="q[012]")
    server.answer = lambda request: Response("yes", delay=0.15)

    lux.evaluate(tmp_path, observer=Watcher())

    assert {each.total for each in seen} == {10}
    assert all(each.queued >= 0 and each.running <= 2 for each in seen)
    assert any(each.running and each.queued for each in seen)
    assert progress_text(seen[-1]).startswith("10 units = 3 reused + 0 running + 0 queued + 7 done")


def test_the_callback_hears_of_every_unit_once_in_a_running_loop_and_when_async(tmp_path, server):
    quiz(tmp_path, server)
    plain, awaited = [], []

    async def later(unit):
        await asyncio.sleep(0.01)
        awaited.append(unit)

    async def cell():
        return lux.evaluate(tmp_path, on_unit=plain.append), await lux.evaluate_async(tmp_path, on_unit=later)

    first, second = asyncio.run(cell())

    assert sorted(plain, key=lambda unit: unit.case) == list(first.results) == list(second.results)
    assert sorted(awaited, key=lambda unit: unit.case) == list(first.results)
    assert len(server.requests) == 3


def test_a_callback_that_raises_stops_the_run_and_loses_no_call(tmp_path, server):
    server.delay = 0.02
    quiz(tmp_path, server, 40, concurrency=4)

    with pytest.raises(ZeroDivisionError):
        lux.evaluate(tmp_path, on_unit=lambda unit: 1 / 0)

    assert len(server.requests) < 40
    result = asyncio.run(lux.resume_async(tmp_path))
    assert (result.summary.passed, len(server.requests), result.spend.in_doubt_calls) == (40, 40, 0)
    assert money(result.spend.cost_usd) == server.bill


def test_the_examples_of_the_python_page_run(tmp_path, server, monkeypatch, capsys):
    server.answer = adder
    adding_project(tmp_path, server, cases=80, variants={"good": 90})
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    monkeypatch.chdir(tmp_path)

    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {})

    printed = capsys.readouterr().out
    assert "+skill 90 good" in printed and "No regression." in printed and "/baseline/main/" in printed


def test_filters_take_commas_and_say_what_they_leave_out(tmp_path, server):
    project = adding_project(tmp_path, server)
    places = {"a": "validation", "b": "validation", "c": "test"}
    project.cases(
        [{"id": id, "text": id, "expected": "yes", "tags": id, "split": places[id]} for id in places]
    )
    assert [unit.case for unit in lux.evaluate(tmp_path, tag="a, b", split=None).results] == ["a", "b"]
    result = lux.evaluate(tmp_path, case="a,c")
    assert [unit.case for unit in result.results] == ["a"]
    assert "The case `c` is left out, as it is in the test split." in result.notices


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"repeat": 1.5}, "whole number"),
        ({"repeat": "2"}, "whole number"),
        ({"case": 3}, "quotes"),
        ({"split": "validation"}, "has no splits"),
    ],
)
def test_a_bad_option_is_refused_before_a_run_begins(tmp_path, server, options, advice):
    adding_project(tmp_path, server, cases=2)
    with pytest.raises(lux.InputError, match=advice):
        lux.evaluate(tmp_path, **options)
    assert not list(tmp_path.glob(".lux/runs/*"))


@pytest.mark.parametrize("call", [lux.show, lux.diff, lambda run: lux.compare(run, run)])
def test_what_names_no_run_is_refused(call):
    with pytest.raises(lux.InputError, match="int"):
        call(3)
