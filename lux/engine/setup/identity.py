"""A run is named by all that can change its decision."""

from __future__ import annotations

from collections.abc import Mapping

from lux.cases.case import Case
from lux.core.files import files_digest
from lux.core.hashing import digest
from lux.engine.setup.rig import Rig
from lux.spec.campaign import Campaign

# These change how fast a run goes or when it pauses, never what it decides.
_MODEL_SETTINGS = {"timeout", "max_retries", "api_key_env", "max_tokens_field"}
_PROFILE_SETTINGS = {"timeout", "max_cost_usd"}
_WORKSPACE_SETTINGS = {"keep", "timeout"}
_CAMPAIGN_SETTINGS = {"budget", "concurrency"}
# These count through what they lead to, so that moving a file or a row changes nothing.
_READ_IN = {"cases", "defaults", "hidden", "splits", "variants"}


def behaviour(spec: Campaign) -> str:
    """Defaults are left out, so that a key added in a later version renames no run."""
    data = spec.model_dump(mode="json", exclude_defaults=True, exclude=_CAMPAIGN_SETTINGS | _READ_IN)
    for owner in (*data["profiles"].values(), *data.get("optimizer", ()), data.get("judge", {})):
        for key in _PROFILE_SETTINGS:
            owner.pop(key, None)
        for key in _MODEL_SETTINGS:
            for user in (owner, owner.get("answerer", {})):
                if isinstance(model := user.get("model"), dict):
                    model.pop(key, None)
        for key in _WORKSPACE_SETTINGS:
            owner.get("workspace", {}).pop(key, None)
        if owner.get("workspace") == {}:
            del owner["workspace"]
    optimizers = [(each.type, "max_chars" in each.model_fields_set) for each in spec.optimizer]
    return digest("behaviour/1", data, optimizers)


def live_parts(rig: Rig) -> dict[str, str]:
    """What a snapshot cannot hold, such as the code of hooks, by a name for messages."""
    parts = {f"profile `{name}`": driver.identity for name, driver in rig.drivers.items()}
    for number, stage in enumerate(rig.stages, 1):
        if stage.proposer:
            parts[f"proposer of optimiser {number}"] = stage.proposer.identity
    parts["assertions"] = digest("assertions/1", sorted(set(map(rig.grader.identity, rig.inputs.assertions))))
    return parts


def base_run_id(rig: Rig, parts: Mapping[str, str]) -> str:
    inputs = rig.inputs
    cases = sorted(
        digest(
            "case/1",
            (case.id, case.prompt, case.fields, case.expected, case.hidden, case.split, case.cluster),
            [rig.grader.identity(assertion) for assertion in case.assertions],
            *_scene(case),
        )
        for case in inputs.cases
    )
    candidates = {candidate.id: candidate.hash for candidate in inputs.written}
    name = digest("run/1", behaviour(inputs.spec), parts, candidates, cases, inputs.scope)[:8]
    return f"{inputs.spec.id}-eval-{name}" if inputs.scope else f"{inputs.spec.id}-{name}"


def _scene(case: Case) -> list[object]:
    if not (case.turns or case.persona or case.fixtures):
        return []
    persona = case.persona and case.persona.model_dump(mode="json", exclude_defaults=True)
    return [case.turns, persona, files_digest(case.fixtures)]
