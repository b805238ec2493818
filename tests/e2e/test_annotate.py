import csv
import subprocess

import pytest

import lux
from lux.core.errors import InputError
from lux.engine.judges.annotating import label_at
from lux.engine.judges.annotating_sheet import read_sheet
from lux.store.folder import StateFolder
from lux.store.labels import read_labels
from tests.support.judged import echo_and_judge, judged_project
from tests.support.server import BillingServer


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with BillingServer(echo_and_judge) as server:
        project = judged_project(tmp_path, server, cases=4)
        project.server = server
        project.locators = [unit.locator for unit in lux.evaluate(tmp_path).results]
        yield project


def labels(project):
    return read_labels(StateFolder(project.folder / ".lux")).values()


def test_a_label_follows_the_output_and_not_the_run(project):
    project.lux("annotate", project.locators[0], "--fail", "--score", "0.25", "--note", "Too short.")
    lux.annotate(project.locators[1], passed=True)
    project.write("prompt.md", "Another prompt.\n")
    project.server.answer = lambda r: "7" if r.user == "1" else echo_and_judge(r)
    same, changed, *_ = (label_at(unit.locator) for unit in lux.evaluate(project.folder).results)
    assert (same.verdict, same.note, same.by, changed) == ("fail 0.25", "Too short.", "person", None)


def test_one_at_a_time(project):
    process = project.start("annotate", stdin=subprocess.PIPE)
    stdout, stderr = process.communicate("maybe\nf It rambles.\ns\n0.5\nq\n")
    assert (process.returncode, stdout) == (0, "Recorded 2 labels. Labelled outputs: 2.\n")
    assert "`maybe` is no label" in stderr
    assert [(label.verdict, label.note) for label in labels(project)] == [
        ("fail", "It rambles."),
        ("0.5", ""),
    ]


def test_a_sheet_goes_out_and_comes_back(project):
    lux.annotate(project.locators[0], passed=True)
    project.lux("annotate", "--export", "sheet.csv")
    with (project.folder / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["output"])
    assert [row["locator"] for row in rows] == project.locators[1:]
    project.cases(
        [row | {"label": word} for row, word in zip(rows, ["PASS", "", "0,5"], strict=True)], "sheet.csv"
    )
    recorded = project.lux("annotate", "--csv", "sheet.csv", "--model-labelled", "big", "--json").json
    assert recorded == {"recorded": 2, "unchanged": 0, "labelled": 3, "model_labelled": 2}
    assert {label.on.output: label.verdict for label in labels(project)} == {
        "0": "pass",
        "1": "pass",
        "3": "0.5",
    }
    assert "exists" in project.lux("annotate", "--export", "sheet.csv", code=2).stderr


def test_every_fault_of_a_sheet_is_named(project):
    first, second, *_ = project.locators
    rows = [
        f"{first},pass,",
        f"{first},fail,",
        f"{second},7,",
        f"{second},pass,h0",
        f"{first[:-4]}c9/1,pass,",
    ]
    project.write("sheet.csv", "\n".join(["locator,label,output_hash", *rows]))
    with pytest.raises(InputError) as raised:
        read_sheet("sheet.csv", None, "person", "")
    said = {problem.where.line: problem.message for problem in raised.value.problems}
    assert list(said) == [3, 4, 5, 6]
    for line, words in {3: "labelled `pass` at", 4: "no label", 5: "sorted apart", 6: "no case `c9`"}.items():
        assert words in said[line]


def test_a_verdict_under_another_heading_is_not_lost_to_the_score(project):
    project.write("mine.csv", f"Locator;Verdict;Score\n{project.locators[0]};fail;0.8\n")
    project.lux("annotate", "mine.csv")
    assert [label.verdict for label in labels(project)] == ["fail 0.8"]
