"""A conversation in which each turn is a call of its own, paid for and reused by itself."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from lux.cases.case import Case
from lux.core.hashing import digest
from lux.core.replies import Message, Reply
from lux.core.transcript import EarlierCall, Said, Transcript, TurnEnd
from lux.drivers.driver import Checkpoints
from lux.store.rows import Result


@dataclass(frozen=True)
class NextTurn:
    key: str
    prompt: str
    history: Sequence[Message]
    before: Result | None

    def amend(self, reply: Reply, latency_ms: float) -> Reply:
        """The reply, with the whole conversation so far for its transcript."""
        so_far = Transcript()
        if self.before and (earlier := self.before.reply).transcript:
            call = EarlierCall(earlier.usage, None if earlier.cost_usd is None else float(earlier.cost_usd))
            so_far = replace(earlier.transcript, earlier_calls=(*earlier.transcript.earlier_calls, call))
        own = reply.transcript.events if reply.transcript else ()
        events = (*so_far.events, Said("user", self.prompt), *own, Said("assistant", reply.text))
        turns = (*so_far.turns, TurnEnd(reply.text, len(events), latency_ms))
        return replace(reply, transcript=replace(so_far, events=events, turns=turns))


def conversation_key(single_turn_key: str, case: Case) -> str:
    """The key of its first call."""
    return digest("conversation/1", single_turn_key, case.prompts) if case.turns else single_turn_key


async def converse(
    key: str, case: Case, checkpoints: Checkpoints, take: Callable[[NextTurn], Awaitable[tuple[Result, bool]]]
) -> tuple[Result, bool]:
    turn, any_paid = NextTurn(key, case.turns[0], (), None), False
    for prompt in (*case.turns[1:], None):
        result, paid = await take(turn)
        any_paid |= paid
        if (
            prompt is None
            or result.reply.finish != "stop"
            or not await checkpoints.passed(case, result.reply)
        ):
            break
        history = (*turn.history, Message("user", turn.prompt), Message("assistant", result.reply.text))
        turn = NextTurn(digest("turn/1", key, result.hash), prompt, history, result)
    return result, any_paid
