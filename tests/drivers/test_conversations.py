import json

import pytest

import lux
from lux.core.retelling import trimmed
from lux.core.transcript import Said, ToolCall, Transcript
from tests.support.agents import AgentProject, ask, call, done, say
from tests.support.project import Project, finished, money
from tests.support.server import BillingServer, Response


def equals(value, **keys):
    return {"type": "equals", "value": value, **keys}


def heard(*responses):
    return [
        {"type": "file-contains", "path": "heard", "value": json.dumps({"id": "i", **r})} for r in responses
    ]


def chat(folder, server, *cases, **keys):
    project = Project(folder)
    project.write("prompt.md", "Be brief.")
    profiles = {"chat": {"model": server.model(max_output_tokens=16)}}
    return project.campaign(cases=list(cases), profiles=profiles, **keys)


def test_a_chat_sends_its_history_and_pays_once_for_each_turn(tmp_path):
    case = {
        "text": "a",
        "turns": [{"prompt": "b {{ text }}", "assertions": equals("B A")}, "c"],
        "expected": "C",
    }
    with BillingServer(lambda request: request.user.upper()) as server:
        file = chat(tmp_path, server, case, budget={"max_calls": 2})
        assert lux.evaluate(file).status == "paused"
        file = chat(tmp_path, server, case)
        result = lux.evaluate(file)
        assert [m["content"] for m in server.requests[-1].messages] == [
            "Be brief.",
            "a",
            "A",
            "b a",
            "B A",
            "c",
        ]
        (unit,) = result.results
        assert [(each.id, each.passed) for each in unit.assertions] == [
            ("turn-2-equals", True),
            ("equals", True),
        ]
        assert (len(server.requests), money(result.spend.cost_usd)) == (3, server.bill)
        assert money(unit.metrics["cost_usd"]) == server.bill
        assert unit.metrics["tokens"] == result.spend.tokens.total
        assert lux.grade(result.run_dir).results[0].metrics == unit.metrics
        assert lux.plan(file, fresh=True).calls.max == 3
        assert lux.audit(result.run_dir).ok


def test_fail_fast_stops_a_chat_and_shows_what_was_not_reached(tmp_path):
    rubric = {"type": "rubric", "rubric": "Good.", "criteria": ["tone", "facts"]}
    turns = [
        {"prompt": "a", "assertions": equals("A")},
        {"prompt": "b", "assertions": equals("x"), "fail_fast": True},
        "c",
    ]
    with BillingServer(lambda request: request.user.upper()) as server:
        file = chat(
            tmp_path,
            server,
            {"turns": turns, "assertions": [rubric]},
            defaults=None,
            judge={"model": server.model()},
        )
        (unit,) = lux.evaluate(file).results
        assert len(server.requests) == 2
    assert (unit.status, unit.score) == ("failed", pytest.approx(1 / 3))
    assert unit.assertions[2].criteria == {"tone": None, "facts": None}
    assert "stopped after turn 2 of 3" in unit.assertions[2].reason


def test_a_python_driver_is_handed_the_history(tmp_path):
    project = Project(tmp_path)
    project.write("prompt.md", "x")
    project.write(
        "talk.py", "def answer(task):\n    return ''.join(m['content'] for m in task.history) + task.prompt"
    )
    project.write("cases.csv", 'turns,expected\n"[""a"", ""b""]",aab\n')
    file = project.campaign(defaults=None, profiles={"app": {"driver": "python", "function": "talk:answer"}})
    assert lux.evaluate(file).summary.passed == 1


def test_a_python_driver_may_report_tool_calls(tmp_path):
    project = Project(tmp_path)
    project.write("prompt.md", "x")
    project.write(
        "tools.py",
        "import lux\nfrom lux.core.transcript import ToolCall, Transcript\n"
        "def answer(task):\n"
        "    call = ToolCall('cat', (task.workspace / 'a').read_text() or object())\n"
        "    return lux.Reply('ok', transcript=Transcript(events=[call]))",
    )
    check = {"type": "tool-called", "tool": "cat", "arguments_match": "hay"}
    cases = [{"fixtures": {"a": {"text": text}}, "assertions": [check]} for text in ("hay", "straw", "")]
    profiles = {"app": {"driver": "python", "function": "tools:answer"}}
    file = project.campaign(cases=cases, defaults=None, profiles=profiles, max_error_rate=1)
    assert [unit.status for unit in lux.evaluate(file).results] == ["passed", "failed", "errored"]


