"""The reflective optimiser, in whole campaigns."""

import itertools
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

import lux
from tests.support.project import money
from tests.support.server import BillingServer, Response
from tests.support.warm import WarmProject

SEED = "Give the code for the topic.\n"
SIZES = {"train": 24, "validation": 12, "test": 24}
TOPICS = 6
FILLER = "asks in a roundabout and very particular way about one small matter of topic"


def rows():
    return [
        {
            "text": f"{split}person{n} {FILLER.replace(' ', f' w{n} ')} {n % TOPICS}",
            "expected": f"code{n % TOPICS}",
            "notes": f"hiddennote{n}",
            "split": split,
        }
        for split, size in SIZES.items()
        for n in range(size)
    ]


def current(request):
    return request.user.split("```")[1].strip()


def lessons(request, most=TOPICS):
    topics = dict.fromkeys(re.findall(r"<expected>code(\d)", request.user))
    return "".join(f"\nTopic {topic} has code{topic}." for topic in list(topics)[:most])


def teacher(request, most=TOPICS):
    return f"Some codes were missing.\n```text\n{current(request)}{lessons(request, most)}\n```"


class Models:
    """The task model knows the codes that its prompt gives."""

    def __init__(self):
        self.propose = teacher

    def __call__(self, request):
        if request.model == "proposer":
            return self.propose(request)
        topic = request.user.split()[-1]
        return f"code{topic}" if f"Topic {topic} has code{topic}." in request.system else "no idea"


@pytest.fixture
def server():
    with BillingServer(Models()) as server:
        yield server


def project_for(folder, server, seed=SEED, reflective=(), **keys):
    project = WarmProject(folder)
    project.write("prompt.md", seed)
    project.cases(rows())
    optimizer = {"type": "reflective", "model": server.model(name="proposer"), **dict(reflective)}
    profiles = {"main": {"model": server.model(name="task", max_output_tokens=16)}}
    project.campaign(**{"profiles": profiles, "optimizer": optimizer, "hidden": ["notes"]} | keys)
    return project


def run(project, **options):
    return lux.run(project.folder, state_dir=project.folder / ".lux", **options)


def sent(server, model):
    return [request for request in server.requests if request.model == model]


def winning_files(result):
    assert result.decision.outcome == "promoted", result.decision.reason
    return next(candidate.files for candidate in result.candidates if candidate.id == result.decision.winner)


def test_it_promotes_what_it_learned_and_accounts_for_every_call(tmp_path, server):
    project = project_for(tmp_path, server)
    result = project.run()
    assert (result["decision"]["outcome"], result["stop_reason"]) == ("promoted", "no_failures")
    assert result["decision"]["gain"]["estimate"] == 1
    assert result["spend"]["by_role"]["proposal"]["calls"] == len(sent(server, "proposer"))
    assert money(result["spend"]["cost_usd"]) == server.bill
    accepted = [proposal for proposal in result["proposals"] if proposal["accepted"]]
    assert [p["parents"] for p in accepted] == [["baseline"], *([p["candidate"]] for p in accepted[:-1])]
    assert all(p["answered"] and p["note"] == "Some codes were missing." for p in accepted)
    assert (tmp_path / "prompt.md").read_text() == SEED
    assert project.lux("diff", "campaign.yaml").stdout.count("\n+Topic") == TOPICS


def test_no_held_out_or_hidden_text_reaches_the_proposer(tmp_path, server):
    """The subject is the campaign's own folder, an assertion quotes a hidden column, and it is extended."""
    assertions = [{"type": "equals", "value": "{{ expected }}"}, {"type": "contains", "value": "{{ notes }}"}]
    project = project_for(
        tmp_path, server, subject=".", defaults={"prompt": "{{ text }}", "assertions": assertions}
    )
    profile = project.settings["profiles"]["main"] | {"system": "prompt.md"}
    project.campaign(profiles={"main": profile}, budget={"patience": 2})
    run(project)
    before = len(sent(server, "proposer"))
    run(project, extend=True)
    assert len(sent(server, "proposer")) > before
    everything = "".join(str(request.body) for request in sent(server, "proposer"))
    assert "trainperson" in everything and "<feedback>" in everything
    assert not re.findall("validationperson|testperson|hiddennote", everything)
    assert any("testperson" in request.user for request in sent(server, "task"))


