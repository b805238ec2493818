"""`lux compare`, and the recipe in docs/ci.md."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import lux
from lux.reports.comparison import compare_screen
from tests.support.project import LUX
from tests.support.quiz import HOSTILE, git, is_inert, quiz
from tests.support.server import BillingServer, Response


@pytest.fixture
def server():
    with BillingServer(lambda request: "yes") as server:
        yield server


def unit(case, *checks, status=None, score=None, **more):
    """Each check is an id, whether it passed, and its score."""
    scores = [check[2] for check in checks if check[1] is not None]
    return {
        "locator": f"r/baseline/main/{case}/1",
        "case": case,
        "candidate": "baseline",
        "profile": "main",
        "repetition": 1,
        "status": status or ("failed" if any(check[1] is False for check in checks) else "passed"),
        "score": score or (sum(scores) / len(scores) if scores else None),
        "assertions": [dict(zip(("id", "passed", "score"), check, strict=True)) for check in checks],
        **more,
    }


@pytest.fixture
def compared(tmp_path):
    def compare(before, after, **options):
        for name, units in (("a.json", before), ("b.json", after)):
            report = {"format": 1, "run": "r", "status": "completed", "summary": {}, "results": units}
            (tmp_path / name).write_text(json.dumps(report))
        return lux.compare(tmp_path / "a.json", tmp_path / "b.json", **options)

    return compare


PASS, FAIL = ("x", True, 1), ("x", False, 0)


@pytest.mark.parametrize(
    ("before", "after", "change", "assertions", "regression"),
    [
        ([PASS], [PASS], "unchanged", ["unchanged"], False),
        ([PASS], [FAIL], "regressed", ["regressed"], True),
        ([FAIL], [PASS], "improved", ["improved"], False),
        ([("x", True, 0.9)], [("x", True, 0.8)], "regressed", ["regressed"], True),
        ([("x", False, 0.9)], [("x", True, 0.6)], "improved", ["improved"], False),
        ([("x", False, 0.4), ("y", True, 1)], [("x", True, 0.5), ("y", True, 0.5)],
         "improved", ["improved", "regressed"], False),
        ([FAIL, ("y", True, 0.5)], [PASS, ("y", False, 0.4)], "regressed", ["improved", "regressed"], True),
        ([PASS], [PASS, ("y", True, 0.6)], "unchanged", ["unchanged", "added"], False),
        ([PASS, ("y", True, 1)], [PASS], "unchanged", ["unchanged", "removed"], True),
        ([PASS, ("y", False, 0)], [PASS], "improved", ["unchanged", "removed"], True),
        ([PASS, ("y", None, 1)], [PASS], "unchanged", ["unchanged", "removed"], False),
        ([PASS, ("y", None, 1)], [PASS, ("y", None, 0)], "unchanged", ["unchanged", "regressed"], False),
        ([PASS, ("y", True, 1)], [PASS, ("y", None, None)], "unchanged", ["unchanged", "unavailable"], True),
        ([PASS, ("y", True, 1)], [PASS, ("y", None, 1)], "unchanged", ["unchanged", "unavailable"], True),
        ([PASS, ("y", None, None)], [PASS, ("y", True, 1)], "unchanged", ["unchanged", "unavailable"], False),
    ],
)  # fmt: skip
def test_what_became_of_a_case(compared, before, after, change, assertions, regression):
    result = compared([unit("c", *before)], [unit("c", *after)])

    (case,) = result.cases
    assert (case.change, [each.change for each in case.assertions]) == (change, assertions)
    assert result.regression is regression


def test_a_case_that_is_gone_or_has_no_result_fails_even_a_noisy_comparison(compared):
    before = [unit(case, PASS) for case in ("kept", "gone", "errored", "cancelled")]
    after = [
        unit("kept", PASS),
        unit("errored", ("x", None, None), status="errored"),
        unit("cancelled", status="cancelled"),
        unit("new", FAIL),
    ]

    result = compared(before, after, significant=True)

    assert {case.case: (case.change, case.assertions[0].change) for case in result.cases} == {
        "kept": ("unchanged", "unchanged"),
        "gone": ("removed", "removed"),
        "errored": ("unavailable", "unavailable"),
        "cancelled": ("unavailable", "unavailable"),
        "new": ("added", "added"),
    }
    assert result.reason == "Regression: 1 case went missing; 2 cases gave no result."
    assert (result.difference.estimate, result.difference.n) == (0, 1)


@pytest.mark.parametrize(
    ("broken", "clusters", "significant"), [(3, 40, False), (20, 40, True), (20, 2, False)]
)
def test_a_drop_is_significant_by_the_number_of_independent_cases(compared, broken, clusters, significant):
    before = [unit(f"c{n}", PASS, cluster=str(n % clusters)) for n in range(40)]
    after = [unit(f"c{n}", FAIL if n < broken else PASS, cluster=str(n % clusters)) for n in range(40)]

    result = compared(before, after, significant=True)

    assert (result.regression, result.difference.n) == (significant, clusters)
    assert result.difference.estimate == pytest.approx(-broken / 40)
    assert compared(before, after).regression


def test_two_models_compare_with_their_use_and_names_stay_text(compared):
    before = [unit("c", ("x" + HOSTILE, True, 1), metrics={"tokens": 100, "tool_calls": 2}, profile="old")]
    after = [unit("c", ("x" + HOSTILE, False, 0), metrics={"tokens": 150, "tool_calls": 1}, locator=HOSTILE)]

    result = compared(before, after)

    assert {name: usage.change for name, usage in result.usage.items()} == {"tokens": 50, "tool_calls": -1}
    screen = "\n".join(compare_screen(result))
    assert "100.0 → 150.0 a case (+50%)" in screen and "REGRESSED =SUM(A1)" in screen and is_inert(screen)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('{\n"run": "r",\n<<<<<<< HEAD', r"old.json:3: This is not valid JSON"),
        ("[]", "not a report"),
        ('{"run": "r", "status": "completed"}', "`results`"),
        ('{"format": 2}', "Upgrade lux"),
        (
            json.dumps({"run": "r", "status": "completed", "results": [unit("c", PASS, score=7)]}),
            "results.0.score",
        ),
        (json.dumps({"run": "r", "status": "completed", "results": [unit("c", PASS)] * 2}), "twice"),
        (None, "does not exist"),
    ],
)
def test_a_bad_report_is_refused(tmp_path, text, advice):
    if text:
        (tmp_path / "old.json").write_text(text)

    with pytest.raises(lux.InputError, match=advice):
        lux.compare(tmp_path / "old.json", tmp_path / "old.json")


def test_stored_runs_compare_by_their_winners_and_an_outage_is_not_a_pass(tmp_path, server):
    server.answer = lambda request: "yes" if "well" in request.system else "no"
    model = server.model(max_retries=0)
    project = quiz(tmp_path, server, 40, variants={"good": "good.md"}, profiles={"main": {"model": model}})
    project.write("good.md", "Answer well.\n")
    before, tuned = lux.evaluate(tmp_path), lux.run(tmp_path)
    server.answer = lambda request: Response(status=503) if request.user == before.results[0].case else "no"

    gained, outage = lux.compare(before, tuned), lux.compare(before, lux.evaluate(tmp_path, fresh=True))

    assert (gained.b.candidate, gained.regression, gained.b.git_commit) == ("good", False, None)
    assert gained.counts["improved"] == len(gained.cases) == len(before.results)
    assert (outage.reason, outage.b.status) == ("Regression: 1 case gave no result.", "paused")


def test_the_ci_recipe_passes_known_failures_and_stops_a_regression(tmp_path, server):
    page = (Path(__file__).parents[2] / "docs" / "ci.md").read_text()
    record, check, noisy = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    server.answer = lambda r: "no" if r.user == "q0" or (r.user == "q1" and "Badly" in r.system) else "yes"
    project = quiz(tmp_path, server)
    env = project.env | {"PATH": f"{Path(LUX).parent}{os.pathsep}{os.environ['PATH']}"}

    def commit():
        git(tmp_path, "add", ".")
        git(tmp_path, "commit", "-m", "Change the prompt")
        return git(tmp_path, "rev-parse", "HEAD")

    def shell(script):
        return subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True)

    git(tmp_path, "init")
    first = commit()
    assert shell(record).returncode == 0
    assert not lux.compare(tmp_path / "baseline.json", tmp_path).regression
    assert lux.evaluate(tmp_path).git_commit == first
    project.write("prompt.md", "Answer. Badly.\n")
    second = commit()

    checked = shell(check)

    assert checked.returncode == 1, checked.stderr
    assert "Regression: 1 case got worse." in checked.stdout
    assert re.search(rf"A .* {first[:12]} +baseline.json\n +B .* {second[:12]}", checked.stdout)
    assert (tmp_path / "junit.xml").read_text().count("<failure") == 2 and (
        tmp_path / "summary.md"
    ).read_text()
    tolerant = shell(noisy)
    assert (tolerant.returncode, "No significant drop." in tolerant.stdout) == (0, True)


def test_an_assertion_with_no_result_on_either_side_is_counted_but_not_listed(compared):
    units = [unit("c1", PASS, ("skipped", None, None))]
    screen = "\n".join(compare_screen(compared(units, units)))
    assert "1 unavailable" in screen and "c1" not in screen
