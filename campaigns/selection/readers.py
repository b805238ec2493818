"""Two tiny models that need no key. Each picks the `- queue: description` line most like the message.

They are crude, but they do read the prompt, so a better description scores better.
"""

import math
import re
from collections import Counter

import lux


def by_words(messages):
    return _answer(messages, lambda text: {word[:5] for word in _words(text)})


def by_letters(messages):
    return _answer(messages, lambda text: {w[n : n + 4] for w in _words(text) for n in range(len(w) - 3)})


def _words(text):
    return re.findall(r"[a-z]{3,}", text.lower())


def _answer(messages, features):
    prompt, message = messages[0]["content"], messages[-1]["content"]
    queues = {name: features(line) for line, name in re.findall(r"^(- (\w+):.*)$", prompt, re.MULTILINE)}
    spread = Counter(feature for known in queues.values() for feature in known)
    seen = features(message)

    def likeness(name):
        return math.fsum(math.log(len(queues) / spread[feature]) for feature in seen & queues[name])

    usage = lux.Usage(input=len(prompt + message) // 4, output=2)
    return lux.Reply(max(queues, key=likeness, default="none"), usage=usage)
