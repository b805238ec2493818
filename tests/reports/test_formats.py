import csv
import io
import json
import re
import shutil
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import lux
from lux.reports import reporters
from lux.reports.pages import grid
from tests.support import reported
from tests.support.reported import HOSTILE, HOSTILE_SHOWN, tuning_project
from tests.support.server import Response

FORMATS = ("markdown", "html", "junit", "json", "csv")


def text(result, format, **options):
    return lux.report(result.run_dir, format, **options).text


def grid_data(page):
    return json.loads(re.search(r'id="grid-data" data-live>(.*?)</script>', page, re.DOTALL)[1])


def test_json_holds_the_runs_own_fields_and_every_unit(tuned):
    report, printed = json.loads(text(tuned.result, "json")), lux.to_json(tuned.result)
    for name in ("run", "status", "head", "decision", "verdicts", "candidates", "spend", "units"):
        assert report[name] == printed[name]
    assert (report["format"], report["git_commit"]) == (1, None)
    assert len({unit["locator"] for unit in report["results"]}) == 3 * 30 + 2 * 30
    broken = next(unit for unit in report["results"] if unit["locator"].endswith("/better/main/c33/1"))
    assert (broken["status"], broken["output"], broken["split"]) == ("failed", "no idea", "test")


def test_json_of_an_evaluation_is_what_it_printed(hostile):
    report, printed = json.loads(text(hostile.evaluation, "json")), lux.to_json(hostile.evaluation)
    assert (report["summary"], report["results"]) == (printed["summary"], printed["results"])


def test_csv_has_a_row_for_each_unit_and_adds_up_to_the_bill(tuned):
    rows = list(csv.DictReader(io.StringIO(text(tuned.result, "csv"))))
    assert len(rows) == 150
    assert sum(row["status"] == "passed" for row in rows if row["candidate"] == "better") == 58
    assert sum(float(row["cost_usd"]) for row in rows) == pytest.approx(float(tuned.server.bill))


def test_markdown_leads_with_the_decision(tuned):
    report = text(tuned.result, "markdown")
    assert report.startswith("## `better` wins: +63 points over the baseline on unseen test cases.\n")
    assert "| **test** | 0.33 | 0.97 | +63 points |" in report
    assert "| validation | 0.33 | 0.97 | +63 points |" in report
    assert "**Broke 2 cases** (1 validation, 1 test)\n\n- `validation-sum 3 + 1`: `4` → `no idea`" in report
    assert "**Fixed 40 cases** (20 validation, 20 test)" in report
    assert "\n+Answer with the sum, in digits.\n" in report
    assert "| subject | `openai/stand-in` | 150 |" in report


def test_junit_of_a_tuning_run_has_the_decision_and_the_winners_units(tuned):
    root = ElementTree.fromstring(text(tuned.result, "junit"))
    suites = [(suite.get("name"), suite.get("tests"), suite.get("failures")) for suite in root]
    assert suites == [("demo.decision", "1", "0"), ("demo.better.main", "30", "1")]
    (failed,) = root.findall(".//failure/..")
    assert failed.get("name") == "c3"
    assert "no idea" in failed[0].get("message")


@pytest.mark.parametrize("format", ["markdown", "html", "junit"])
def test_test_cases_show_only_on_request(tuned, format):
    hidden = text(tuned.result, format)
    assert "test-sum" not in hidden
    assert not re.search(r"\bc33\b", hidden)
    assert "test-sum 33" in text(tuned.result, format, test_cases=True)
    assert format == "junit" or "Not shown: 30 test cases" in hidden


def test_an_evaluation_of_the_test_split_fails_in_junit(tmp_path):
    with tuning_project(tmp_path) as project:
        result = lux.evaluate(project.folder, split="test", repeat=2)
    root = ElementTree.fromstring(text(result, "junit"))
    assert (root.get("tests"), root.get("failures")) == ("60", "40")
    assert len({test.get("name") for test in root.iter("testcase")}) == 60
    assert text(result, "markdown").startswith("## 20 of 60 units passed, 40 failed.")


def test_stopping_at_a_pass_gives_no_rate(tmp_path):
    with tuning_project(tmp_path) as project:
        result = lux.evaluate(project.folder, repeat=2, stop_on_pass=True)
    assert ElementTree.fromstring(text(result, "junit")).get("tests") == "30"
    for format in ("markdown", "html"):
        assert "10 of 30 cases passed" in text(result, format)
        assert not re.search(r"\d\.\d\d \(", text(result, format))


