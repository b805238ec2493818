"""A grader over real hooks, a scripted judge, and marks kept in their stored form."""

import asyncio
from pathlib import Path

from lux.cases.case import Case
from lux.core.errors import InputError, Location, Problems
from lux.core.hashing import digest
from lux.core.hooks import Hook
from lux.core.money import Usage
from lux.core.replies import Reply
from lux.core.yaml_source import load_yaml
from lux.grading.grade import Mark
from lux.grading.grader import Grader
from lux.grading.registry import parse_assertion


class ScriptedJudge:
    """Gives its replies in order, and then the last one again. An exception among them is raised."""

    def __init__(self, *replies, identity="judge-1"):
        self.replies = replies
        self.identity = identity
        self.asked = []

    async def ask(self, messages, draw):
        reply = self.replies[min(len(self.asked), len(self.replies) - 1)]
        self.asked.append((messages, draw))
        if isinstance(reply, Exception):
            raise reply
        return Reply(reply, Usage(input=30, output=10), model="judge-v1") if isinstance(reply, str) else reply


class Bench:
    def __init__(self, judge=None, folder=Path(), *, skip_judge=False):
        self.the_judge = judge
        self.folder = folder
        self.skip_judge = skip_judge
        self.draw_salt = 0
        self.stored = {}
        self.grader = Grader(self)

    def hook(self, name, depends_on):
        return Hook(name, self.folder, depends_on)

    def judge(self, model):
        if self.the_judge is None:
            raise InputError("There is no judge.")
        return self.the_judge

    def workspace(self, case, transcript):
        return None

    def grader_files(self, written, command):
        return {}

    def recall(self, key):
        return Mark.from_json(self.stored[key]) if key in self.stored else None

    def remember(self, key, mark):
        self.stored[key] = mark.to_json()

    def grade(self, case, reply, cost_usd=None, latency_ms=10.0):
        reply = Reply(reply) if isinstance(reply, str) else reply
        result_hash = digest("result", ascii(reply.text), reply.finish)
        return asyncio.run(self.grader.grade(case, reply, result_hash, cost_usd, latency_ms))


def assertion(text):
    return parse_assertion(load_yaml(text, "campaign.yaml", Problems()), Location("campaign.yaml", 1))


def case_of(*assertions, prompt="Capital of Norway?", expected=None, hidden=None, **fields):
    parsed = tuple(assertion(text) for text in assertions)
    return Case("c1", prompt, fields, expected, hidden or {}, parsed, "all", (), "input", "cluster")
