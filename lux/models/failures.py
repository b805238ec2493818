"""Decides what a server's error means: try again, give up on this input, or pause the run."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from lux.core.secrets import redact
from lux.core.text import shorten, storable
from lux.models import wire
from lux.models.provider import Blocked, CallFailed, InDoubt, Refused, TooLong

LONGEST_WAIT = 300
_MOST_CHARACTERS_READ = 20_000
# A gateway gave up on the model, which may have gone on to finish.
_GATEWAY_GAVE_UP = (504, 520, 524)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_NO_CREDIT = _any_of(
    r"insufficient[_ ](quota|credits?|balance|funds)|billing_(error|hard_limit|not_active)|credit[_ ]balance",
    r"organization_usage_limit_exceeded|spend(ing)?[_ ]limit|specified (\w+ )?API usage limits",
    r"key limit exceeded|budget[_ ](has been |limit )?exceeded",
)
_BAD_KEY = _any_of(
    r"invalid_api_key|authentication_error|(incorrect|invalid|valid) api key|api key not valid"
)
_POLICY = _any_of(
    r"content[_ ]?(policy|filter|management)|usage polic|invalid_prompt|moderation|flagged|guardrail",
    r"data_inspection_failed|(cyber|bio)_policy|content exists risk",
)
_TOO_LONG = _any_of(
    r"context[_ ](length|window|size|limit)|(prompt|input) (is )?too long",
    r"string_above_max_length|string_too_long",
    r"maximum (prompt|model) length|input token count.{0,40}exceeds|reduce the length of the messages",
    r"input tokens exceed|exceeded model token limit",
)
_OLLAMA_TOO_LONG = "exceeds the context length"
_CONTEXT_SIZE = _any_of(r"(?:context length (?:is|of)|max_total_tokens=|max_model_len=) ?(\d{1,12})")
_OVER_RATE_ALONE = _any_of(r"request too large for")
_BAD_SETTING = _any_of(
    r"model_not_found|(unknown|invalid|unsupported|no such)[_ ]model|not a valid model|model_decommissioned",
    r"model\b.{0,120}(not found|not exist|not supported|does not support)|not a chat model",
    r"(unknown|unsupported|unrecognized)[_ ](request )?(parameter|argument|field)",
)


@dataclass(frozen=True, slots=True)
class ServerError:
    status: int
    headers: Mapping[str, str]
    message: str
    labels: str
    """The error's type, code and parameter, as one string."""

    @property
    def text(self) -> str:
        return f"{self.labels} {self.message}"

    def mentions(self, name: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.text))


@dataclass(frozen=True, slots=True)
class Caller:
    """What was asked of the server, as far as it bears on an error."""

    key_variable: str
    max_output_tokens: int
    settings: Iterable[str]
    """The request's fields that are the same in every call."""
    has_worked: bool


def read_error(status: int, headers: Mapping[str, str], body: bytes) -> ServerError:
    parsed = wire.parse(body)
    top = wire.fields(wire.first(parsed) or parsed)
    choice = wire.fields(wire.first(top.get("choices")))
    inner = top.get("error") or choice.get("error") or top
    error = wire.fields(inner)
    metadata = wire.fields(error.get("metadata"))
    message = wire.string(inner) or wire.string(error.get("message")) or body.decode(errors="replace")
    # OpenRouter passes on the words of the provider behind it.
    if upstream := wire.string(metadata.get("raw")):
        message = f"{message}: {upstream}"
    labels = [error.get(name) for name in ("type", "code", "param")]
    labels.append(wire.fields(error.get("details")).get("error_code"))
    labels += [metadata.get(name) for name in ("error_type", "limit_source")]
    code = error.get("code")
    if status < 300 and isinstance(code, int) and 400 <= code < 500 and code != 408 and not top.get("usage"):
        status = code
    return ServerError(
        status, headers, message[:_MOST_CHARACTERS_READ], " ".join(filter(None, map(wire.string, labels)))
    )