def test_a_regrade_lists_each_candidates_units_and_no_joint_score(tmp_path):
    project = reported.tuned(tmp_path)
    project.campaign(defaults={"prompt": "{{ text }}", "assertions": [{"type": "contains", "value": "idea"}]})
    project.lux("grade", project.result.run, code=None)
    (run,) = tmp_path.glob(".lux/runs/*-grade-*")
    report = json.loads(lux.report(run, "json").text)
    assert {unit["candidate"] for unit in report["results"]} == {"baseline", "better", "worse"}
    assert (report["summary"]["cancelled"], report["summary"]["score"]["mean"]) == (0, None)
    for format in ("markdown", "html"):
        assert "graded again" in lux.report(run, format).text


def test_a_paused_run_claims_nothing_and_says_how_to_go_on(tmp_path):
    with tuning_project(tmp_path, concurrency=1) as project:
        project.server.answer = lambda request: "1" if request.number < 8 else Response("No.", status=401)
        result, evaluation = lux.run(project.folder), lux.evaluate(project.folder)
    assert result.status == evaluation.status == "paused"
    for format in ("markdown", "html", "junit"):
        assert "Paused, with no decision yet." in text(result, format)
        assert f"lux resume {result.run}" in text(result, format)
    report = json.loads(text(result, "json"))
    assert (report["status"], report["decision"]) == ("paused", None)
    assert sum(unit["output"] == "1" for unit in report["results"]) == 7
    skipped = int(ElementTree.fromstring(text(evaluation, "junit")).get("skipped"))
    assert skipped == evaluation.summary.cancelled > 0
    assert "so far" in text(evaluation, "html")


def test_a_killed_run_shows_what_is_in_doubt(tmp_path):
    with tuning_project(tmp_path, concurrency=2) as project:
        project.server.answer = lambda request: Response("1", delay=0 if request.number < 5 else 60)
        project.kill_at(project.server, 6)
    report = json.loads(lux.report(project.folder, "json").text)
    assert (report["status"], report["spend"]["in_doubt_calls"]) == ("dead", 2)
    assert "In doubt: 2 calls" in lux.report(project.folder, "html").text


def test_a_kept_baseline_and_what_reuse_saved(tmp_path):
    with tuning_project(tmp_path, variants={"worse": "worse.md"}) as project:
        lux.evaluate(project.folder)
        result = lux.run(project.folder)
    for format in ("markdown", "html"):
        assert "The baseline stays: no candidate did better." in text(result, format)
        assert "Reuse saved 30 calls" in text(result, format)


def test_a_winner_that_is_only_no_worse_is_not_called_better(tmp_path):
    keys = {"promotion": {"min_gain": -0.3}, "objectives": {"minimize": ["subject_bytes"]}}
    with tuning_project(tmp_path, variants={"short": "short.md"}, **keys) as project:
        project.write("short.md", "Guess.\n")
        result = lux.run(project.folder)
    assert text(result, "markdown").startswith("## `short` wins, within the loss allowed: 0 points")


def test_a_report_runs_none_of_the_users_code(tmp_path):
    with tuning_project(tmp_path, profiles={"main": {"driver": "python", "function": "app:go"}}) as project:
        project.write("app.py", "def go(task):\n    return '1'\n")
        result = lux.run(project.folder)
    project.write("app.py", "raise SystemExit('ran')\n")
    assert "The baseline stays" in project.lux("report", result.run, "--format", "html").stdout


def test_a_changed_store_is_refused(tuned, tmp_path):
    shutil.copytree(tuned.folder / ".lux", tmp_path / "state")
    with closing(sqlite3.connect(tmp_path / "state" / "store.sqlite")) as database, database:
        database.execute("DELETE FROM units WHERE case_id = 'c33'")
    with pytest.raises(lux.IntegrityError, match="not those that its journal records"):
        lux.report(tuned.result.run, state_dir=tmp_path / "state")


def test_a_large_run_says_what_was_left_out(tuned, monkeypatch):
    monkeypatch.setattr(grid, "ROW_BYTES", 1500)
    monkeypatch.setattr(grid, "DETAIL_BYTES", 3000)
    page = text(tuned.result, "html")
    data, words = grid_data(page), " ".join(page.split())
    assert 0 < len(data["rows"]) < 30
    assert (
        f"{30 - len(data['rows'])} of 30 cases, and the details of {90 - len(data['details'])} of 90" in words
    )
    assert data["rows"][0][0] == "c3", "the broken case is the last to go"
    assert "Fixed 40 cases" in page


