"""What the proposer is shown."""

from lux.search.reflective.guards import SizeLimit
from lux.search.reflective.request import FILES_CHARS, Requests
from lux.search.workbench import Trace
from lux.spec.optimizer import ReflectiveSpec
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject
from tests.support.workbench import example, one_file


def requests_for(subject, **spec):
    return Requests(subject, SizeLimit(ReflectiveSpec(**spec), subject.baseline))


def failure(output="Lyon", **fields):
    return Trace(example("c1", "The capital?", "Paris", **fields), output, 0, False, ("Wrong city.",))


def test_it_holds_the_file_the_failure_and_the_limits():
    subject = one_file("Answer about {{ country }}.\n```\nlike so\n```\n")
    trace = failure(country="France", unused="never sent")
    request = requests_for(subject, max_chars=2000).build(subject.baseline, [trace], 0, "too long: it was.")
    text = request.messages[-1].content
    assert "FILE: prompt.md\n````\nAnswer about {{ country }}.\n```\nlike so\n```\n````" in text
    assert (
        "<input>The capital?</input>\n<field>country: France</field>\n<output>Lyon</output>\n"
        "<expected>Paris</expected>\n<feedback>Wrong city.</feedback>"
    ) in text
    assert "at most 2000 characters" in text
    assert "add no others: {{ country }}" in text
    assert "rejected (too long: it was.)" in text
    assert "never sent" not in text


def test_requests_made_together_differ():
    subject = one_file("Answer.")
    first, second = (requests_for(subject).build(subject.baseline, [failure()], n) for n in (0, 1))
    assert first.messages != second.messages


def test_a_long_output_keeps_both_ends_and_shrinks_on_demand():
    subject = one_file("Answer.")
    requests, traces = requests_for(subject), [failure(f"first{'~' * 50_000}last")]
    before = requests.build(subject.baseline, traces, 0).messages[-1].content
    requests.shrink()
    after = requests.build(subject.baseline, traces, 0).messages[-1].content
    assert (before.count("~"), after.count("~")) == (3991, 1991)
    assert "<output>first" in after and "last</output>" in after


def test_a_large_folder_is_shown_in_turns_and_fixed_files_by_name_only():
    parts = {f"{name}.md": name * (FILES_CHARS * 2 // 3) for name in "ab"}
    files = {"SKILL.md": "Main.", "answers.csv": "secret", **parts}
    subject = Subject(Candidate("baseline", files), mutable=("*.md",))
    turns = [requests_for(subject).build(subject.baseline, [failure()], n) for n in (0, 1)]
    assert [list(turn.files) for turn in turns] == [["SKILL.md", "a.md"], ["SKILL.md", "b.md"]]
    text = turns[0].messages[-1].content
    assert "answers.csv, b.md" in text and "secret" not in text and "<<<<<<< SEARCH" in text
