"""The YAML header of a skill, without which an agent does not load it."""

from __future__ import annotations

import io
import re

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from lux.core.errors import InputError, Problems
from lux.core.yaml_source import is_null, load_yaml
from lux.search.reflective.rejection import Rejected

_HEADER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_DESCRIPTION = re.compile(r"""^description:[ \t]+([^\s"'|>\[{].*(?:\n[ \t]+\S.*)*)$""", re.MULTILINE)


def with_description_quoted(text: str, old: str) -> str:
    """Models write a description as prose, in which YAML would take `: ` or ` #` for syntax."""
    header = _HEADER.match(text)
    line = _PLAIN_DESCRIPTION.search(text, 0, header.end(1)) if header else None
    if line is None or f"\n{line[0]}\n" in old:
        return text
    description = " ".join(part.strip() for part in line[1].split("\n"))
    if _fields(line[0]) == {"description": description}:
        return text
    yaml, written = YAML(), io.StringIO()
    yaml.width = 2**30
    yaml.dump({"description": DoubleQuotedScalarString(description)}, written)
    return text[: line.start()] + written.getvalue().rstrip("\n") + text[line.end() :]


def check(path: str, text: str, old: str) -> None:
    """A header that was sound stays sound, and keeps its keys and its `name`."""
    was, now = _HEADER.match(old), _HEADER.match(text)
    before = _fields(was[1]) if was else None
    if not before:
        return
    if now is None:
        raise Rejected("broken front matter", f"`{path}` must start with its header between `---` lines.")
    after = _fields(now[1])
    if after is None:
        raise Rejected("broken front matter", f"the header of `{path}` is not a valid YAML mapping.")
    for key, value in before.items():
        if key not in after or (is_null(after[key]) and not is_null(value)):
            raise Rejected("broken front matter", f"the header of `{path}` lost `{key}`.")
    if "name" in before and after["name"] != before["name"]:
        raise Rejected("broken front matter", f"the `name` in `{path}` must stay `{before['name']}`.")
    if isinstance(before.get("description"), str) and not isinstance(after["description"], str):
        raise Rejected("broken front matter", f"the `description` in `{path}` must be text.")


def _fields(header: str) -> dict[str, object] | None:
    problems = Problems()
    try:
        parsed = load_yaml(header, "", problems)
    except InputError:
        return None
    return parsed if isinstance(parsed, dict) and not problems.found else None
