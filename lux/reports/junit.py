"""JUnit XML, for the test tab of a CI service."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from lux.core.text import shorten
from lux.engine.results import RunResult
from lux.engine.running.evaluator import Job
from lux.engine.stored.reading import StoredRun
from lux.reports.story import story_of
from lux.reports.text import one_line, printable
from lux.subjects.candidate import BASELINE

_TAGS = {"failed": "failure", "errored": "error", "cancelled": "skipped"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_MOST_TEXT = 4000


def junit_report(run: StoredRun, /, *, test_cases: bool) -> str:
    """An evaluation gives every unit. A tuning run gives its decision, and the winner's units."""
    root, result = Element("testsuites", name=run.id), run.result
    candidates = {each.id for each in run.scored}
    if isinstance(result, RunResult):
        root.append(_suite(f"{run.inputs.spec.id}.decision", [_decision(run)]))
        candidates = {(result.decision and result.decision.winner) or BASELINE}
    # An evaluation's failures must all reach CI, and it has test cases only if it was asked to.
    test_cases |= run.kind == "eval"
    jobs = [job for job, _ in run.units() if job.candidate.id in candidates]
    if run.stop_on_pass:
        jobs = list({(job.profile, job.case.id): job for job in jobs}.values())
    suites: defaultdict[str, list[Element]] = defaultdict(list)
    for job in jobs:
        if test_cases or job.case.split != "test":
            suites[f"{run.inputs.spec.id}.{job.candidate.id}.{job.profile}"].append(_unit(run, job))
    root.extend([_suite(name, tests) for name, tests in suites.items()])
    _count(root, list(root.iter("testcase")))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _decision(run: StoredRun) -> Element:
    story, test = story_of(run), Element("testcase", name="decision", time="0")
    if tag := {"bad": "failure", "waiting": "error"}.get(story.tone):
        SubElement(test, tag, message=_legal(story.headline)).text = _legal(story.reason)
    else:
        SubElement(test, "system-out").text = _legal(f"{story.headline}\n{story.reason}")
    return test


def _unit(run: StoredRun, job: Job) -> Element:
    unit, case = run.unit(job), job.case
    # CI services drop a name that they have seen before.
    once = run.inputs.repetitions(case.split) == 1 or run.stop_on_pass
    name = case.id if once else f"{case.id} #{job.repetition}"
    test = Element("testcase", name=_legal(name), time=f"{unit.metrics.get('latency_ms', 0) / 1000:.3f}")
    if tag := _TAGS.get(unit.status):
        parts = {"Why": unit.reason, "Input": case.prompt, "Expected": case.expected, "Reply": unit.output}
        lines = [f"{label}: {shorten(text, _MOST_TEXT)}" for label, text in parts.items() if text is not None]
        fault = SubElement(test, tag, message=_legal(one_line(unit.reason, 400)))
        fault.text = _legal("\n".join([*lines, f"In full: lux show {unit.locator}"]))
    return test


def _suite(name: str, tests: Sequence[Element]) -> Element:
    suite = Element("testsuite", name=_legal(name))
    for test in tests:
        test.set("classname", _legal(name))
    suite.extend(tests)
    _count(suite, tests)
    return suite


def _count(parent: Element, tests: Sequence[Element]) -> None:
    parent.set("tests", str(len(tests)))
    for name, tag in _COUNTS.items():
        parent.set(name, str(sum(test.find(tag) is not None for test in tests)))
    parent.set("time", f"{sum(float(test.attrib['time']) for test in tests):.3f}")


def _legal(text: str) -> str:
    """XML cannot hold these even when they are escaped."""
    return re.sub("[\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):x}", printable(text))
