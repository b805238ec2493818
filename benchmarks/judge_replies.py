"""How often a real, very small judge writes a verdict that lux can read.

    python -m benchmarks.judge_replies [--model NAME] [--each N]

The judge grades the labelled replies of campaigns/judge, on each of a rubric's three scales.
"""

import argparse
import asyncio
import csv
import re
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

from lux.core.errors import Location
from lux.grading.assertion import CannotGrade
from lux.grading.grade import Run
from lux.grading.judging.hearing import hear
from lux.grading.registry import parse_assertion
from lux.models.provider import PROVIDERS, Setting
from lux.spec.model import ModelSpec

CAMPAIGN = Path(__file__).parent.parent / "campaigns" / "judge"
SCALES = {
    "score": {},
    "choices": {"choices": {"pass": 1, "fail": 0}},
    "criteria": {"criteria": ["helpful", "polite"]},
}
OUTCOMES = ("read at once", "read when re-asked", "refused")


class Judge:
    identity = "benchmark"

    def __init__(self, provider):
        self.provider = provider
        self.replies = []

    async def ask(self, messages, draw):
        self.replies.append(await self.provider.complete(messages))
        return self.replies[-1]


async def outcome(judge, rubric, row, faults, verdicts):
    try:
        hearing = await hear(judge, rubric.question(Run(row["output"], row["prompt"])), 0)
    except CannotGrade as error:
        faults[re.findall(r"^(The judge.*?) Its reply:", str(error), re.MULTILINE)[-1]] += 1
        return OUTCOMES[2]
    verdicts[row["label"], ruling(hearing.verdict)] += 1
    return OUTCOMES[len(hearing.replies) - 1]


def ruling(verdict):
    if verdict.abstained:
        return "abstain"
    score = fmean(verdict.criteria.values()) if verdict.criteria else verdict.score
    return verdict.choice or ("pass" if score >= 0.5 else "fail")


async def measure(name, each, show):
    spec = ModelSpec(provider="local", name=name, max_output_tokens=96, timeout=600)
    judge = Judge(PROVIDERS.get("local")(spec, Setting(Path.cwd(), print)))
    judge.provider.check()
    with (CAMPAIGN / "labelled.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    text, faults, verdicts = (CAMPAIGN / "rubric.md").read_text().strip(), Counter(), Counter()
    print(f"{'scale':<10}" + "".join(f"{heading:>20}" for heading in OUTCOMES))
    try:
        for offset, (scale, keys) in enumerate(SCALES.items()):
            rubric = parse_assertion({"type": "rubric", "rubric": text, **keys}, Location(scale))
            sample = rows[offset :: len(rows) // each][:each]
            asked = (outcome(judge, rubric, row, faults, verdicts) for row in sample)
            counts = Counter(await asyncio.gather(*asked))
            print(f"{scale:<10}" + "".join(f"{counts[heading]:>20}" for heading in OUTCOMES), flush=True)
    finally:
        await judge.provider.close()
    print(f"{len(judge.replies)} replies in {time.process_time():.0f} core-seconds. Why the refused were:")
    for fault, count in faults.most_common():
        print(f"{count:>4}  {fault}")
    print("The verdicts that were read:")
    for (label, given), count in sorted(verdicts.items()):
        print(f"{count:>4}  labelled {label}, judged {given}")
    for reply in judge.replies if show else ():
        print(f"{reply.finish}: {reply.text!r}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--each", type=int, default=8, help="questions on each scale")
    parser.add_argument("--show", action="store_true", help="print every reply")
    options = parser.parse_args()
    asyncio.run(measure(options.model, options.each, options.show))