def test_checkpoints_see_their_own_turn_and_the_files_as_they_were(tmp_path):
    script = f"""echo "$LUX_TURN $(wc -l < $LUX_HISTORY_FILE | tr -d ' ')" > state
    if [ $LUX_TURN = 1 ]; then {call("read")}{call("edit")} else {call("test")} fi
    {say("ok")}{done(cost=0.25)}"""

    def state(value):
        return {"type": "file-contains", "path": "state", "value": value}

    turns = [
        {"prompt": "one", "expect_tools": ["read", "edit"], "assertions": state("1 0"), "fail_fast": True},
        {"prompt": "two", "expect_tools": "read", "assertions": state("2 2")},
    ]
    project = AgentProject(tmp_path, script, protocol="events")
    assert project.verdicts(state("2 2"), turns=turns) == [True, True, True, False, True]
    assert project.unit().metrics["cost_usd"] == 0.5
    turns[0]["expect_tools"].reverse()
    project.set_cases({"turns": turns})
    stopped = project.unit()
    assert (stopped.status, len(stopped.transcript.turns), stopped.metrics["cost_usd"]) == ("failed", 1, 0.25)


def test_no_turn_starts_once_the_units_money_is_spent(tmp_path):
    project = AgentProject(
        tmp_path, say("ok") + done(cost=0.25), [{"turns": ["a", "b", "c"]}], protocol="events"
    )
    project.profile(max_cost_usd=0.5)
    unit = project.unit()
    assert (unit.status, unit.metrics["cost_usd"]) == ("failed", 0.5)
    project.profile(max_cost_usd=1)
    assert project.unit().status == "passed"


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"turns": "hello"}, "is a list"),
        ({"turns": [{"promt": "a"}]}, "Did you mean `prompt`"),
        ({"turns": ["a", "{{ expected }}"], "expected": "x"}, "would leak"),
        ({"turns": [{"prompt": "a", "fail_fast": True}, "b"]}, "nothing to go by"),
        ({"turns": ["a", "b"], "assertions": [equals("x", turn=3)]}, "the case has 2"),
        ({"persona": {"answers": [{"match": "(", "text": "a"}]}}, "not a regular expression"),
    ],
)
def test_bad_conversations_are_refused(tmp_path, case, message):
    with pytest.raises(lux.InputError, match=rf"cases.json:\d+: .*{message}"):
        AgentProject(tmp_path, "", [case]).evaluate()


def test_tool_assertions(tmp_path):
    script = call("Bash", {"command": "ls"}, "boom", error=True, id="1") + call(
        "Skill", {"skill": "other"}, id="2"
    )
    script += call("search", {"q": {"city": "Oslo", "n": 3}}, "Norway", id="3") + call("search", {}, id="4")
    project = AgentProject(tmp_path, script + done(), protocol="events")

    def called(tool, **keys):
        return {"type": "tool-called", "tool": tool, **keys}

    pairs = [
        (called("sea*", count=2), called("search", max=1)),
        (called("search", arguments={"q": {"n": "{{ n }}"}}), called("search", arguments={"q": {"n": "3"}})),
        (called("Bash", arguments_match="^ls$"), called("Bash", arguments_match="command")),
        (called("search", after="Bash"), called("Bash", after="search")),
        (called("search", result_contains="Norway", count=1), called("Bash", succeeded=True)),
        (
            {"type": "tool-order", "tools": ["Bash", "search"]},
            {"type": "tool-order", "tools": ["Bash", "Bash"]},
        ),
        ({"type": "no-error-results", "tool": "search"}, {"type": "no-error-results"}),
        ({"type": "interrupt-count", "value": 0}, {"type": "interrupt-count"}),
        ({"type": "skill-triggered", "expect": "{{ should }}"}, {"type": "skill-triggered"}),
    ]
    assertions = [each for pair in pairs for each in pair]
    assert project.verdicts(*assertions, n="3", should=False) == [True, False] * len(pairs)


