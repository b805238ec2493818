"""Load cases as a campaign would, with the least of a campaign around them."""

from pydantic import ValidationError

from lux.cases.load import CaseRequest, load_cases
from lux.core.errors import InputError, Location, Problems
from lux.core.templates import placeholders
from lux.spec.cases import AssertionSpec, Defaults, Splits

THREE_WAYS = {"train": 0.3, "validation": 0.3, "test": 0.4}


class TextAssertion(AssertionSpec):
    value: str
    normalize: bool = False

    def placeholders(self):
        return placeholders(self.value)


def parse_assertion(raw, where):
    try:
        return TextAssertion.model_validate(raw)
    except ValidationError as error:
        raise InputError(f"Bad assertion: {error.errors()[0]['msg']}") from None


def request(folder, *sources, prompt="{{ text }}", assertions=(), splits=None, subject=(), **changes):
    settings = {
        "folder": folder,
        "sources": sources,
        "locate": lambda key: Location(".".join(map(str, key))),
        "defaults": Defaults(prompt=prompt, assertions=list(assertions)),
        "hidden": (),
        "splits": None if splits is None else Splits(**splits),
        "default_shares": None,
        "seed": 0,
        "subject_placeholders": dict.fromkeys(subject, Location("prompt.md", 3)),
        "needs_prompt": True,
        "sees_all_fields": False,
        "parse_assertion": parse_assertion,
    }
    return CaseRequest(**settings | changes)


def load(folder, *sources, **settings):
    problems = Problems()
    loaded = load_cases(request(folder, *sources, **settings), problems)
    problems.raise_any()
    return loaded


def refusals(folder, *sources, **settings):
    problems = Problems()
    load_cases(request(folder, *sources, **settings), problems)
    return [str(problem) for problem in problems.found]


def save(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name