def test_the_command_takes_the_format_from_the_files_name(tuned, tmp_path):
    file = tmp_path / "new" / "results.xml"
    said = tuned.lux("report", "campaign.yaml", "--output", file, "--json").json
    assert said == {"run": tuned.result.run, "format": "junit", "output": str(file)}
    assert file.read_text() == text(tuned.result, "junit")


def test_bad_formats_and_outputs_are_refused(tuned, tmp_path):
    run, journal = tuned.result.run_dir, tuned.journal.read_bytes()
    for format, output, message in [
        ("htlm", None, "Did you mean `html`"),
        (None, tmp_path / "report.txt", "does not tell the format"),
        ("csv", tmp_path, "Cannot write"),
        ("csv", tuned.journal, "among lux's own records"),
    ]:
        with pytest.raises(lux.InputError, match=message):
            lux.report(run, format, output=output)
    assert tuned.journal.read_bytes() == journal


def test_a_package_can_add_a_format(tuned, tmp_path, monkeypatch):
    (tmp_path / "tally_format.py").write_text(
        "def tally(run, *, test_cases):\n    return str(sum(u.status == 'passed' for u in run.results()))\n"
        "def broken(run, *, test_cases):\n    return 1 / 0\n"
    )
    (info := tmp_path / "tally-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: tally\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[lux.reporters]\ntally = tally_format:tally\nbroken = tally_format:broken\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(vars(reporters.REPORTERS), "_all", raising=False)  # Read the entry points again.
    assert text(tuned.result, "tally") == str(20 + 58)
    with pytest.raises(lux.InputError, match="`broken` failed: ZeroDivisionError"):
        text(tuned.result, "broken")


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.attributes, self.text = [], set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("which", ["result", "evaluation"])
class TestAHostileReplyStaysText:
    @pytest.mark.parametrize("format", FORMATS)
    def test_no_control_character_gets_through(self, hostile, which, format):
        report = text(getattr(hostile, which), format, test_cases=True)
        assert "=SUM(A1)" in report
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f\u202e]", report)

    def test_json(self, hostile, which):
        assert json.loads(text(getattr(hostile, which), "json"))["results"][0]["output"] == HOSTILE

    def test_csv(self, hostile, which):
        rows = list(csv.DictReader(io.StringIO(text(getattr(hostile, which), "csv"))))
        assert rows[0]["output"] == f"'{HOSTILE_SHOWN}"
        assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())

    def test_junit(self, hostile, which):
        root = ElementTree.fromstring(text(getattr(hostile, which), "junit").encode())
        assert "Reply: " + HOSTILE_SHOWN.replace("\uffff", "\\uffff") in root.find(".//failure").text

    def test_markdown(self, hostile, which):
        markdown = MarkdownIt("commonmark", {"html": True}).enable("table")
        page = Tags(markdown.render(text(getattr(hostile, which), "markdown")))
        assert not {"img", "script", "a"} & set(page.names)
        assert "=SUM(A1) </script><img src=x onerror=f()> [/red] \\x1b[2J\\x00" in page.text
        assert page.names.count("h3") == 2 + (which == "result"), "nothing ended a fence, or left one open"

    def test_html(self, hostile, which):
        report = text(getattr(hostile, which), "html")
        page = Tags(report)
        assert (page.names.count("script"), page.names.count("img")) == (2, 0)
        assert "onerror" not in page.attributes
        assert any(HOSTILE_SHOWN in entry[-1] for entry in grid_data(report)["details"])


def test_the_lineage_and_the_charts_of_a_search(tmp_path):
    with reported.searching_project(tmp_path) as project:
        result = lux.run(project.folder)
    page = text(result, "html")
    lineage = page[page.index('id="lineage"') : page.index('id="cases"')]
    assert result.proposals
    assert lineage.count("<li ") == 1 + len(result.proposals)
    assert lineage.count('<li class="accepted"') == sum(each.accepted for each in result.proposals) > 0
    assert page.count('<polyline class="dashed"') == 1
    assert page.count('<polyline class="solid"') == 2