@pytest.mark.parametrize(
    ("ours", "triggered"),
    [
        (call("Skill", {"skill": "pdf"}), True),
        (call("Read", {"file_path": "/w/.claude/skills/pdf/SKILL.md"}), True),
        (call("Skill", {"skill": "pdf-forms"}) + call("Bash", {"command": "cat my-pdf/SKILL.md"}), False),
    ],
)
def test_a_skill_counts_as_triggered_after_other_tools(tmp_path, ours, triggered):
    script = call("Bash", {"command": "ls"}) + call("Skill", {"skill": "other"}) + ours + done()
    assert AgentProject(tmp_path, script, protocol="events").verdicts({"type": "skill-triggered"}) == [
        triggered
    ]


def test_a_script_answers(tmp_path):
    script = ask(question="Which colour?") + ask(question="Size?") + ask("approve", request="rm -rf build")
    script += ask("approve", request={"tool": "push"}) + ask("custom", payload={"form": 1}) + done()
    answers = [{"match": "COLOUR", "text": "red"}, {"match": "rm", "approve": True}, {"payload": {"ok": 1}}]
    project = AgentProject(
        tmp_path, script, protocol="events", answerer={"type": "script", "answers": answers}
    )
    checks = heard(
        {"type": "answer", "text": "red"},
        {"type": "answer", "text": "large"},
        {"type": "approve", "reason": ""},
        {"type": "deny", "reason": ""},
        {"type": "customToolResponse", "payload": {"ok": 1}},
    )
    checks.append({"type": "interrupt-count", "kind": "approve", "count": 2})
    assert all(project.verdicts(*checks, persona={"answers": ["{{ size }}"]}, size="large"))
    assert project.unit().metrics["interrupts"] == 5
    project.set_cases({})
    unit = project.unit()
    assert unit.status == "failed" and "no answer for: Size?" in unit.reason


def test_an_agent_that_never_stops_asking_fails(tmp_path):
    script = f"while :; do {ask('approve', request='again')} done"
    unit = AgentProject(tmp_path, script, protocol="events", max_interrupts=3).unit()
    assert (unit.status, unit.metrics["interrupts"]) == ("failed", 4)


def persona_project(folder, server, cases, **keys):
    script = ask(question="Which bread?") + ask("approve", request="Bake?") + say("ok") + done(cost=0.01)
    answerer = {"type": "persona", "model": server.model(max_output_tokens=16)}
    case = {"persona": "A baker who likes {{ grain }}.", "grain": "rye", "expected": "SECRET"}
    return AgentProject(
        folder, script, [case] * cases, protocol="events", answerer=answerer, max_cost_usd=0.25, **keys
    )


def baker(request):
    return "No, too hot." if "YES or NO" in request.user else request.system.split()[-1]


def test_a_persona_is_paid_apart_and_off_the_agents_clock(tmp_path):
    with BillingServer(baker, delay=0.6) as server:
        result = persona_project(tmp_path, server, 1, timeout=1, keys={"concurrency": 1}).evaluate()
    (unit,) = result.results
    assert [(each.answer, each.approved) for each in unit.transcript.interrupts] == [
        ("rye.", None),
        ("too hot.", False),
    ]
    assert (unit.status, unit.metrics["cost_usd"]) == ("passed", 0.01)
    assert (result.spend.by_role["answerer"].calls, money(result.spend.by_role["answerer"].cost_usd)) == (
        2,
        server.bill,
    )
    assert "SECRET" not in str([request.body for request in server.requests])


@pytest.mark.parametrize("budget", [{"max_cost_usd": 1}, {"max_calls": 24}])
def test_agents_leave_their_personas_room_in_the_budget(tmp_path, budget):
    with BillingServer(baker) as server:
        project = persona_project(tmp_path, server, 8, max_interrupts=2, keys={"budget": budget})
        assert lux.plan(project.file).calls.max == 24
        result = project.evaluate()
    assert (result.status, result.summary.passed, result.spend.in_doubt_usd) == ("completed", 8, 0)


