"""Cases in the two forms that skill authors keep: `evals/evals.json`, and trigger sets."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Set

from lux.cases.columns import column_key
from lux.cases.findings import Findings
from lux.cases.json_file import read_json
from lux.core.errors import InputError, Location
from lux.core.files import inside
from lux.core.templates import placeholders

Located = tuple[object, Location]

_EVALS = re.compile(r'"evals"\s*:\s*\[')
_BRACES = re.compile(r"\{\{[^{}]*\}\}")
_TRIGGERED = {"type": "skill-triggered", "expect": "{{ expected }}"}
_AS_EXPECTED = "A good result is described as follows.\n{{ expected }}"
_EXPECTATIONS = "Check each expectation by itself. It is met only if the material shows that it is."


def in_plain_form(
    cases: Iterable[Located], text: str, named: Set[str], findings: Findings
) -> Iterator[Located]:
    """Any other case passes through. `named` holds the columns that the campaign's own templates use."""
    for case, where in cases:
        if isinstance(case, dict) and isinstance(case.get("evals"), list) and "prompt" not in case:
            for each, place in _evals(case["evals"], text, where):
                with findings.collect(place, kind=f"evals in {where.file}"):
                    yield _eval(each, where.file), place
        elif isinstance(case, dict) and {"query", "should_trigger"} <= case.keys():
            with findings.collect(where, kind=f"triggers in {where.file}"):
                yield _trigger(case, named), where
        else:
            yield case, where


def _evals(evals: list[object], text: str, where: Location) -> Iterable[Located]:
    """Read once more from the list's own start, which gives each its line."""
    if start := _EVALS.search(text):
        again = read_json(
            "\n" * text.count("\n", 0, start.end()) + text[start.end() - 1 :], where.file, Findings()
        )
        found = [each for _, each in zip(evals, again, strict=False)]
        if [each for each, _ in found] == evals:
            return found
    return [(each, where) for each in evals]


def _eval(written: object, file: str) -> dict[str, object]:
    if not isinstance(written, dict) or not isinstance(prompt := written.get("prompt"), str) or not prompt:
        raise InputError("An eval needs a `prompt`, as text.")
    case: dict[str, object] = {
        key: written[key] for key in ("id", "split", "tags", "cluster") if key in written
    }
    fixtures = _fixtures(written.get("files") or [], file)
    if unnamed := [path for path in fixtures if path not in prompt]:
        prompt += f"\n\nInput files: {', '.join(unnamed)}"
    case |= {"prompt": _literal(prompt), "expected": written.get("expected_output") or None}
    if fixtures:
        case["fixtures"] = fixtures
    checks = [*_listed(written, "expectations"), *_listed(written, "assertions")]
    own = [check for check in checks if isinstance(check, dict) and "text" not in check]
    claims = [_claim(check) for check in checks if check not in own]
    return case | {"assertions": [*own, *_rubrics(claims, described=bool(case["expected"]))]}


def _listed(written: Mapping[str, object], key: str) -> list[object]:
    if not isinstance(value := written.get(key) or [], list):
        raise InputError(f'Write `{key}` as a list: `["The reply names the total"]`.')
    return value


def _claim(check: object) -> str:
    text = check.get("text") if isinstance(check, dict) else check
    if not isinstance(text, str) or not text.strip():
        raise InputError("An expectation is a sentence, such as `The reply names the total`.")
    return _literal(text)


def _rubrics(claims: list[str], *, described: bool) -> list[dict[str, object]]:
    """One, so that a unit costs one judge call. The score is the share of expectations met."""
    rubric: dict[str, object] = {"type": "rubric", "sees": ["prompt", "reply", "work"]}
    if not claims:
        return [rubric | {"id": "expected_output", "rubric": _AS_EXPECTED}] if described else []
    criteria = [{"name": f"e{number}", "description": claim} for number, claim in enumerate(claims, 1)]
    text = f"{_EXPECTATIONS}\n{_AS_EXPECTED}" if described else _EXPECTATIONS
    # Missing half of one expectation still passes, as judges seldom give a full 1 throughout.
    threshold = round(1 - 0.5 / len(claims), 6)
    return [rubric | {"id": "expectations", "rubric": text, "criteria": criteria, "threshold": threshold}]


def _fixtures(files: object, file: str) -> dict[str, str]:
    """Each keeps in the workspace the path that it has in the skill."""
    if not isinstance(files, list) or not all(isinstance(path, str) for path in files):
        raise InputError('Write `files` as a list of paths: `["evals/files/report.pdf"]`.')
    folder = posixpath.dirname(file)
    skill = posixpath.join(folder, "..") if posixpath.basename(folder) in ("evals", "", ".") else folder
    fixtures = {}
    for path in files:
        if (plain := inside(path)) in (None, "."):
            raise InputError(f"`{path}` is not inside the skill. Write its path from the skill's folder.")
        fixtures[str(plain)] = posixpath.normpath(posixpath.join(skill, path))
    return fixtures


def _trigger(written: Mapping[str, object], named: Set[str]) -> Mapping[str, object]:
    if column_key("should_trigger") in named or written.keys() & {"assertions", "expected"}:
        return written if "query" in named else {"prompt": "{{ query }}", **written}
    if not isinstance(wanted := written["should_trigger"], bool):
        raise InputError("Write `should_trigger` as true or false, without quotes.")
    if not isinstance(written["query"], str) or not written["query"].strip():
        raise InputError("A trigger case needs a `query`, as text.")
    case = {key: value for key, value in written.items() if key != "should_trigger"}
    case |= {"expected": "true" if wanted else "false"}
    case["assertions"] = [_TRIGGERED]
    return case if "query" in named else {"prompt": "{{ query }}", **case}


def _literal(text: str) -> str:
    """These files know no placeholders, so braces are text."""
    return _BRACES.sub(lambda braces: "\\" * bool(placeholders(braces[0])) + braces[0], text)
