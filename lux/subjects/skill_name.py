"""The name by which an agent knows a candidate that is a skill."""

from __future__ import annotations

import re

from lux.subjects.candidate import Candidate

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)---", re.DOTALL)
_NAME = re.compile(r"""^["']?name["']?[ \t]*:\s*(?:[>|]-?\s+)?["']?([\w.:-]+)""", re.MULTILINE)


def skill_name(candidate: Candidate) -> str | None:
    front_matter = _FRONT_MATTER.match(candidate.files.get("SKILL.md", ""))
    name = _NAME.search(front_matter[1]) if front_matter else None
    return name[1] if name else None