@pytest.mark.parametrize(
    ("seed", "reply", "reason"),
    [
        (SEED, Response("<think>First I", finish="length"), "cut off"),
        (SEED, f"```\n{SEED}For '{rows()[5]['text']}', say code5.\n```", "copied train text.*`five`"),
        (SEED, f"```\n{'x' * 5999}\n```", "too long.* 6,000 characters.* 2,000"),
        ("Code for {{text}}?", "```\nGive the code.\n```", "placeholder lost: {{ text }}"),
        (SEED, "```\nCode for {{text}}?\n```", "placeholder added: {{ text }}"),
        (SEED, "```\nSay {{expected}}.\n```", "placeholder added: {{ expected }}"),
    ],
    ids=["cut off", "copied", "too long", "lost", "added", "expected"],
)
def test_a_bad_proposal_is_charged_and_never_evaluated(tmp_path, server, seed, reply, reason):
    server.answer.propose = lambda request: reply
    project = project_for(tmp_path, server, seed, {"max_chars": 2000}, budget={"patience": 3})
    project.cases([row | {"id": "five" if n == 5 else f"n{n}"} for n, row in enumerate(rows())])
    result = run(project)
    assert (result.decision.outcome, result.stop_reason) == ("kept_baseline", "patience")
    assert [(p.candidate, bool(re.match(reason, p.reason))) for p in result.proposals] == [(None, True)] * 3
    assert all(request.system.startswith(seed[:9]) for request in sent(server, "task"))
    assert [candidate.id for candidate in result.candidates] == ["baseline"]
    assert all("at most 2000 characters" in request.user for request in sent(server, "proposer"))
    assert money(result.spend.cost_usd) == server.bill
    assert any("Every proposal was rejected" in notice for notice in result.notices)
    # A report is made from what is stored, long after the notice has scrolled away.
    report = lux.report(result.run_dir, "html").text
    assert reason.split(".")[0].split(":")[0] in report


def test_a_run_of_bad_proposals_does_not_end_the_campaign(tmp_path, server):
    bad = iter(
        ["", "No.", Response("```\nGi", finish="length"), f"```\n{SEED}```", Response(finish="refusal")]
    )
    server.answer.propose = lambda request: next(bad, teacher(request))
    result = run(project_for(tmp_path, server))
    assert winning_files(result)["prompt.md"].count("Topic") == TOPICS
    kinds = {proposal.reason.partition(":")[0] for proposal in result.proposals}
    assert kinds >= {"empty", "no file", "cut off", "unchanged", "refused"}


def test_a_parent_that_is_already_scored_gives_the_same_requests(tmp_path, server):
    run(project_for(tmp_path / "cold", server))
    cold = sorted(request.user for request in sent(server, "proposer"))
    project = project_for(tmp_path / "warm", server)
    lux.evaluate(project.folder, split="train", state_dir=project.folder / ".lux")
    server.requests.clear()
    assert run(project).units.reused > 0
    assert sorted(request.user for request in sent(server, "proposer")) == cold


def story(result):
    steps = sorted((p["step"], p["candidate"], p["accepted"], p["reason"]) for p in result["proposals"])
    return steps, result["decision"], [(c["id"], c["hash"], c["rank"]) for c in result["candidates"]]


def test_kills_in_mid_search_repeat_no_settled_call_and_change_no_decision(tmp_path, server):
    models = server.answer
    models.propose = lambda request: teacher(request, most=1)
    whole = project_for(tmp_path / "whole", server, concurrency=8).run()
    calls = Counter(str(request.body) for request in server.requests)
    proposals = [request.number for request in sent(server, "proposer")]
    assert len(proposals) >= 8

    server.requests.clear()
    server.billed.clear()
    project = project_for(tmp_path / "killed", server, concurrency=1)
    for last in (proposals[2] + 2, proposals[5] + 4):
        # The call in flight is turned away late, so it is never billed.
        server.answer = lambda r, last=last: models(r) if r.number < last else Response(status=503, delay=600)
        project.kill_at(server, last)
    server.answer = models
    assert story(project.run()) == story(whole)
    assert Counter(str(call.request.body) for call in server.billed) == calls


def test_slow_proposals_are_in_flight_together(tmp_path, server):
    overlaps = []

    def slowly(request):
        overlaps.append(server.in_flight)
        return Response(teacher(request), delay=1 if len(overlaps) == 1 else 0)

    server.answer.propose = slowly
    run(project_for(tmp_path, server, budget={"max_candidates": 2}))
    assert overlaps[:2] == [1, 2]


def test_extend_searches_on_from_the_winner_as_another_look(tmp_path, server):
    project = project_for(tmp_path, server, budget={"max_candidates": 1})
    first = run(project)
    assert (first.stop_reason, first.decision.test_looks) == ("max_candidates", 1)
    project.campaign(budget={"max_candidates": 20})
    second = project.run("--extend")
    assert (second["run"], second["decision"]["test_looks"]) == (first.run, 2)
    assert first.decision.gain.estimate < second["decision"]["gain"]["estimate"] == 1
    assert current(sent(server, "proposer")[1]) == winning_files(first)["prompt.md"].strip()


def test_the_search_ends_in_time_to_pay_for_validation_and_the_gate(tmp_path, server):
    server.answer.propose = lambda request: teacher(request, most=1)
    result = run(project_for(tmp_path, server, budget={"max_calls": 110}))
    assert (result.status, result.stop_reason, result.decision.gain.n) == ("completed", "budget", 24)
    assert len(server.requests) <= 110


def test_a_budget_too_small_is_said_first_with_the_figure_that_will_do(tmp_path, server):
    project = project_for(tmp_path, server, budget={"max_calls": 80})
    paused = project.run(code=3)
    assert (paused["stop_reason"], server.requests) == ("budget", [])
    enough = int(re.search(r"max_calls` to at least (\d+)", paused["message"])[1])
    project.campaign(budget={"max_calls": enough})
    assert winning_files(run(project))["prompt.md"].startswith(SEED)
    assert len(server.requests) <= enough


