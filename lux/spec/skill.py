"""The parts of a skill that a campaign can tune."""

from __future__ import annotations

from typing import Literal

SKILL_FILE = "SKILL.md"

Tune = Literal["all", "description", "body"]
