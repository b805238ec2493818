"""Put a question to a judge: once, and once more if its reply cannot be read."""

from __future__ import annotations

from dataclasses import dataclass

from lux.core.replies import Message, Reply
from lux.core.text import shorten
from lux.grading.assertion import CannotGrade
from lux.grading.judging.question import Question
from lux.grading.judging.reader import Unreadable, Verdict, read_verdict
from lux.grading.tools import Judge

MOST_CALLS = 2
_MOST_REPLY_CHARS_SHOWN = 2000


@dataclass(frozen=True, slots=True)
class Hearing:
    verdict: Verdict
    messages: tuple[Message, ...]
    """The request that drew the verdict."""
    replies: tuple[Reply, ...]


async def hear(judge: Judge, question: Question, first_draw: int) -> Hearing:
    replies: list[Reply] = []
    faults: list[str] = []
    for attempt in range(MOST_CALLS):
        messages = question.messages(again=attempt > 0)
        reply = await judge.ask(messages, first_draw + attempt)
        replies.append(reply)
        if reply.finish == "too_long":
            size = len(question.answer or "") + sum(len(each.text) for each in question.exhibits)
            raise CannotGrade(
                f"The answer ({size:,} characters) and the rubric are too long for the "
                "judge, and lux does not cut them. Use a judge with a larger context."
            )
        try:
            return Hearing(_verdict(reply, question), messages, tuple(replies))
        except Unreadable as fault:
            faults.append(f"{fault} Its reply: {shorten(reply.text, _MOST_REPLY_CHARS_SHOWN) or '(empty)'}")
    raise CannotGrade("No verdict, after asking twice.\n" + "\n".join(dict.fromkeys(faults)))


def _verdict(reply: Reply, question: Question) -> Verdict:
    if reply.finish == "length":
        raise Unreadable("The judge was cut off at its output limit. Raise its `max_output_tokens`.")
    if reply.finish == "refusal":
        raise Unreadable("The judge refused.")
    return read_verdict(reply.text, question.scale, question.material)
