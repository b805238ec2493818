import json
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import lux
from lux.store.folder import StateFolder
from lux.store.labels import read_labels
from tests.support.browser import launched, watched_page, why_no_browser
from tests.support.project import Project
from tests.support.reported import HOSTILE_SHOWN, serving, tuning_project

if why := why_no_browser():
    warnings.warn(message := f"THE BROWSER TESTS WERE SKIPPED: {why}.", stacklevel=1)
    pytest.skip(message, allow_module_level=True)

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


def in_thread(function, *args, **options):
    """Playwright keeps an event loop on this thread, and only turns it while it is called."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args, **options).result()


def open_report(page, result, folder):
    page.goto(lux.report(result.run_dir, output=folder / "report.html").output.as_uri())


def test_the_report_answers_at_a_glance_and_needs_no_network(page, tuned, tmp_path):
    open_report(page, tuned.result, tmp_path)
    expect(page.locator("h1")).to_have_text("better wins: +63 points over the baseline on unseen test cases.")
    expect(page.locator(".gain .figure")).to_have_text(["+63 points", "+63 points"])
    expect(page.locator("#change pre del")).to_have_text("a guess")
    expect(page.locator("#change pre ins")).to_have_text("the sum")
    expect(page.locator("#pareto circle.solid")).to_contain_text("better: 0.97")
    expect(page.locator("#pareto circle.hollow")).to_contain_text(["baseline: 0.33", "worse: 0.00"])
    expect(page.locator("#progress circle")).to_have_count(3)
    expect(page.locator("#lineage li strong")).to_have_text(["baseline", "better", "worse"])
    expect(page.locator("#spend tbody tr")).to_contain_text("150")
    page.locator("#broke").get_by_role("button", name="validation-sum 3 + 1").click()
    expect(page.locator("#unit h2")).to_have_text("better on case c3")
    expect(page.locator("#unit")).to_contain_text("Answer with the sum")
    assert page.requested == [page.url]


def test_the_grid_filters_searches_and_pages(page, tuned, tmp_path):
    open_report(page, tuned.result, tmp_path)
    shown, rows = page.locator("#range"), page.locator("#grid tbody tr")
    expect(shown).to_have_text("1–20 of 30")
    page.get_by_role("button", name="Next").click()
    expect(shown).to_have_text("21–30 of 30")
    page.select_option("[name=show]", "broke")
    expect(rows.locator(".cell")).to_have_text(["✓", "✕", "✕"])
    page.select_option("[name=show]", "failed")
    page.select_option("[name=candidate]", "better")
    expect(rows).to_contain_text(["validation-sum 3 + 1"])
    expect(rows.locator(".cell")).to_have_count(1)
    page.get_by_role("button", name="See 20 in the grid").click()
    expect(shown).to_have_text("1–20 of 20")
    page.get_by_role("searchbox").fill("SUM c29")
    expect(shown).to_have_text("1–1 of 1")
    page.get_by_role("searchbox").fill("test-sum")
    expect(rows).to_have_text(["No case matches."])


def test_the_grid_works_by_keyboard(page, tuned, tmp_path):
    open_report(page, tuned.result, tmp_path)
    page.focus("[name=candidate]")
    for key in ("Tab", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#unit h2")).to_have_text("better on case c1")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#unit h2")).to_have_text("baseline on case c1")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="passed: better, case c1", exact=True)).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator("#previous")).to_be_focused()


def test_a_hostile_reply_stays_text_in_the_dark_on_a_phone(browser, hostile, tmp_path):
    with watched_page(browser, color_scheme="dark", viewport={"width": 360, "height": 700}) as page:
        open_report(page, hostile.result, tmp_path)
        expect(page.locator("body")).to_have_css("background-color", "rgb(18, 19, 23)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.locator("#fixed .link").first.click()
        page.locator("#unit").get_by_role("button", name="baseline").click()
        for label in ("Reply", "rubric: passed"):
            block = page.locator(".block", has=page.get_by_role("heading", name=label))
            assert block.locator("pre").text_content() == HOSTILE_SHOWN
        expect(page.locator("#unit summary")).to_contain_text(["What the judge was asked"])
        expect(page.locator("img")).to_have_count(0)
        assert page.requested == [page.url]


def test_an_agents_tool_calls_and_files(page, tmp_path):
    events = [
        {"type": "ready", "agentId": "a"},
        *(
            {"type": "progress", "id": kind, "kind": kind, "payload": payload}
            for kind, payload in {
                "tool-call": {"name": "search", "input": {"for": "parcels"}, "toolUseId": "1"},
                "tool-result": {"name": "search", "toolUseId": "1", "text": "No index.", "isError": True},
                "agent-message": {"text": "done"},
            }.items()
        ),
        {"type": "done", "summary": {}},
    ]
    project = Project(tmp_path)
    project.write("prompt.md", "Look it up.\n")
    lines = "\n".join(map(json.dumps, events))
    project.write(
        "agent.py", f"with open('notes.txt', 'w') as f: f.write('<b>found</b>')\nprint({lines!r})\n"
    )
    project.cases([{"text": "Where is it?", "expected": "done"}])
    agent = {"driver": "subprocess", "command": [sys.executable, "agent.py"], "protocol": "events"}
    project.campaign(profiles={"main": agent})
    open_report(page, in_thread(lux.evaluate, project.folder), tmp_path)
    expect(page.locator("h1")).to_have_text("1 of 1 case passed.")
    page.locator(".cell").click()
    expect(page.locator("#unit h4")).to_contain_text(["User", "Tool call: search", "✕ Tool error: search"])
    page.get_by_text("notes.txt (added)").click()
    expect(page.get_by_text("<b>found</b>")).to_be_visible()


def test_the_dashboard_compares_labels_and_shows_test_cases_on_request(page, tmp_path):
    with tuning_project(tmp_path) as project, serving(project) as dashboard:
        before = in_thread(lux.evaluate, project.folder, split="all")
        after = in_thread(lux.evaluate, project.folder, split="all", candidate="better")
        page.goto(dashboard.url)
        expect(page.locator(".runs a")).to_have_text([after.run, before.run])
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("h1")).to_have_text("Regression: 2 cases got worse.")
        expect(page.locator("#changes tbody tr")).to_have_count(21)
        expect(page.locator("main")).not_to_contain_text("test-sum")
        page.get_by_role("link", name="validation-sum 3 + 1").click()
        expect(page.locator("#unit h2")).to_have_text("better on case c3")
        page.get_by_label("Note").fill("Honest, at least.")
        page.get_by_role("button", name="Should pass").click()
        expect(page.locator("#labelling [role=status]")).to_have_text("Saved: pass")
        page.reload()
        expect(page.get_by_label("Note")).to_have_value("Honest, at least.")
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Show them anyway").click()
        expect(page.locator("#range")).to_have_text("1–20 of 60")
        page.select_option("[name=split]", "test")
        page.locator(".cell.failed").click()
        expect(page.locator("#unit")).to_contain_text("test-sum 33")
        page.goto("about:blank")
    (label,) = read_labels(StateFolder(project.folder / ".lux")).values()
    assert (label.on.prompt, label.passed, label.note) == ("validation-sum 3 + 1", True, "Honest, at least.")


def test_the_dashboard_follows_a_live_run(page, tmp_path):
    go_on, held = threading.Event(), threading.Event()
    with tuning_project(tmp_path, concurrency=1) as project, serving(project) as dashboard:
        answer = project.server.answer

        def stalling(request):
            if request.number == 6:
                held.set()
                go_on.wait(120)
            return answer(request)

        project.server.answer = stalling
        with ThreadPoolExecutor(1) as pool:
            try:
                running = pool.submit(lux.run, project.folder)
                assert held.wait(60)
                page.goto(dashboard.url)
                page.locator(".runs a").click()
                expect(page.locator("h1")).to_have_text("Running, with no decision yet.")
                expect(page.locator("#grid .cell")).to_have_count(5)
                page.get_by_role("searchbox").fill("c29")
            finally:
                go_on.set()
            assert running.result().status == "completed"
        expect(page.locator("h1")).to_contain_text("better wins")
        expect(page.locator("#grid .cell")).to_have_text(["✕", "✓", "✕"])
        expect(page.get_by_role("searchbox")).to_be_focused()
        page.goto("about:blank")
