"""The audit passes an honest run, totals it, and names the line at which an altered one fails."""

import csv
import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import lux
from lux.store.folder import RunFolder
from lux.store.store import Store
from tests.support import auditor
from tests.support.project import adder, money
from tests.support.server import BillingServer, Response
from tests.support.tampering import rechain, sql
from tests.support.warm import WarmProject, warm_project


def answer(request):
    if request.number in (3, 5):
        return Response("1", drop=True) if request.number == 3 else Response(status=429)
    if request.model == "judge":
        return '{"reason": "fine", "score": 1}'
    return Response(adder(request), delay=600 * (request.number == 30))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A promotion, with a judge, a refusal, a dropped call and a kill on the way."""
    with BillingServer(answer) as server:
        assertions = [{"type": "equals", "value": "{{ expected }}"}, {"type": "rubric", "rubric": "Kind."}]
        project = warm_project(
            tmp_path_factory.mktemp("audited"),
            server,
            cases=40,
            baseline=0,
            variants={"good": 100},
            judge={"model": server.model(name="judge", max_output_tokens=16)},
            defaults={"prompt": "{{ text }}", "assertions": assertions},
            budget={"max_cost_usd": 1, "max_calls": 500, "max_tokens": 10**6, "max_wall_time": 900},
        )
        project.kill_at(server, 40)
        result = project.finish()
        assert result["decision"]["outcome"] == "promoted"
        yield project, server, result


@pytest.fixture
def project(original, tmp_path):
    return WarmProject(shutil.copytree(original[0].folder, tmp_path / "copy"))


def line_of(project, kind, nth=0):
    return [record["seq"] for record in project.records() if record["type"] == kind][nth]


def fails_at(project, line, words):
    audit = lux.audit(project.folder)
    assert not audit.ok
    assert audit.problems[0].startswith(f"{project.journal}:{line}: "), audit.problems
    assert words in audit.problems[0]


def test_an_auditor_written_from_the_docs_agrees(original):
    project, server, result = original
    spend = project.check_bill(server.bill)
    assert spend == result["spend"]
    assert min(spend["in_doubt_calls"], spend["refused_calls"]) > 0
    figures = (result["head"], money(spend["cost_usd"]), money(spend["in_doubt_usd"]), spend["calls"])
    assert auditor.audit(project.journal) == figures


def test_the_docs_name_every_field_and_the_journal_holds_no_text(original):
    page = (Path(__file__).parents[2] / "docs/journal.md").read_text()
    records = original[0].records()
    assert {word for record in records for word in (record["type"], *record)} <= set(
        re.findall(r"`(\w+)`", page)
    )
    assert not re.search(r"skill 100|\d \+ 1|no idea|Kind\.", original[0].journal.read_text())


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda lines, n: lines.insert(n, lines.pop(n).replace(b'"t":1', b'"t":2')), "changed"),
        (lambda lines, n: lines.pop(n), "dropped"),
        (lambda lines, n: lines.insert(n, lines.pop(n + 1)), "moved"),
        (lambda lines, n: lines.insert(n, lines[n - 1]), "added"),
        (lambda lines, n: lines.insert(n, b"\n"), "not a record"),
        (lambda lines, n: lines.__delitem__(slice(n, None)), "the journal ends here"),
    ],
)
def test_an_edited_journal_gives_exit_4_and_the_line(project, edit, words):
    lines = project.journal.read_bytes().splitlines(keepends=True)
    edit(lines, 19)
    project.journal.write_bytes(b"".join(lines))
    shown = project.lux("audit", code=4).stdout
    assert re.search(rf"journal\.jsonl:20: .*{words}", shown), shown


@pytest.mark.parametrize(
    ("kind", "nth", "edit", "words"),
    [
        ("settle", 5, lambda r: r.update(usd="0"), "not the usage times the price"),
        ("settle", 5, lambda r: r.update(usd="0", usage=[0, 0, 0, 0]), "does not match its stored result"),
        ("attempt", 5, lambda r: r.update(usd="2"), "beyond `budget.max_cost_usd`"),
        ("attempt", 5, lambda r: r.update(tokens=10**7), "beyond `budget.max_tokens`"),
        ("attempt", 5, lambda r: r.update(t=r["t"] + 10**6), "beyond `budget.max_wall_time`"),
    ],
)
def test_both_auditors_catch_a_forged_charge(project, kind, nth, edit, words):
    line = line_of(project, kind, nth)
    rechain(project.journal, lambda records: edit(records[line - 1]))
    fails_at(project, line, words)
    with pytest.raises(auditor.Fault, match=f"^{line}$"):
        auditor.audit(project.journal)


@pytest.mark.parametrize(
    ("kind", "edit", "words"),
    [
        ("settle", lambda r: r.update(type="refuse", why="rate_limit", result=None), "leaves out"),
        ("settle", lambda r: r.update(usd="0", price=None, result=None), "leaves out"),
        ("settle", lambda r: r.update(attempt=1), "is no attempt"),
        ("attempt", lambda r: r.pop("usd"), "missing or of the wrong kind"),
        ("end", lambda r: r.update(cost_usd="0"), "these totals"),
        ("end", lambda r: r.update(winner="baseline"), "this outcome"),
        ("finalists", lambda r: r["value"].update(finalists=[]), "finalists"),
        ("finalists", lambda r: r["value"]["standings"].reverse(), "validation scores"),
        ("finalists", lambda r: r["value"].clear(), "missing or of the wrong kind"),
        ("decision", lambda r: r["value"]["decision"]["gain"].update(lower=0.99), "decision"),
    ],
)
def test_a_forged_record_with_valid_hashes_is_caught(project, kind, edit, words):
    line = line_of(project, kind)
    rechain(project.journal, lambda records: edit(records[line - 1]))
    fails_at(project, line, words)


def test_a_forged_decision_or_total_is_never_shown(original, project):
    def forge(records):
        records[-1]["cost_usd"] = "0"
        records[-2]["value"]["decision"]["winner"] = "baseline"

    rechain(project.journal, forge)
    assert project.run(code=4)["error"]["code"] == "integrity"
    assert project.lux("status", ".", "--json").json["cost_usd"] == original[2]["spend"]["cost_usd"]


def test_a_changed_or_missing_result_is_named_by_its_settlement(project):
    settle = project.records()[line_of(project, "settle", 4) - 1]
    changed = "UPDATE results SET body = CAST(body || ' ' AS BLOB) WHERE attempt = ?"
    for statement, words in (
        (changed, "was changed"),
        ("DELETE FROM results WHERE attempt = ?", "is missing"),
    ):
        sql(project, statement, settle["attempt"])
        fails_at(project, settle["seq"], words)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE grades SET body = CAST(replace(body, 'false', 'true') AS BLOB)", "grade"),
        ("DELETE FROM grades WHERE key = (SELECT min(key) FROM grades)", "grade"),
        ("UPDATE units SET body = CAST(replace(body, 'failed', 'passed') AS BLOB)", "unit"),
        ("UPDATE units SET split = 'train' WHERE split = 'test'", "unit"),
        ("DELETE FROM units WHERE case_id = (SELECT min(case_id) FROM units)", "stored units"),
    ],
)
def test_changed_grades_and_units_are_named_by_the_closing_record(project, statement, words):
    sql(project, statement)
    fails_at(project, line_of(project, "end"), words)


@pytest.mark.parametrize("killed", [False, True])
def test_a_forged_score_with_a_valid_hash_is_never_used(project, killed):
    if killed:
        rechain(project.journal, lambda records: records.pop())
    store = Store(RunFolder(project.journal.parent), writable=True)
    unit = next(unit for unit in list(store.units()) if unit.status == "failed")
    store.add_unit(replace(unit, status="passed", score=1.0))
    store.commit(store.take_batch())
    store.close()
    fails_at(project, len(project.records()), "does not follow from its grades")
    message = project.run(code=4)["error"]["message"]
    assert ("does not follow" if killed else "stored units") in message


def test_a_changed_snapshot_or_candidate_is_named_by_the_first_record(project):
    sql(project, "UPDATE blobs SET data = CAST('skill 7' AS BLOB)")
    fails_at(project, 1, "files of candidate")
    snapshot = project.journal.with_name("snapshot.json")
    snapshot.write_text(snapshot.read_text().replace("0 + 1", "0 + 2"))
    fails_at(project, 1, "snapshot.json does not match")
    project.lux("resume", code=4)


@pytest.mark.parametrize("content", [b"", b"not a database" * 999])
def test_a_ruined_store_gives_exit_4(project, content):
    (project.folder / ".lux/store.sqlite").write_bytes(content)
    assert "store.sqlite is damaged" in project.lux("audit", code=4).stderr


def test_only_a_kept_head_shows_a_rewritten_or_shortened_chain(original, project):
    head, earlier = original[2]["head"], project.records()[9]["hash"]
    assert project.audit("--head", head.upper())["ok"]
    assert "record 10," in lux.audit(project.folder, head=earlier).notices[0]
    project.lux("audit", "--head", "abc", code=2)
    for edit in (lambda records: records.pop(), lambda records: records[2].update(candidate="other")):
        shutil.copy(original[0].journal, project.journal)
        rechain(project.journal, edit)
        assert lux.audit(project.folder).ok
        assert "rewritten or shortened" in project.audit("--head", head, code=4)["problems"][0]


def test_each_dimension_adds_up_to_the_whole(original):
    project, server, result = original
    days = {datetime.fromtimestamp(r["t"] / 1000, UTC).date().isoformat() for r in project.records()}
    values = {
        "role": {"subject", "judge"},
        "model": {"openai/stand-in", "openai/judge"},
        "candidate": {"baseline", "good"},
        "split": {"validation", "test"},
        "profile": {"main"},
        "day": days,
    }
    for name, wanted in values.items():
        groups = lux.audit(project.folder, by=name).groups
        assert {group.key[name] for group in groups} == wanted
        for field in ("calls", "cost_usd", "in_doubt_usd", "refused_calls"):
            assert sum(money(getattr(group, field)) for group in groups) == money(result["spend"][field])
    bills = Counter()
    for call in server.billed:
        bills[f"openai/{call.request.model}"] += call.cost
    for group in lux.audit(project.folder, by="model").groups:
        assert 0 <= bills[group.key["model"]] - money(group.cost_usd) <= money(group.in_doubt_usd)


def test_the_three_formats_say_the_same(original):
    def shown(form):
        return original[0].lux("audit", "--by", "role,split", "--format", form).stdout

    groups, rows, table = json.loads(shown("json"))["groups"], shown("csv").splitlines(), shown("table")
    assert len(groups) == 4
    for group, row in zip(groups, csv.DictReader(rows), strict=True):
        assert group["key"] == {"role": row["role"], "split": row["split"]}
        assert (group["calls"], money(group["cost_usd"])) == (int(row["calls"]), Decimal(row["cost_usd"]))
        assert re.search(rf"{row['role']} +{row['split']} +{row['calls']} +\$", table)
    assert "Did you mean `role`" in original[0].lux("audit", "--by", "roles", code=2).stderr


def test_the_audit_says_what_reuse_saved(tmp_path):
    with BillingServer(adder) as server:
        project = warm_project(tmp_path, server, cases=5)
        project.finish()
        project.campaign(seed=1)
        assert project.finish()["spend"]["calls"] == 0
    saved = lux.audit(tmp_path).saved_by_reuse
    assert (saved.calls, money(saved.cost_usd)) == (5, server.bill)


def test_a_changed_file_of_an_agent_is_named_by_its_settlement(tmp_path):
    with BillingServer() as server:
        agent = {"driver": "subprocess", "command": ["sh", "-c", "printf made > made.txt; echo 1"]}
        project = warm_project(tmp_path, server, cases=1, profiles={"agent": agent})
    project.run()
    assert lux.audit(tmp_path).ok
    sql(project, "UPDATE blobs SET data = ? WHERE data = ?", b"forged", b"made")
    fails_at(project, line_of(project, "settle"), "a file that this call left")
