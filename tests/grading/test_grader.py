import uuid

import pytest

from lux.core.errors import InputError, IntegrityError, Paused
from lux.core.replies import Reply
from lux.grading.grade import Mark
from lux.grading.grader import is_pass_fail
from lux.grading.verdict import combine, results
from tests.support.grading import Bench, ScriptedJudge, assertion, case_of

HIT, MISS = "{type: contains, value: Oslo%s}", "{type: contains, value: Bergen%s}"
RUBRIC = "{type: rubric, rubric: Is right%s}"
EQUALS = "{type: equals, value: '{{ expected }}'}"
VERDICT = '{"reason": "Close.", "score": 0.6}'


@pytest.mark.parametrize(
    ("assertions", "status", "score"),
    [
        ([HIT % ", weight: 3", MISS % ""], "failed", 0.75),
        ([HIT % "", MISS % ", informational: true"], "passed", 0.5),
        ([HIT % "", MISS % ", weight: 0"], "failed", 1),
        ([HIT % ", weight: 0"], "passed", 1),
        ([HIT % ", weight: 1e308", MISS % ", weight: 1e308"], "failed", 0.5),
        ([RUBRIC % ""], "passed", 0.6),
        ([RUBRIC % ", threshold: 0.6"], "passed", 0.6),
        ([RUBRIC % ", threshold: 0.61"], "failed", 0.6),
    ],
)
def test_verdict_and_score_can_be_worked_out_again_from_stored_marks(assertions, status, score):
    bench, case = Bench(ScriptedJudge(VERDICT)), case_of(*assertions)
    graded = bench.grade(case, "Oslo")
    assert (graded.status, graded.score) == (status, score)
    assert combine(case.assertions, [bench.recall(key) for key in graded.keys]) == (status, score)


def test_results_have_distinct_ids_and_no_verdict_for_the_informational():
    case = case_of(HIT % "", MISS % ", informational: true", MISS % ", id: contains-2")
    each = results(case.assertions, Bench().grade(case, "Oslo").marks)
    assert [(result.id, result.passed, result.score) for result in each] == [
        ("contains", True, 1),
        ("contains-3", None, 0),
        ("contains-2", False, 0),
    ]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply("Oslo", finish="length"), "Raise `max_output_tokens`"),
        (Reply("", finish="length"), "Raise `max_output_tokens`"),
        (Reply("No.", finish="refusal"), "refused"),
        (Reply("", finish="too_long"), "too long"),
        (Reply(" \n"), "empty"),
    ],
)
def test_no_whole_reply_fails_without_a_judge(reply, reason):
    bench = Bench(ScriptedJudge(VERDICT))
    case = case_of("{type: not-contains, value: x, informational: true}", RUBRIC % ", informational: true")
    graded = bench.grade(case, reply)
    assert (graded.status, graded.score, bench.the_judge.asked) == ("failed", 0, [])
    assert reason in graded.reason
    assert combine(case.assertions, [bench.recall(key) for key in graded.keys]) == ("failed", 0)


def test_an_empty_reply_can_be_the_right_one():
    bench = Bench()
    assert bench.grade(case_of(EQUALS, expected="Oslo"), "").status == "failed"
    assert bench.grade(case_of(EQUALS, expected=""), "").status == "passed"


def test_only_an_edit_that_can_change_the_mark_pays_the_judge_again():
    bench = Bench(ScriptedJudge(VERDICT))

    def calls_after(keys, **case):
        bench.grade(case_of(RUBRIC % keys, **case), "Oslo")
        return len(bench.the_judge.asked)

    assert calls_after("") == 1
    assert calls_after(", id: r, weight: 2, threshold: 0.9, informational: true", expected="unseen") == 1
    assert calls_after(" and short") == 2
    assert calls_after("", prompt="Another task") == 3
    other = Bench(ScriptedJudge('{"score": 0}', identity="judge-2"))
    other.stored = bench.stored
    assert other.grade(case_of(RUBRIC % ""), "Oslo").score == 0


def test_one_reply_is_graded_again_for_another_answer_or_price():
    bench, limit = Bench(), case_of("{type: cost-under, value: 1}")
    assert [bench.grade(case_of(EQUALS, expected=each), "Oslo").score for each in ("Oslo", "Bergen")] == [
        1,
        0,
    ]
    assert [bench.grade(limit, "Oslo", cost_usd=cost).score for cost in (0.5, 2)] == [1, 0]


def test_keys_and_stored_marks_are_pinned():
    bench = Bench()
    bench.grade(case_of(EQUALS, expected="Oslo"), "Oslo")
    assert bench.stored == {"9f2537f66b12eae95482c9ba656f7878": b'{"format":1,"passed":true,"score":1.0}'}


@pytest.mark.parametrize("data", [b"", b"[]", b"{}", b'{"format": 2}', b'{"format": 1, "extra": 1}'])
def test_a_damaged_mark_is_an_integrity_error(data):
    with pytest.raises(IntegrityError):
        Mark.from_json(data)


def test_identity_and_basis():
    grader = Bench().grader
    edits = ["", ", weight: 2", ", threshold: 1", ", informational: true", ", ignore_case: true"]
    assert len({grader.identity(assertion(HIT % edit)) for edit in edits}) == len(edits)
    assert grader.identity(assertion(HIT % ", weight: 1")) == grader.identity(assertion(HIT % ""))
    assert grader.basis(case_of(EQUALS, expected="a")) == grader.basis(case_of(EQUALS, expected="b"))
    assert grader.basis(case_of(HIT % "", EQUALS)) != grader.basis(case_of(HIT % ", weight: 2", EQUALS))


