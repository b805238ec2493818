"""Stand-ins for a task model and a proposer, so that the example needs no key. Both work by keywords."""

import re

import lux

QUEUE = re.compile(r"^- (\w+): (.*)$", re.MULTILINE)
FAILURE = re.compile(r"<input>(.*?)</input>.*?<expected>(.*?)</expected>", re.DOTALL)
# In place of a language model's knowledge: words that belong together.
THEMES = [
    "charged billed invoice receipt statement",
    "card visa bank paypal declined",
    "pay payment paid voucher discount tax",
    "parcel package courier driver tracking",
    "delivery delivered arrive shipping dispatched",
    "return refund exchange back label swap",
    "password login sign locked verification",
    "account profile email username",
    "app website site page screen browser",
    "crashes error freezes loading button",
    "material made cotton leather waterproof",
    "compatible dimensions weight battery stock",
]


def route(messages):
    """Name the queue whose line in the prompt shares most words with the message."""
    prompt, message = messages[0]["content"], messages[-1]["content"]
    shared = {name: len(_stems(line) & _stems(message)) for name, line in QUEUE.findall(prompt)}
    usage = lux.Usage(input=len(prompt + message) // 4, output=2)
    return lux.Reply(max(shared, key=shared.get), usage=usage)


def rewrite(messages):
    """Add the theme of each failing message to the line of its queue."""
    request = messages[-1]["content"]
    prompt = request.split("```")[1].strip()
    notes = []
    for message, queue in FAILURE.findall(request):
        theme = max(THEMES, key=lambda words: len(_stems(words) & _stems(message)))
        if _stems(theme) & _stems(message) and theme not in prompt:
            prompt = re.sub(rf"(?m)^- {queue}: .*", rf"\g<0>; {theme}", prompt)
            notes.append(f"Words like `{theme.split()[0]}` point to {queue}.")
    return lux.Reply("\n".join([*notes, "```", prompt, "```"]), cost_usd=0)


def _stems(text):
    return {word[:5] for word in re.findall(r"[a-z]{3,}", text.lower())}
