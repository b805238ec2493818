"""A `SKILL.md`: its header, the Agent Skills rules, and changing one part of it alone."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from lux.core.errors import InputError, Location, Problem, Problems, suggest
from lux.core.yaml_source import YamlMap, is_null, load_yaml, resolved
from lux.spec.skill import SKILL_FILE, Tune
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject

MOST_DESCRIPTION = 1024
_MOST_NAME, _MOST_COMPATIBILITY = 64, 500
_HEADER = re.compile(r"(---[ \t]*\n.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")
_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_CLAUDE_CODE_KEYS = (
    *("agent", "argument-hint", "arguments", "context", "disable-model-invocation", "effort", "hooks"),
    *("model", "paths", "shell", "user-invocable", "when_to_use"),
)


@dataclass(frozen=True)
class SkillText:
    header: str
    """With both `---` lines."""
    body: str
    fields: YamlMap

    @classmethod
    def read(cls, text: str, file: str = SKILL_FILE) -> SkillText:
        """Raises `InputError`."""
        if not (match := _HEADER.match(text)):
            message = "A skill starts with a header: `name` and `description` between two `---` lines."
            raise InputError(Problem(Location(file, 1), message))
        problems = Problems()
        fields = load_yaml(match[1], file, problems)
        problems.raise_any()
        if not isinstance(fields, YamlMap):
            raise InputError(Problem(Location(file, 2), "Write the header as `key: value` lines."))
        return cls(match[0], text[match.end() :], fields)

    def text(self, key: str) -> str | None:
        value = self.fields.get(key)
        return str(value) if isinstance(value, str) and not is_null(value) else None

    def with_description(self, description: str) -> str:
        """The whole file, in which every other line stays as it was."""
        yaml, written = YAML(), io.StringIO()
        yaml.width = 2**30
        yaml.dump({"description": DoubleQuotedScalarString(description)}, written)
        *lines, closing = self.header.removesuffix("\n").split("\n")
        start = self.fields.lines.get("description", len(lines) + 1) - 1
        end = min((line - 1 for line in self.fields.lines.values() if line - 1 > start), default=len(lines))
        while end > start + 1 and (not lines[end - 1] or lines[end - 1].startswith("#")):
            end -= 1
        lines[start:end] = [written.getvalue().removesuffix("\n")]
        return "\n".join([*lines, closing, self.body])


def is_skill(subject: Subject) -> bool:
    return SKILL_FILE in subject.baseline.files


def faults(text: str, file: str = SKILL_FILE) -> dict[str, Problem]:
    """The Agent Skills rules that a `SKILL.md` breaks, by rule."""
    try:
        skill = SkillText.read(text, file)
    except InputError as error:
        return {"header": error.problems[0]}
    return {
        f"{key}/{rule}": Problem(Location(file, skill.fields.lines.get(key, 1)), message)
        for key, rule, message in (*_naming_faults(skill), *_optional_faults(skill))
    }


def _naming_faults(skill: SkillText) -> Iterator[tuple[str, str, str]]:
    name, description = skill.text("name") or "", (skill.text("description") or "").strip()
    if not _NAME.fullmatch(name) or name != name.lower() or len(name) > _MOST_NAME:
        yield "name", "form", f"Give `name` 1 to {_MOST_NAME} lower-case letters, digits and inner hyphens."
    if not description:
        yield "description", "missing", "Give `description` text: what the skill does, and when to use it."
    if len(description) > MOST_DESCRIPTION:
        size = f"{len(description):,} characters. Cut it to {MOST_DESCRIPTION:,}"
        yield "description", "length", f"`description` has {size}."
    if set(description) & set("<>"):
        yield "description", "brackets", "`description` cannot hold `<` or `>`. Use words."


def _optional_faults(skill: SkillText) -> Iterator[tuple[str, str, str]]:
    for key, value in skill.fields.items():
        if key not in (*_KEYS, *_CLAUDE_CODE_KEYS):
            yield key, "unknown", f"Unknown key `{key}`. {suggest(key, _KEYS)} Your own go under `metadata`."
        elif key == "compatibility" and not 0 < len(skill.text(key) or "") <= _MOST_COMPATIBILITY:
            yield key, "form", f"Give `compatibility` text of up to {_MOST_COMPATIBILITY} characters."
        elif key == "license" and skill.text(key) is None:
            yield key, "form", "Give `license` as text."
        elif key == "allowed-tools" and isinstance(value, dict):
            yield key, "form", "Give `allowed-tools` as names with spaces between them."
        elif key == "metadata" and not _is_text_map(value):
            yield key, "form", "Give `metadata` as keys that each have a text."


def _is_text_map(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(each, str) for each in value.values())


def new_faults(candidate: Candidate, subject: Subject, file: str = SKILL_FILE) -> list[Problem]:
    """A rule that the baseline breaks too is the user's choice, and holds no candidate back."""
    if not is_skill(subject) or not candidate.contents:
        return []
    if SKILL_FILE not in candidate.files:
        return [Problem(Location(file), "A skill needs this file, as UTF-8 text.")]
    old, new = subject.baseline.files[SKILL_FILE], candidate.files[SKILL_FILE]
    excused, broken = faults(old), faults(new, file)
    found = [problem for rule, problem in broken.items() if rule not in excused]
    if "header" not in excused and "header" not in broken:
        was, now = SkillText.read(old), SkillText.read(new)
        if now.text("name") != was.text("name") and "name/form" not in excused:
            where = Location(file, now.fields.lines.get("name", 1))
            found.append(Problem(where, f"`name` must stay `{was.text('name')}`, as its folder does."))
    return found


def confined(new: str, old: str, tune: Tune) -> str:
    """`old`, with only the tuned part taken from `new`. Raises `InputError` if `new` lacks that part."""
    if tune == "all":
        return new
    was = SkillText.read(old)
    if tune == "body":
        header = _HEADER.match(new)
        body = new[header.end() :] if header else new
        if not body.strip():
            raise InputError("There is no text under the header.")
        return was.header.removesuffix("\n") + "\n" + body
    description = (SkillText.read(new).text("description") or "").strip()
    if description == (was.text("description") or "").strip():
        return old
    written = was.with_description(description)
    if resolved(SkillText.read(written).fields) != resolved({**was.fields, "description": description}):
        raise InputError("The header must have each key on a line of its own.")
    return written