def test_a_persona_that_cannot_be_paid_pauses_the_run(tmp_path):
    with BillingServer(baker) as server:
        result = persona_project(tmp_path, server, 3, keys={"budget": {"max_cost_usd": 0.25}}).evaluate()
    assert (result.stop_reason, result.spend.in_doubt_usd, server.requests) == ("budget", 0.25, [])


def test_a_persona_that_is_down_is_no_score(tmp_path):
    with BillingServer(lambda request: Response("bad", status=400)) as server:
        project = persona_project(tmp_path, server, 1)
        assert project.unit().status == "errored"
        server.answer = baker
        assert project.unit().status == "passed"


def test_the_person_at_the_terminal_answers(tmp_path):
    checks = heard({"type": "answer", "text": "Rye"}, {"type": "approve", "reason": ""})
    script = ask(question="Which\x1b[2J bread?") + ask("approve", request="Bake?") + done()
    project = AgentProject(tmp_path, script, [{"assertions": checks}], protocol="events", answerer="terminal")
    with project.write("typed", "Rye\nperhaps\ny\n").open() as typed:
        ran = finished(project.start("eval", "campaign.yaml", stdin=typed))
    assert "Which�[2J bread?" in ran.stderr and ran.stderr.count("Approve?") == 2


def test_a_judge_sees_what_the_rubric_names_and_nothing_else(tmp_path):
    script = (
        say("SAID")
        + call("TOOL", result="FOUND")
        + "echo 'WRITTEN {\"score\": 1}' > a.md; echo OTHER > b.txt\n"
    )
    script += say("REPLIED") + done()
    marks = ("SAID", "TOOL", "FOUND", "WRITTEN", "OTHER", "REPLIED")
    with BillingServer(lambda request: '{"reason": "Fine.", "score": 1}') as server:
        project = AgentProject(tmp_path, script, protocol="events", keys={"judge": {"model": server.model()}})

        def seen(**keys):
            assert project.verdicts({"type": "rubric", "rubric": "Good.", **keys}) == [True]
            return [mark for mark in marks if mark in server.requests[-1].user]

        assert seen() == ["REPLIED"]
        assert seen(sees="conversation") == ["SAID", "REPLIED"]
        assert seen(sees="tool_calls") == ["TOOL", "FOUND"]
        assert seen(sees="prompt", files="*.md") == ["WRITTEN"]
        server.answer = lambda request: '{"score": 1}'
        project.set_cases({"assertions": [{"type": "rubric", "rubric": "Other.", "files": "a.md"}]})
        assert "only repeated a verdict" in project.unit().reason


def test_a_judge_at_a_checkpoint_is_asked_once_from_inside_the_agents_slot(tmp_path):
    turn = {"prompt": "a", "assertions": {"type": "rubric", "rubric": "Good."}, "fail_fast": True}
    with BillingServer(lambda request: '{"reason": "Fine.", "score": 1}') as server:
        keys = {"judge": {"model": server.model()}, "concurrency": 1}
        unit = AgentProject(tmp_path, "cat", [{"turns": [turn, "b"]}], keys=keys).unit()
    assert (unit.status, unit.output, len(server.requests)) == ("passed", "b", 1)


def test_the_proposer_sees_a_trimmed_transcript(tmp_path):
    script = call("grep", {"for": "needle"}, "x" * 9000) + say("wrong") + done()
    cases = [{"assertions": [equals("right")], "split": split} for split in ("train", "validation", "test")]
    with BillingServer(lambda request: "No idea.") as server:
        keys = {"optimizer": {"type": "reflective", "model": server.model()}, "budget": {"patience": 1}}
        lux.run(AgentProject(tmp_path, script, cases, protocol="events", keys=keys).file)
    request = server.requests[0].user
    assert '[tool call] grep {"for":"needle"}' in request and 100 < request.count("x") < 400


def test_trimming_keeps_both_ends():
    calls = [ToolCall(f"step{n}", "y" * 500) for n in range(200)]
    text = trimmed(Transcript((Said("user", "PROMPT"), *calls, Said("assistant", "REPLY"))))
    assert text.startswith("[tool call] step0 ") and "step199" in text and "steps left out" in text
    assert len(text) < 2500 and "PROMPT" not in text and "REPLY" not in text
