"""One worked example, and how a candidate comes to show a set of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lux.core.replies import Message
from lux.search.workbench import Example
from lux.subjects.candidate import Candidate
from lux.subjects.demos import read_demos, write_demos
from lux.subjects.subject import Subject


@dataclass(frozen=True, slots=True)
class Demo:
    """A question and its answer. One that the user wrote may hold more messages than those two."""

    messages: tuple[Message, ...]

    @classmethod
    def of(cls, prompt: str, answer: str) -> Demo:
        return cls((Message("user", prompt), Message("assistant", answer)))

    @property
    def prompt(self) -> str:
        return self.messages[0].content

    @property
    def label(self) -> str:
        return folded(self.messages[-1].content)

    @property
    def size(self) -> int:
        return len(write_demos(self.messages).encode())


DemoSet = tuple[Demo, ...]


def folded(text: str) -> str:
    """Texts that differ only in case, spacing, outer quotes or a final stop count as one."""
    return " ".join(text.casefold().split()).strip("\"'`.")


def answer_of(example: Example) -> str | None:
    return example.expected if example.expected and example.expected.strip() else None


def writable_files(subject: Subject) -> list[str]:
    return [path for path in subject.demos_files if subject.may_write(path)]


def demos_in(candidate: Candidate, subject: Subject) -> DemoSet:
    """The examples that a search starts from: those of the first file that has any."""
    for path in writable_files(subject):
        if messages := read_demos(candidate.files.get(path, ""), path):
            return _exchanges(messages)
    return ()


def showing(demos: DemoSet, parent: Candidate, subject: Subject) -> Candidate:
    text = write_demos(message for demo in demos for message in demo.messages)
    return parent.edited(dict.fromkeys(writable_files(subject), text))


def prompts_shown(candidate: Candidate, subject: Subject) -> set[str]:
    """Folded, and from every file, also those that the search may not change."""
    return {
        folded(message.content)
        for path in subject.demos_files
        for message in read_demos(candidate.files.get(path, ""), path)
        if message.role == "user"
    }


def _exchanges(messages: Sequence[Message]) -> DemoSet:
    groups: list[list[Message]] = []
    for message in messages:
        if not groups or (message.role == "user" and groups[-1][-1].role == "assistant"):
            groups.append([])
        groups[-1].append(message)
    return tuple(Demo(tuple(group)) for group in groups)
