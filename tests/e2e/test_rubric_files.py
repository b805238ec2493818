import pytest

import lux
from tests.support.judged import calls, echo_and_judge, graded_by, judged_project
from tests.support.server import BillingServer

FROM_FILE = {"type": "rubric", "rubric_file": "rubric.md"}


@pytest.fixture
def server():
    with BillingServer(echo_and_judge) as server:
        yield server


@pytest.fixture
def project(tmp_path, server):
    project = judged_project(tmp_path, server, cases=2, defaults=graded_by(FROM_FILE))
    project.write("rubric.md", "The reply is even.\n")
    return project


def passed(result):
    return [unit.case for unit in result.results if unit.status == "passed"]


def test_the_text_counts_and_its_place_does_not(project, server):
    first = lux.evaluate(project.folder)
    assert passed(first) == ["c0"]
    (project.folder / "moved.md").write_bytes(b"\xef\xbb\xbfThe reply is even.\r\n")
    for keys in ({"rubricFile": "moved.md"}, {"rubric": "The reply is even."}):
        project.campaign(defaults=graded_by({"type": "rubric", **keys}))
        assert lux.evaluate(project.folder).run == first.run
    project.campaign(defaults=graded_by(FROM_FILE | {"model": server.model(name="judge")}))
    project.write("rubric.md", "The reply {{ text }} is odd.\n")
    assert passed(lux.grade(first)) == passed(lux.evaluate(project.folder)) == ["c1"]
    assert [len(calls(server, name)) for name in ("subject", "judge")] == [2, 4]
    assert any("The reply 1 is odd." in call.user for call in calls(server, "judge"))


def test_a_run_resumes_with_its_own_copy(project, server):
    server.answer = lambda request: "Hm." if request.model == "judge" else request.user
    paused = lux.evaluate(project.folder)
    assert paused.status == "paused"
    (project.folder / "rubric.md").unlink()
    server.answer = echo_and_judge
    assert passed(lux.resume(paused.run_dir)) == ["c0"]


@pytest.mark.parametrize(
    ("keys", "text", "advice"),
    [
        ({"rubric_file": "rubrik.md"}, "x", "Did you mean `.*rubric.md`"),
        ({"rubric_file": "rubric.md"}, " \n", "`.*rubric.md` is empty"),
        ({"rubric_file": "rubric.md"}, "Says {{ txet }}.", "txet"),
        ({"rubric_file": "rubric.md", "rubric": "x"}, "x", "not both"),
        ({"rubric_file": "prompt.md"}, "x", "part of the subject"),
        ({"rubric_file": "cases.csv"}, "x", "the campaign or its cases"),
        ({"rubric": "rubric.md"}, "x", "write `rubric_file: rubric.md`"),
        ({"rubric": "file://rubric.md"}, "x", "write `rubric_file: rubric.md`"),
        ({}, "x", "`rubric` or `rubric_file`"),
    ],
)
def test_a_fault_is_named_with_its_line_before_any_call(project, server, keys, text, advice):
    project.write("rubric.md", text)
    project.campaign(defaults=graded_by({"type": "rubric", **keys}))
    with pytest.raises(lux.InputError, match=rf"campaign.yaml:\d+: .*{advice}"):
        lux.evaluate(project.folder)
    assert not server.requests