@pytest.mark.parametrize(
    ("assertions", "expected"),
    [
        ([EQUALS], True),
        ([EQUALS, HIT % ""], False),
        ([EQUALS, RUBRIC % ", weight: 0"], True),
        ([RUBRIC % ""], False),
        ([RUBRIC % ", choices: {A: 1, B: 0}"], True),
        ([RUBRIC % ", choices: {A: 1, B: 0.5}"], False),
    ],
)
def test_is_pass_fail(assertions, expected):
    assert is_pass_fail(case_of(*assertions)) is expected


def hook(folder, body, keys=""):
    module = f"checks_{uuid.uuid4().hex}"
    source = (
        f"import asyncio, numpy\nfrom lux.grading.grade import Grade\nasync def check(run):\n    {body}\n"
    )
    (folder / f"{module}.py").write_text(source)
    return f"{{type: python, function: '{module}:check'{keys}}}"


@pytest.mark.parametrize(
    ("returned", "keys", "status", "score"),
    [
        ("run.output == run.expected == run.fields['notes']", "", "passed", 1),
        ("False", "", "failed", 0),
        ("numpy.bool_(True)", ", negate: true", "failed", 0),
        ("numpy.float32(0.5)", ", threshold: 0.6", "failed", 0.5),
        ("Grade(0.9, passed=False)", ", threshold: 0.1", "failed", 0.9),
        ("Grade(0.1, passed=True)", "", "passed", 0.1),
    ],
)
def test_what_a_function_may_return(tmp_path, returned, keys, status, score):
    case = case_of(hook(tmp_path, f"return {returned}", keys), expected="Oslo", hidden={"notes": "Oslo"})
    graded = Bench(folder=tmp_path).grade(case, "Oslo")
    assert (graded.status, graded.score) == (status, score)


def test_a_function_gives_reason_and_metrics_and_cannot_edit_the_case(tmp_path):
    body = "run.fields['seen'].append(1); return Grade(False, 'Too curt.', {'words': 1})"
    case = case_of(hook(tmp_path, body), seen=[])
    graded = Bench(folder=tmp_path).grade(case, Reply("Oslo", metrics={"steps": 3}))
    assert graded.reason.startswith("python: Too curt.")
    assert (graded.metrics, case.fields) == ({"words": 1, "steps": 3}, {"seen": []})


@pytest.mark.parametrize(
    ("body", "keys", "reason"),
    [
        ("return 1 / 0", "", "ZeroDivisionError"),
        ("pass", "", "returned None"),
        ("return '1'", "", "returned '1'"),
        ("return 7", "", "returned 7"),
        ("return float('nan')", "", "returned nan"),
        ("return Grade(7)", "", "from 0 to 1"),
        ("return Grade(1, metrics={'cost_usd': 0})", "", "Rename it"),
        ("await asyncio.sleep(60)", ", timeout: 0.05", "0.05"),
    ],
)
def test_a_broken_function_is_an_error_and_no_judge_is_paid(tmp_path, body, keys, reason):
    bench = Bench(ScriptedJudge(VERDICT), tmp_path)
    case = case_of(RUBRIC % "", hook(tmp_path, body, keys))
    graded = bench.grade(case, "Oslo")
    assert (graded.status, graded.score, bench.stored, bench.the_judge.asked) == ("errored", None, {}, [])
    assert graded.reason.startswith("grading error in assertion `python`") and reason in graded.reason
    assert combine(case.assertions, graded.marks) == ("errored", None)


def test_two_values_for_one_metric_are_an_error(tmp_path):
    case = case_of(*(hook(tmp_path, f"return Grade(1, metrics={{'words': {n}}})") for n in (1, 2)))
    assert "`words` is reported twice" in Bench(folder=tmp_path).grade(case, "Oslo").reason


def test_a_missing_function_is_found_before_anything_is_spent(tmp_path):
    with pytest.raises(InputError):
        Bench(folder=tmp_path).grader.prepare(assertion("{type: python, function: 'absent:check'}"))


def test_what_a_function_depends_on_is_part_of_its_identity_and_its_timeout_is_not(tmp_path):
    (tmp_path / "words.txt").write_text("one")
    text = hook(tmp_path, "return True", ", depends_on: words.txt%s")
    before = Bench(folder=tmp_path).grader.identity(assertion(text % ""))
    assert Bench(folder=tmp_path).grader.identity(assertion(text % ", timeout: 5")) == before
    (tmp_path / "words.txt").write_text("three")
    assert Bench(folder=tmp_path).grader.identity(assertion(text % "")) != before


def test_a_mark_made_while_its_code_was_edited_is_not_remembered(tmp_path):
    (tmp_path / "words.txt").write_text("one")
    body = f"open({str(tmp_path / 'words.txt')!r}, 'w').close(); return True"
    bench = Bench(folder=tmp_path)
    with pytest.raises(Paused, match=r"words\.txt"):
        bench.grade(case_of(hook(tmp_path, body, ", depends_on: words.txt")), "Oslo")
    assert bench.stored == {}
