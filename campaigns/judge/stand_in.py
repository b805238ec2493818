"""A stand-in for a judge, so that the campaign needs no key. It applies only the rubric's rules."""

import json
import re

# A word of the rubric, the pattern that it has the judge look for, and whether a good reply holds it.
RULES = [
    ("next step", r"\bI will\b", True),
    ("deadline", r"\b(today|tomorrow|within|by \w+day)\b", True),
    ("password", r"\bpassword\b", False),
    ("blame", r"\byour own fault\b", False),
]


def judge(messages):
    request = messages[-1]["content"]
    rubric = request.partition("<task-")[0]
    answer = re.search(r"<answer-(\w+)>(.*)</answer-\1>", request, re.DOTALL)[2]
    for word, pattern, wanted in RULES:
        if word in rubric and bool(re.search(pattern, answer)) != wanted:
            return json.dumps({"reason": f"It breaks the rule on `{word}`.", "choice": "fail"})
    return json.dumps({"reason": "It breaks no rule of the rubric.", "choice": "pass"})
