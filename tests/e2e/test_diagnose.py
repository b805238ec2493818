import json
import re

import pytest

import lux
from tests.support.judged import calls, graded_by, judged_project
from tests.support.project import money
from tests.support.server import BillingServer, Response

NEVER = graded_by({"type": "contains", "value": "x"})


def by_parity(request):
    if request.model == "subject":
        return request.user
    shown = [int(text) for text in re.findall(r"<output-\w+>(\d+)<", request.user)]
    causes = [
        {"cause": name, "fix": f"No {name}.", "cases": [n for n, v in enumerate(shown, 1) if v % 2 == rest]}
        for rest, name in enumerate(["even", "odd"])
    ]
    return json.dumps({"causes": causes})


@pytest.fixture
def server():
    with BillingServer(by_parity) as server:
        yield server


def counts(result):
    return {group.cause: group.count for group in result.groups}


def test_without_a_judge_it_groups_by_assertion_and_shows_the_confusion(tmp_path, server):
    project = judged_project(tmp_path, server, judge=None, defaults={"prompt": "{{ text }}"})
    pairs = [("Cat.", "cat"), ("cat", "dog"), ("dog", "dog"), ("bird", "dog"), (" ", "cat")]
    project.cases([{"text": text, "expected": expected} for text, expected in pairs])
    lux.evaluate(project.folder)
    result = lux.diagnose(project.folder)
    assert counts(result) == {"fails `equals`": 2, "no whole reply": 1}
    assert result.confusion[0].counts == {
        "cat": {"(other)": 1, "cat": 1},
        "dog": {"(other)": 1, "cat": 1, "dog": 1},
    }
    assert (result.judge_run, len(server.requests)) == (None, 5)
    assert re.search(r"^dog +1 +1 +1$", project.lux("diagnose").stdout, re.MULTILINE)


def test_the_judges_calls_are_journaled_under_one_limit(tmp_path, server):
    project = judged_project(tmp_path, server, cases=30, defaults=NEVER)
    run = lux.evaluate(project.folder).run
    bill = server.bill
    first = lux.diagnose(project.folder, max_calls=2)
    assert (first.status, first.spend.calls, counts(first)["fails `contains`"]) == ("completed", 2, 6)
    assert lux.diagnose(project.folder, max_calls=2).groups == first.groups
    whole = lux.diagnose(project.folder)
    assert (whole.run, counts(whole), len(calls(server, "judge"))) == (run, {"even": 15, "odd": 15}, 3)
    assert all(group.fix == f"No {group.cause}." for group in whole.groups)
    audit = lux.audit(whole.judge_run, state_dir=project.folder / ".lux")
    assert (audit.ok, list(audit.spend.by_role)) == (True, ["judge"])
    assert money(audit.spend.cost_usd) == server.bill - bill


def test_an_unreadable_diagnosis_is_asked_for_once_more(tmp_path, server):
    project = judged_project(tmp_path, server, defaults=NEVER)
    lux.evaluate(project.folder)
    server.answer = lambda request: '{"causes": [{"cause": "x", "fix": "y", "cases": [99]}]}'
    result = lux.diagnose(project.folder)
    assert (counts(result), result.spend.calls) == ({"fails `contains`": 6}, 2)
    assert "not shown" in result.notices[-1]


def test_test_cases_are_only_diagnosed_on_request(tmp_path, server):
    splits = {"validation": {"ids": ["c[0-3]"]}, "test": {"ids": ["c[45]"]}}
    project = judged_project(tmp_path, server, defaults=NEVER, splits=splits)
    lux.evaluate(project.folder, split="all")
    assert lux.diagnose(project.folder).failed == 4
    assert not re.search(r">[45]<", calls(server, "judge")[0].user)
    assert lux.diagnose(project.folder, split="test", skip_judge=True).failed == 2


def test_a_call_in_doubt_counts_toward_the_limit(tmp_path, server):
    project = judged_project(tmp_path, server, cases=30, defaults=NEVER)
    project.campaign(judge={"model": server.model(name="judge", max_retries=0)})
    lux.evaluate(project.folder)
    server.answer = lambda request: Response(drop=True)
    assert lux.diagnose(project.folder, max_calls=2).status == "paused"
    server.answer = by_parity
    result = lux.diagnose(project.folder, max_calls=2)
    assert (result.status, counts(result)["fails `contains`"]) == ("completed", 18)
    assert len(calls(server, "judge")) == 2
