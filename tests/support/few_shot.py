"""A workbench in memory, and a simulated model that learns from the examples it is shown."""

import math
import random
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

from lux.core.hashing import fraction
from lux.core.tasks import together
from lux.search.workbench import Example, Room, Trace
from lux.subjects.candidate import BASELINE, Candidate
from lux.subjects.demos import read_demos
from lux.subjects.subject import Subject

DEMOS = "demos.jsonl"


def subject_with(demos=None, prompt="Name the label."):
    files = {"prompt.md": prompt} | ({DEMOS: demos} if demos else {})
    return Subject(Candidate(BASELINE, files), single_file="prompt.md", demos_files=(DEMOS,))


@lru_cache
def pairs_in(candidate):
    turns = pairwise(read_demos(candidate.files.get(DEMOS, ""), DEMOS))
    return [(ask.content, answer.content) for ask, answer in turns if answer.role == "assistant"]


def labelled_cases(count, labels=6, seed=0):
    """Each label has a common topic and two rarer ones, each with its own words, among words all share."""
    rng = random.Random(seed)
    cases = []
    for number in range(count):
        label = number % labels
        topic = rng.choices("abc", (6, 3, 1))[0]
        words = [f"{label}{topic}{word}" for word in rng.sample(range(8), rng.randint(1, 4))]
        words += [f"any{word}" for word in rng.sample(range(30), 3)]
        id = f"{seed}-{number}"
        cases.append(Example(id, " ".join([*words, f"#{seed}_{number}"]), {}, f"label{label}", id))
    rng.shuffle(cases)
    return cases


@lru_cache
def _taught(candidate):
    """For each answer shown: how far the set leans toward it, and the words that call for it."""
    pairs, leanings, words = pairs_in(candidate), {}, {}
    for place, (prompt, answer) in enumerate(pairs):
        leanings.setdefault(answer, 2 * fraction("quirk", pairs, answer))
        leanings[answer] += 0.5 * 0.6 ** (len(pairs) - 1 - place)
        words.setdefault(answer, {}).update({w: 0.3 if w.startswith("any") else 1 for w in prompt.split()})
    return leanings, words


async def learner(candidate, example):
    """Answers as the most alike examples do. As a small model does, it leans toward the last ones."""
    leanings, words = _taught(candidate)
    if not leanings:
        return example.expected if fraction("unaided", example.id) < 0.2 else "Let me think."
    asked = example.prompt.split()

    def vote(answer):
        noise = crc32(f"{example.id} {answer} {leanings[answer]}".encode()) % 101 / 100
        likeness = sum(words[answer].get(word, 0) for word in asked)
        return likeness + leanings[answer] + 0.8 * (answer == example.expected) + noise

    return max(leanings, key=vote)


def exact(example, output):
    return float(output == example.expected)


class MemoryBench:
    """`answer` gives a candidate's output for a case, or None for an accident."""

    def __init__(
        self,
        train,
        *,
        subject=None,
        answer=learner,
        grade=exact,
        calls=math.inf,
        max_candidates=100,
        patience=20,
        seed=0,
        validation_size=60,
        refuse=lambda candidate: None,
    ):
        self.train, self.seed, self.validation_size = train, seed, validation_size
        self.subject = subject or subject_with()
        self._answer, self._grade, self._refuse = answer, grade, refuse
        self._calls, self._limits = calls, (max_candidates, patience)
        self._traces, self._rooms = {}, {}
        self.adopted, self.lineage = {}, {}
        self.paid, self.notices, self.best = [], [], []

    async def score(self, candidate, examples):
        new = [example for example in examples if (candidate.hash, example.id) not in self._traces]
        self.paid += [(candidate, example) for example in new]
        outputs = await together(self._answer(candidate, example) for example in new)
        for example, output in zip(new, outputs, strict=True):
            if output is not None:
                score = self._grade(example, output)
                self._traces[candidate.hash, example.id] = Trace(example, output, score, score >= 0.7, ())
        return {trace.example.id: trace.score for trace in self.traces(candidate, examples)}

    def traces(self, candidate, examples):
        return [trace for example in examples if (trace := self._traces.get((candidate.hash, example.id)))]

    async def validate(self, candidate):
        return self._refuse(candidate)

    def adopt(self, candidate):
        return self.adopted.setdefault(candidate.hash, candidate.named(f"c{len(self.adopted) + 1}"))

    def room(self, step, like):
        return self._rooms.setdefault(step, Room(self._calls - len(self.paid), 0, 0, *self._limits))

    def record(self, proposal):
        self.lineage[proposal.step] = proposal

    def show_best(self, candidate, score):
        self.best.append((candidate.id, score))

    def notify(self, message):
        self.notices.append(message)
