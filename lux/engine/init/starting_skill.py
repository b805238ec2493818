"""The first campaigns for a skill: one for its task and one for its triggering, as its case files allow."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import orjson

from lux.core.errors import InputError, Location, Problem
from lux.core.text import read_text
from lux.engine.init.starter import Starter, scalar
from lux.spec.skill import SKILL_FILE
from lux.subjects.skill import SkillText, faults
from lux.subjects.skill_subject import holds_cases

FIRST, SECOND, EVALS = "campaign.yaml", "triggers.yaml", "evals/evals.json"
_FEWEST_TO_TUNE = 12
_LONGEST_ID = 55
_FATAL = ("header", "name/form", "description/missing")
# By name, since Codex reports neither its cost nor the model that it chose.
_MODELS = {"claude-code": "sonnet", "codex": "gpt-6.3-astra"}
_CLAUDE_KEYS = {
    "body": "    allowed_tools: [Bash] # With no `sandbox`, its commands have all of your rights.\n",
    "description": "    max_turns: 3 # Enough to see whether it reaches for the skill.\n",
}


def for_skill(folder: Path, driver: str | None) -> Starter:
    shown = str(folder / SKILL_FILE)
    text = read_text(folder / SKILL_FILE, shown).replace("\r\n", "\n")
    broken = faults(text, shown)
    if fatal := [problem for rule, problem in broken.items() if rule in _FATAL]:
        raise InputError(*fatal)
    skill = SkillText.read(text)
    driver = driver or ("codex" if shutil.which("codex") and not shutil.which("claude") else "claude-code")
    notices = [str(problem) for problem in broken.values()]
    sources = dict(_case_files(folder))
    files = {}
    if not sources:
        files[EVALS], sources[EVALS] = _first_eval(skill), ("body", 1)
        notices.append(f"The skill had no cases, so `{folder / EVALS}` has one to start from. Add your own.")
    parts = [part for part in ("body", "description") if any(kind == part for kind, _ in sources.values())]
    campaigns = (FIRST, SECOND)[: len(parts)]
    for name, part in zip(campaigns, parts, strict=True):
        cases = {path: count for path, (kind, count) in sources.items() if kind == part}
        count = sum(cases.values())
        files[name] = _campaign(str(skill.text("name")), part, list(cases), count, driver, campaigns)
        if count < _FEWEST_TO_TUNE:
            notices.append(
                f"`{folder / name}` measures the skill but does not tune it, which takes {_FEWEST_TO_TUNE} "
                f"cases at the least. It has {count}."
            )
    return Starter(files, campaigns, tuple(notices))


def _case_files(folder: Path) -> Iterator[tuple[str, tuple[str, int]]]:
    """Each with the part of the skill that it tests, and its number of cases."""
    for path in sorted([*folder.glob("*.json"), *folder.glob("evals/*.json")]):
        name = path.relative_to(folder).as_posix()
        try:
            text = read_text(path, str(path))
        except InputError:
            if name == EVALS:
                raise
            continue
        if name != EVALS and not holds_cases(text):
            continue
        try:
            data = orjson.loads(text)
        except orjson.JSONDecodeError as error:
            where = Location(str(path), error.lineno)
            raise InputError(
                Problem(where, f"Not valid JSON: {error.msg}. Mend it, and try again.")
            ) from None
        cases = data.get("evals") if isinstance(data, dict) else data
        if not isinstance(cases, list) or not cases:
            message = 'This file holds no cases. Write `{"evals": [{"prompt": …, "expectations": […]}]}`.'
            raise InputError(Problem(Location(str(path)), message))
        is_triggers = isinstance(data, list) and holds_cases(text)
        yield name, ("description" if is_triggers else "body", len(cases))


def _first_eval(skill: SkillText) -> str:
    first = {
        "id": 1,
        "prompt": f"What would you do, step by step, for a typical task that `{skill.text('name')}` is for?",
        "expected_output": f"Concrete steps that fit this purpose: {skill.text('description')}",
        "files": [],
        "expectations": [],
    }
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps({"skill_name": skill.text("name"), "evals": [first]}, option=options).decode()


def _campaign(
    name: str, part: str, cases: Sequence[str], count: int, driver: str, campaigns: Sequence[str]
) -> str:
    is_task, model = part == "body", _MODELS[driver]
    aim = "how well the agent does the skill's tasks" if is_task else "when the agent reaches for the skill"
    search = (
        "optimizer: reflective\n"
        if count >= _FEWEST_TO_TUNE
        else f"splits: {{validation: 1}} # From {_FEWEST_TO_TUNE} cases on, use the next line instead.\n"
        "# optimizer: reflective\n"
    )
    repeats = "repetitions: 3 # One query may trigger on one run, and not on the next.\n"
    task = f"judge: {driver}/{model}\nvariants:\n  no-skill: null # Shows whether the skill helps at all.\n"
    return (
        f"# Tunes {aim}. `lux plan` shows what a run would cost.\n"
        f"id: {scalar(name if is_task else f'{name[:_LONGEST_ID]}-triggers')}\n"
        f"subject:\n  root: .\n  tune: {part}\n"
        f"  exclude: [{', '.join(f'/{each}' for each in campaigns)}]\n"
        f"cases: [{', '.join(map(scalar, cases))}]\n"
        f"profiles:\n  agent:\n    driver: {driver}\n    model: {model}\n"
        f"    max_cost_usd: {1 if is_task else 0.5} # For each run of the agent.\n"
        f"{_CLAUDE_KEYS[part] if driver == 'claude-code' else ''}"
        f"{task if is_task else repeats}"
        f"{search}"
        "budget:\n  max_cost_usd: 25\nconcurrency: 4\n"
    )
