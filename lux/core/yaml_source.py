"""YAML with line numbers, in which unquoted scalars stay as they were typed.

Only the reader of a value knows whether `007` or `no` is text, so it decides: see `resolved`.
"""

from __future__ import annotations

import re

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from lux.core.errors import InputError, Location, Problem, Problems
from lux.core.text import storable

MAX_DEPTH = 100
# Aliases may repeat values, but not multiply a small file without limit.
MAX_VALUES_ADDED_BY_ALIASES = 2_000_000

_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
_STRAY_SPACE = re.compile(r" *+(?:- )?(?:[\w-]++:?)?\xa0")


class Unquoted(str):
    """A scalar written without quotes."""

    __slots__ = ()


class YamlMap(dict[str, object]):
    """A mapping that knows its own line and each key's."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}


class YamlList(list[object]):
    """A list that knows each item's line."""

    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: list[int] = []


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Unquoted) and value in _NULLS)


def resolved(value: object) -> object:
    """Plain data, in which unquoted numbers, booleans and nulls have their YAML 1.2 types."""
    if isinstance(value, dict):
        return {key: resolved(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [resolved(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    if is_null(value):
        return None
    if value in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return value.lower() == "true"
    if _INTEGER.fullmatch(value):
        return int(value)
    return float(value) if _FLOAT.fullmatch(value) else str(value)


def load_yaml(text: str, file: str, problems: Problems) -> object:
    """Parse one document. Faults that leave the rest readable go to `problems`; others are raised."""
    try:
        root = YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        raise InputError(_syntax_problem(error, text, file)) from None
    except (YAMLError, ValueError, AssertionError, OverflowError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        reason = str(error).partition("\n")[0]
        raise InputError(Problem(Location(file, line), f"Not valid YAML: {reason}.")) from None
    except RecursionError:
        raise InputError(Problem(Location(file), f"Nested more than {MAX_DEPTH} levels deep.")) from None
    if root is None:
        return None
    return _Builder(file, problems, len(text) + MAX_VALUES_ADDED_BY_ALIASES).build(root, 0)


def _syntax_problem(error: MarkedYAMLError, text: str, file: str) -> Problem:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else None
    source = "".join(text.split("\n")[line - 1 : line]) if line else ""
    if source.lstrip(" ").startswith("\t"):
        hint = "Indent with spaces, not tabs."
    elif line and (stray_line := _stray_space_near(text, line)):
        hint = f"Line {stray_line} has a no-break space where YAML needs a plain one. Retype it."
    elif error.context_mark and error.context_mark.line + 1 != line:
        hint = f"Check the indentation, quotes and brackets from line {error.context_mark.line + 1} on."
    else:
        hint = "Put quotes around text that holds `: ` or starts with `{{`, `*` or `@`."
    return Problem(Location(file, line), f"Not valid YAML: {error.problem}. {hint}")


def _stray_space_near(text: str, line: int) -> int | None:
    """The parser may notice a no-break space only on the line after it."""
    nearby = list(enumerate(text.split("\n"), 1))[max(line - 2, 0) : line]
    return next((number for number, source in nearby if _STRAY_SPACE.match(source)), None)


class _Builder:
    def __init__(self, file: str, problems: Problems, values_left: int) -> None:
        self._file = file
        self._problems = problems
        self._values_left = values_left

    def build(self, node: Node, depth: int) -> object:
        self._values_left -= 1
        if depth > MAX_DEPTH:
            raise InputError(Problem(self._at(node), f"Nested more than {MAX_DEPTH} levels deep."))
        if self._values_left < 0:
            raise InputError(Problem(self._at(node), "Aliases expand to too many values. Write fewer."))
        tag = str(node.tag or "")
        if tag.startswith("!") or "python/" in tag:
            self._problems.add(self._at(node), f"YAML tags such as `{tag}` are not read. Quote the text.")
        if isinstance(node, MappingNode):
            return self._mapping(node, depth)
        if isinstance(node, SequenceNode):
            items = YamlList()
            for item in node.value:
                items.append(self.build(item, depth + 1))
                items.lines.append(item.start_mark.line + 1)
            return items
        return storable(node.value) if getattr(node, "style", None) else Unquoted(node.value)

    def _mapping(self, node: MappingNode, depth: int) -> object:
        mapping = YamlMap(node.start_mark.line + 1)
        merged: list[object] = []
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                self._problems.add(self._at(key), 'Put quotes around text that starts with `{{`: "{{ … }}".')
                return ""
            name, built = storable(key.value), self.build(value, depth + 1)
            if name == "<<" and not key.style:
                merged.extend(built if isinstance(built, list) else [built])
            elif name in mapping:
                first = mapping.lines[name]
                self._problems.add(self._at(key), f"`{name}` is also set on line {first}. Keep one of them.")
            else:
                mapping[name], mapping.lines[name] = built, key.start_mark.line + 1
        for source in merged:
            if not isinstance(source, YamlMap):
                self._problems.add(self._at(node), "`<<` merges mappings only.")
                continue
            for name in [name for name in source if name not in mapping]:
                mapping[name], mapping.lines[name] = source[name], source.lines[name]
        return mapping

    def _at(self, node: Node) -> Location:
        return Location(self._file, node.start_mark.line + 1)
