import socket

import pytest

from lux.models import transport
from lux.models.failures import retry_after
from lux.models.provider import Blocked, InDoubt, Refused
from tests.support.providers import ALL, attempts, call, make, outcome
from tests.support.providers import plain_environment as plain_environment
from tests.support.server import BillingServer, Response


def error(status, message="No.", headers=None, **fields):
    return Response(status=status, headers=headers or {}, body={"error": {"message": message, **fields}})


def kind(failure):
    if isinstance(failure, Blocked):
        return failure.reason
    if isinstance(failure, Refused):
        return "give up" if not failure.retry else "throttled" if failure.throttled else "retry"
    return type(failure).__name__


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (error(429, "Rate limit reached. See /account/billing"), "throttled"),
        (error(529, type="overloaded_error"), "throttled"),
        (error(402, metadata={"limit_source": "openrouter_in_flight_budget"}), "throttled"),
        (Response(status=503, body={"error": "server busy, please try again."}), "throttled"),
        (error(200, code=429), "throttled"),
        (error(408), "retry"),
        (error(500), "retry"),
        (Response(status=502, body="<html>Bad Gateway</html>"), "retry"),
        (error(400, headers={"x-should-retry": "true"}), "retry"),
        (error(500, headers={"x-should-retry": "false"}), "give up"),
        (error(429, "Request too large for m on tokens per min (TPM)"), "give up"),
        (error(400, code="content_filter"), "give up"),
        (error(400, "Your prompt was flagged", code="invalid_prompt"), "give up"),
        (error(403, "m requires moderation, and your input was flagged"), "give up"),
        (error(400, "messages.0: text content blocks must be non-empty"), "give up"),
        (error(429, type="insufficient_quota"), "no_credit"),
        (error(429, code="project_spend_limit_exceeded"), "no_credit"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "no_credit"),
        (error(400, "Your credit balance is too low"), "no_credit"),
        (error(400, "You have reached your specified API usage limits."), "no_credit"),
        (error(403, "Budget limit exceeded"), "no_credit"),
        (error(402), "no_credit"),
        (error(200, code=402), "no_credit"),
        (error(401), "bad_key"),
        (error(403), "bad_key"),
        (Response(status=400, body=[{"error": {"message": "API key not valid."}}]), "bad_key"),
        (error(404), "bad_request"),
        (error(400, "x/y is not a valid model ID"), "bad_request"),
        (error(400, "`temperature` is deprecated"), "bad_request"),
        (error(400, "max_tokens: 4096 > 2048, the most allowed"), "bad_request"),
        (error(400, "This model's maximum context length is 4096 tokens."), "bad_request"),
        (error(400, "This model's maximum context length is 8192 tokens."), "TooLong"),
        (error(400, "prompt is too long: 300000 tokens > 200000 maximum"), "TooLong"),
        (error(400, "Provider returned error", metadata={"raw": "context_length_exceeded"}), "TooLong"),
        (Response(status=500, body={"error": "the input length exceeds the context length"}), "TooLong"),
        (error(413), "TooLong"),
        (error(429, headers={"Retry-After": "86400"}), "rate_limit"),
        (error(504), "InDoubt"),
        (error(524), "InDoubt"),
        (error(200, code=502), "InDoubt"),
        (Response(body={"error": {"code": 429}, "usage": {"prompt_tokens": 9}}), "InDoubt"),
        (Response("Half an ans", finish="error"), "InDoubt"),
    ],
)
def test_what_an_error_means(response, expected):
    assert kind(outcome(response, params={"temperature": 0})) == expected


def test_a_setting_that_has_worked_is_not_blamed():
    with BillingServer(lambda request: "ok" if request.number == 1 else error(400, "Bad `stop`")) as server:
        assert kind(attempts(make(server.model(params={"stop": "x"})), 2)[1]) == "give up"


@pytest.mark.parametrize("provider", ALL)
@pytest.mark.parametrize("body", ["", "{}", "[]", '{"choices": [{"mess', '{"choices": []}', "<html>"])
def test_an_unreadable_success_is_in_doubt(provider, body):
    failure = outcome(Response(body=body), provider=provider)
    assert (type(failure), failure.retry) == (InDoubt, body != "<html>")


def test_a_dropped_connection_is_in_doubt_and_not_sent_again():
    with BillingServer(lambda request: Response("ok", drop=request.number == 2)) as server:
        _, failure = attempts(make(server.model()), 2)
    assert (type(failure), len(server.billed)) == (InDoubt, 2)


def test_a_timeout_is_in_doubt():
    failure = outcome(Response(delay=600), timeout=1)
    assert type(failure) is InDoubt and "raise `timeout`" in str(failure)


def test_a_reply_without_end_is_cut_short(monkeypatch):
    monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 2**20)
    failure = outcome(Response("x" * 2**21))
    assert (type(failure), failure.retry) == (InDoubt, False)


def test_no_connection_costs_nothing():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert kind(call({"provider": "openai", "name": "m", "base_url": url})) == "retry"


def test_a_stalled_handshake_costs_nothing():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        assert kind(call({"provider": "openai", "name": "m", "base_url": url, "timeout": 1})) == "retry"


def test_a_redirect_is_not_followed():
    with BillingServer() as other:
        failure = outcome(Response(status=307, headers={"Location": f"{other.url}/chat/completions"}))
    assert (kind(failure), other.requests) == ("bad_request", [])
    assert other.url in str(failure)


def test_a_message_is_one_short_printable_line():
    message = str(outcome(error(500, "\x1b[2Jline\nline \ud83d" + "x" * 5000)))
    assert message.isprintable() and len(message) < 500


def test_the_wait_reaches_the_caller():
    assert outcome(error(429, headers={"Retry-After": "1"})).retry_after == 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after-ms": "soon", "retry-after": "9"}, 9),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:30 GMT", "date": "Wed, 21 Oct 2015 07:28:00 GMT"}, 30),
        ({"retry-after": "Sun Nov  6 08:49:37 1994"}, 0),
        *[({"retry-after": odd}, None) for odd in ("", "-1", "nan", "inf", "soon")],
    ],
)
def test_retry_after(headers, seconds):
    assert retry_after(headers) == seconds
