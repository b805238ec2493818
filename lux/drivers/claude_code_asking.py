"""Pass Claude Code's questions and requests for approval to the answerer."""

from __future__ import annotations

from collections.abc import Mapping

import orjson

from lux.drivers.place import Place
from lux.models import wire
from lux.models.cli_program import objects


async def answer_to(line: Mapping[str, object], place: Place) -> bytes:
    """The line that answers a `control_request`."""
    request = wire.fields(line.get("request"))
    response: dict[str, object] = {"request_id": line.get("request_id")}
    if request.get("subtype") == "can_use_tool":
        response |= {"subtype": "success", "response": await _verdict(request, place)}
    else:
        response |= {"subtype": "error", "error": "lux does not answer this kind of request."}
    return orjson.dumps({"type": "control_response", "response": response}) + b"\n"


async def _verdict(request: Mapping[str, object], place: Place) -> Mapping[str, object]:
    tool, given = request.get("tool_name"), wire.fields(request.get("input"))
    if tool == "AskUserQuestion":
        answers = {
            str(question.get("question")): (await place.ask("ask", _with_options(question))).answer
            for question in objects(given.get("questions"))
        }
        return {"behavior": "allow", "updatedInput": {**given, "answers": answers}}
    answered = await place.ask("approve", place.shown(f"{tool} {orjson.dumps(given).decode()}"))
    if answered.approved:
        return {"behavior": "allow", "updatedInput": given}
    return {"behavior": "deny", "message": answered.answer or "The user said no."}


def _with_options(question: Mapping[str, object]) -> str:
    labels = " | ".join(str(option.get("label")) for option in objects(question.get("options")))
    return f"{question.get('question')} ({labels})" if labels else str(question.get("question"))