def classify(error: ServerError, caller: Caller) -> CallFailed:
    status = error.status
    said = f"The server answered {status}: {quoted(error.message)}"
    override = {"true": True, "false": False}.get(error.headers.get("x-should-retry", "").lower())
    if status < 300 or status in _GATEWAY_GAVE_UP:
        return InDoubt(said, retry=override is not False)
    if status < 400:
        target = quoted(error.headers.get("location", "").partition("?")[0])
        return Blocked("bad_request", f"The server redirects to {target} Set `base_url` to the right URL.")
    if _crowded_out(error):
        return _passing(error, said, retry=override is not False)
    if status == 402 or (status < 500 and _NO_CREDIT.search(error.text)):
        return Blocked("no_credit", f"{said} Add credit, or raise the account's limit.")
    if _OVER_RATE_ALONE.search(error.text):
        return Refused(f"{said} No wait will help: shorten the input or `max_output_tokens`.", retry=False)
    if status == 500 and _OLLAMA_TOO_LONG in error.message:
        return TooLong(said)
    if override or status in (408, 409, 425, 429) or (status >= 500 and status != 501):
        return _passing(error, said, retry=override is not False)
    return _lasting(error, caller, said)


def _crowded_out(error: ServerError) -> bool:
    """OpenRouter's 402 for too much in flight at once, or Ollama's 503 for a full queue."""
    return "in_flight_budget" in error.labels or (error.status == 503 and "server busy" in error.message)


def _passing(error: ServerError, said: str, *, retry: bool) -> CallFailed:
    wait = retry_after(error.headers)
    throttled = error.status in (429, 529) or _crowded_out(error)
    if wait is not None and wait > LONGEST_WAIT:
        advice = f"It asks for a wait of {wait / 60:,.0f} minutes."
        return Blocked("rate_limit" if throttled else "outage", f"{said} {advice}")
    return Refused(said, retry=retry, retry_after=wait, throttled=throttled)


def _lasting(error: ServerError, caller: Caller, said: str) -> CallFailed:
    """Pausing for what one input caused would stop the run there for good, so a pause needs evidence."""
    if error.status == 407:
        return Blocked("proxy", f"{said} Check $HTTP_PROXY and $NO_PROXY.")
    if error.status != 401 and _POLICY.search(error.text):
        return Refused(said, retry=False)
    if error.status in (401, 403) or _BAD_KEY.search(error.text):
        return Blocked("bad_key", f"{said} Check ${caller.key_variable}, and that it may use this model.")
    if error.status in (404, 405, 410, 501):
        return Blocked("bad_request", f"{said} Check the model's `name` and `base_url`.")
    if error.status == 413 or _TOO_LONG.search(error.text):
        size = _CONTEXT_SIZE.search(error.text)
        if size and int(size[1]) <= caller.max_output_tokens:
            return Blocked("bad_request", f"{said} No input can fit: lower `max_output_tokens`.")
        return TooLong(said)
    names_setting = not caller.has_worked and any(map(error.mentions, caller.settings))
    if names_setting or _BAD_SETTING.search(error.text):
        return Blocked("bad_request", f"{said} Check the model's `name`, `params` and `max_output_tokens`.")
    return Refused(said, retry=False)


def quoted(text: str) -> str:
    """A server's words as one short, printable sentence with no key in it."""
    safe = storable(redact(text[:_MOST_CHARACTERS_READ]))
    line = " ".join("".join(c if c.isprintable() else " " for c in safe).split()) or "(nothing)"
    line = shorten(line, 400)
    return line if line.endswith((".", "!", "?", "…")) else f"{line}."


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from `retry-after-ms`, or from `retry-after` as seconds or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
    if until := _date(headers.get("retry-after", "")):
        # The server's own clock, since this machine's may be wrong.
        now = _date(headers.get("date", "")) or datetime.now(UTC)
        return max((until - now).total_seconds(), 0)
    return None


def _date(text: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