def test_the_plan_follows_the_settings_and_is_never_passed(tmp_path, server):
    ideas = itertools.count()
    server.answer.propose = lambda r: f"```\n{current(r)}\nIdea {next(ideas)}.{lessons(r, 1)}\nBe kind.\n```"
    maxima = []
    for candidates in (1, 6):
        server.requests.clear()
        project = project_for(tmp_path / str(candidates), server, budget={"max_candidates": candidates})
        maxima.append(lux.plan(project.folder, state_dir=project.folder / ".lux").calls.max)
        result = run(project)
        assert sum(proposal.candidate is not None for proposal in result.proposals) == candidates
        assert len(server.requests) <= maxima[-1]
    assert maxima[0] < maxima[1]


def test_with_no_test_split_it_names_a_finalist_and_promotes_nothing(tmp_path, server):
    project = project_for(tmp_path, server)
    project.cases([row for row in rows() if row["split"] != "test"])
    decision = run(project).decision
    assert (decision.outcome, decision.winner, decision.gain) == ("kept_baseline", "baseline", None)
    assert decision.finalist.startswith("reflective-")


def test_it_goes_on_from_what_demos_found(tmp_path, server):
    models = server.answer

    def also_from_examples(request):
        answer = f"code{request.user.split()[-1]}"
        shown = [message["content"] for message in request.messages if message["role"] == "assistant"]
        return answer if answer in shown else models(request)

    server.answer = also_from_examples
    project = project_for(tmp_path, server)
    project.campaign(optimizer=[{"type": "demos", "max_demos": 2}, project.settings["optimizer"]])
    result = run(project)
    files = winning_files(result)
    assert (files["demos.jsonl"].count("assistant"), files["prompt.md"].count("Topic")) == (2, TOPICS - 2)
    assert result.decision.gain.estimate == 1


def test_a_hook_may_propose_and_may_leave_out_the_fence(tmp_path, server):
    optimizer = {"type": "reflective", "function": "my_proposer:propose"}
    project = project_for(tmp_path, server, optimizer=optimizer)
    project.write(
        "my_proposer.py",
        "def propose(messages):\n"
        "    assert 'trainperson' in messages[-1]['content']\n"
        f"    return ' '.join(f'Topic {{n}} has code{{n}}.' for n in range({TOPICS}))\n",
    )
    result = project.run()
    assert result["decision"]["gain"]["estimate"] == 1
    assert (result["spend"]["by_role"]["proposal"]["calls"], sent(server, "proposer")) == (2, [])


def test_a_folder_is_edited_within_mutable_and_must_pass_its_checks(tmp_path, server):
    def edit(lines):
        return f"FILE: SKILL.md\n```\n<<<<<<< SEARCH\n{SEED}=======\n{SEED}{lines}\n>>>>>>> REPLACE\n```\n"

    codes = "\n".join(f"Topic {n} has code{n}." for n in range(TOPICS))
    good = f"{edit(codes)}FILE: references/codes.md\n```\nMore.\n```"
    replies = iter([edit("TODO"), "FILE: run.py\n```\nprint()\n```", f"FILE: SKILL.md\n```\n{codes}\n```"])
    server.answer.propose = lambda request: next(replies, good)
    subject = {"root": "skill", "mutable": ["SKILL.md", "references/*.md"]}
    project = project_for(tmp_path, server)
    project.write(
        "check.py", "import sys\nsys.exit('Unfinished.' if 'TODO' in open('SKILL.md').read() else 0)"
    )
    header = "---\nname: codes\ndescription: Gives codes.\n---\n"
    project.write("skill/SKILL.md", header + SEED)
    project.write("skill/references/style.md", "Be brief.\n")
    project.write("skill/run.py", "pass\n")
    project.campaign(
        subject=subject | {"validate": [[sys.executable, "-S", "check.py"]]},
        profiles={"main": project.settings["profiles"]["main"] | {"system": "SKILL.md"}},
    )
    result = run(project)
    assert winning_files(result) == {
        "SKILL.md": f"{header}{SEED}{codes}\n",
        "references/codes.md": "More.\n",
        "references/style.md": "Be brief.\n",
        "run.py": "pass\n",
    }
    reasons = {p.reason.partition(":")[0]: p.reason for p in result.proposals if p.candidate is None}
    assert reasons.keys() == {"failed validation", "path not mutable", "broken front matter"}
    assert "Unfinished." in reasons["failed validation"]
    assert not any("TODO" in request.system for request in sent(server, "task"))


def test_the_example_campaign_runs_with_no_key(tmp_path):
    for name in ("rewrite", "triage"):
        source = Path(__file__).parents[2] / "campaigns" / name
        shutil.copytree(source, tmp_path / name, ignore=shutil.ignore_patterns(".lux"))
    result = WarmProject(tmp_path / "rewrite").run()
    assert result["decision"]["outcome"] == "promoted"
    assert result["decision"]["gain"]["lower"] > 0.1
