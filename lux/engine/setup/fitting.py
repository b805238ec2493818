"""Check that the profiles can give the cases what they need."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import cast

from lux.core.errors import Location, Problems
from lux.drivers.driver import Driver
from lux.engine.setup.inputs import Inputs
from lux.grading.assertion import Assertion
from lux.spec.agent import AgentProfile
from lux.spec.conversation import PersonaAnswerer
from lux.spec.profile import ChatProfile
from lux.subjects.skill_name import skill_name

_LACKS = {
    "tool list": "starts no MCP server. Use `driver: mcp`",
    "files": "has no workspace. Use a driver that has one, such as `subprocess`",
    "tools": "reports no tool calls. Use one that does, such as `subprocess` with `protocol: events`",
}


def check_fit(
    inputs: Inputs,
    drivers: Mapping[str, Driver],
    places: Mapping[int, Location],
    problems: Problems,
    notify: Callable[[str], None],
) -> None:
    """A check on what a driver never reports could not fail, or could not pass."""
    told = set()
    for assertion in inputs.assertions:
        need = cast(Assertion, assertion).requirement
        for name, driver in drivers.items() if need else ():
            if need and need not in driver.reports and (name, assertion.type) not in told:
                told.add((name, assertion.type))
                where = places.get(id(assertion)) or inputs.locate(("profiles", name))
                problems.add(where, f"`{assertion.type}` cannot be graded: profile `{name}` {_LACKS[need]}.")
    for name, driver in drivers.items():
        with problems.collect(inputs.locate(("profiles", name))):
            for each in inputs.cases:
                driver.check_case(each)
    profiles = [inputs.spec.profiles[name] for name in drivers]
    if any(isinstance(profile, AgentProfile) for profile in profiles):
        _check_skill_is_named(inputs, places, problems)
    only_chat = bool(profiles) and all(isinstance(profile, ChatProfile) for profile in profiles)
    if only_chat and (case := next((case for case in inputs.cases if case.fixtures), None)):
        message = f"Case `{case.id}` has `fixtures`, but a chat profile has no workspace to put them in."
        problems.add(inputs.locate(("profiles",)), f"{message} Put their text in the prompt.")
    plays = any(isinstance(p, AgentProfile) and isinstance(p.answerer, PersonaAnswerer) for p in profiles)
    if profiles and not plays and any(case.persona and case.persona.description for case in inputs.cases):
        notify("Cases describe a `persona`, but no profile has `answerer: {type: persona}` to play it.")


def _check_skill_is_named(inputs: Inputs, places: Mapping[int, Location], problems: Problems) -> None:
    for assertion in inputs.assertions:
        if assertion.type.removeprefix("not-") == "skill-triggered" and not getattr(assertion, "value", None):
            if not any(map(skill_name, inputs.written)):
                problems.add(
                    places.get(id(assertion)) or inputs.locate(("subject",)),
                    "`skill-triggered` has no skill to look for. Make a folder whose `SKILL.md` has "
                    "a `name` the subject, or name the skill in `value`.",
                )
            return
