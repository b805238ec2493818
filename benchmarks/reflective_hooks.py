"""A simulated world as a campaign's Python hooks. They are async, as a world is not thread-safe."""

from __future__ import annotations

import lux
from benchmarks.world import PRESETS, World

CALL_USD = 0.001
world = World(PRESETS["easy"])
reflection_price = 0
"""In task calls."""


async def answer(task: lux.Task) -> lux.Reply:
    result = world.run(task.files["prompt.md"], task.prompt, task.repetition)
    return lux.Reply(f"{result.score} {result.feedback}", cost_usd=CALL_USD)


async def grade(run: lux.Run) -> lux.Grade:
    score, _, feedback = run.output.partition(" ")
    return lux.Grade(score=float(score), reason=feedback)


async def reflect(messages: list[dict[str, str]]) -> lux.Reply:
    reply = world.reflect("\n".join(message["content"] for message in messages))
    return lux.Reply(reply, cost_usd=round(reflection_price * CALL_USD, 6))
