import asyncio
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lux.core.errors import InputError
from lux.core.money import Usage
from lux.core.replies import Message, Reply
from lux.ledger.prices import tariff_for
from lux.models.provider import Blocked, CallFailed, InDoubt, Mended
from lux.spec.model import ModelSpec
from tests.support.providers import ALL, HELLO, KEY, attempts, call, make, outcome
from tests.support.providers import plain_environment as plain_environment
from tests.support.server import BillingServer, Response


def chat(message=None, usage=None, finish="stop"):
    choice = {"message": message or {"content": "hi"}, "finish_reason": finish}
    return Response(body={"choices": [choice], "usage": usage})


@pytest.mark.parametrize("provider", ALL)
def test_a_call_sends_the_messages_and_costs_what_the_server_bills(provider):
    with BillingServer(lambda request: Response("Grüß dich", model="stand-in-0613")) as server:
        model = server.model(provider=provider, max_output_tokens=50)
        reply = call(model)
    (request,) = server.requests
    assert (request.dialect, request.system, request.user) == (provider, "Be brief.", "Hello")
    assert (request.model, request.output_cap) == ("stand-in", 50)
    assert (reply.text, reply.model, reply.finish) == ("Grüß dich", "stand-in-0613", "stop")
    assert reply.usage == Usage(input=5, output=3)
    assert tariff_for(ModelSpec.model_validate(model)).price(5).cost(reply.usage) == server.bill


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        (
            "openai",
            chat(
                usage={
                    "prompt_tokens": 1000,
                    "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 100},
                    "completion_tokens": 50,
                }
            ).body,
        ),
        (
            "anthropic",
            {
                "content": [],
                "usage": {
                    "input_tokens": 300,
                    "cache_read_input_tokens": 600,
                    "cache_creation_input_tokens": 100,
                    "output_tokens": 50,
                },
            },
        ),
    ],
)
def test_cached_tokens_are_counted_once(provider, body):
    with BillingServer(lambda request: Response(body=body)) as server:
        model = server.model(provider=provider)
        usage = call(model).usage
    assert usage == Usage(300, 600, 100, 50)
    assert tariff_for(ModelSpec.model_validate(model)).price(1000).cost(usage) == Decimal("0.00147")


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 9, "completion_tokens": 2.0, "prompt_tokens_details": None}, Usage(9, 0, 0, 2)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 111}, Usage(9, 0, 0, 102)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 8}, Usage(1, 8, 0, 2)),
        (None, None),
        ({"prompt_tokens": 9}, None),
        ({"prompt_tokens": 0, "completion_tokens": 0}, None),
        ({"prompt_tokens": -1, "completion_tokens": 2}, None),
        ({"prompt_tokens": True, "completion_tokens": 2}, None),
        ({"prompt_tokens": float("nan"), "completion_tokens": 2}, None),
        ({"prompt_tokens": 10**30, "completion_tokens": 2}, None),
        ({"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 10}}, None),
    ],
)
def test_usage_is_read_or_left_unknown(usage, expected):
    assert outcome(chat(usage=usage)) == Reply("hi", expected)


@pytest.mark.parametrize(
    ("response", "text", "finish"),
    [
        (chat({"content": None}), "", "stop"),
        (chat({"content": "", "reasoning": "First I"}, finish="length"), "", "length"),
        (
            chat({"content": [{"type": "thinking", "text": "x"}, {"type": "text", "text": "a"}, "b"]}),
            "ab",
            "stop",
        ),
        (chat({"content": None, "refusal": "No."}), "No.", "refusal"),
        (chat({"content": [{"type": "refusal", "refusal": "No."}]}), "No.", "refusal"),
        (Response(body={"choices": [{"finish_reason": "content_filter"}]}), "", "refusal"),
        (chat(finish="something_new"), "hi", "stop"),
        (chat({"content": "half \ud83d"}), "half \ufffd", "stop"),
        (Response(body=b'{"choices": [{"message": {"content": "half \xf0\x9f"}}]}'), "half \ufffd", "stop"),
    ],
)
def test_openai_content(response, text, finish):
    assert outcome(response) == Reply(text, finish=finish)


@pytest.mark.parametrize(
    ("provider", "said", "finish"),
    [
        ("anthropic", "max_tokens", "length"),
        ("anthropic", "model_context_window_exceeded", "length"),
        ("anthropic", "refusal", "refusal"),
        ("anthropic", "stop_sequence", "stop"),
        ("ollama", "length", "length"),
    ],
)
def test_finish_reasons(provider, said, finish):
    assert outcome(Response("a", finish=said), provider=provider).finish == finish


def test_anthropic_thinking_is_left_out():
    content = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "yes"}]
    assert outcome(Response(body={"content": content}), provider="anthropic").text == "yes"


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ('"cost": 0.123456789012345678901', "0.123456789012345678901"),
        ('"cost": 0', "0"),
        ('"cost": 0.1, "cost_details": {"upstream_inference_cost": 0.1}', "0.1"),
        ('"cost": 0.1, "is_byok": true, "cost_details": {"upstream_inference_cost": 2}', "2.1"),
        ('"cost": -1', None),
        ('"cost": NaN', None),
        ('"cost": 1e400', None),
    ],
)
def test_openrouter_cost_is_exact(usage, cost):
    body = '{"choices": [{"message": {"content": "a"}}], "usage": {' + usage + "}}"
    assert outcome(Response(body=body), provider="openrouter").cost_usd == (cost and Decimal(cost))


def test_no_shape_of_reply_raises_anything_but_a_call_failure():
    names = st.sampled_from(
        ["choices", "message", "content", "usage", "error", "code", "text", "type", "model", "finish_reason"]
    )
    values = st.recursive(
        st.none() | st.integers() | st.floats() | st.text(max_size=3),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=4),
        max_leaves=8,
    )
    with BillingServer() as server:

        @given(st.dictionaries(names, values), st.sampled_from(ALL), st.sampled_from([200, 200, 400, 500]))
        def check(body, provider, status):
            server.answer = lambda request: Response(status=status, body=body)
            assert isinstance(call(server.model(provider=provider)), Reply | CallFailed)

        check()


def test_nothing_is_sent_that_was_not_asked_for():
    with BillingServer() as server:
        call(server.model(params={"seed": 1}), [Message("user", "a\ud83d")])
        call(server.model(provider="anthropic"), [Message("system", ""), Message("user", "a\ud83d")])
    usual = {"model": "stand-in", "messages": [{"role": "user", "content": "a\ufffd"}], "max_tokens": 4096}
    assert [request.body for request in server.requests] == [usual | {"seed": 1}, usual]


def test_ollama_sampling_goes_under_options():
    params = {"temperature": 0, "think": False, "options": {"num_ctx": 8192}}
    with BillingServer() as server:
        call(server.model(provider="ollama", params=params))
    body = server.requests[0].body
    assert body["options"] == {"temperature": 0, "num_ctx": 8192, "num_predict": 4096}
    assert (body["think"], body["stream"], body["truncate"]) == (False, False, False)


@pytest.mark.parametrize(
    ("provider", "params", "word"),
    [
        ("ollama", {"options": {"num_predict": -1}}, "max_output_tokens"),
        ("ollama", {"options": 3}, "mapping"),
        ("anthropic", {"system": "x"}, "system"),
        ("openai", {"seed": 10**30}, "JSON"),
    ],
)
def test_params_that_cannot_work_are_refused(provider, params, word):
    with pytest.raises(InputError, match=word):
        make({"provider": provider, "name": "m", "params": params})


@pytest.mark.parametrize(
    ("overrides", "field"),
    [
        ({"name": "llama-3"}, "max_tokens"),
        ({"name": "gpt-4o"}, "max_tokens"),
        ({"name": "gpt-35-turbo"}, "max_tokens"),
        ({"name": "gpt-5.4-mini"}, "max_completion_tokens"),
        ({"name": "openai/o3"}, "max_completion_tokens"),
        ({"name": "gpt-5", "max_tokens_field": "max_tokens"}, "max_tokens"),
    ],
)
def test_the_field_that_carries_the_output_cap(overrides, field):
    with BillingServer() as server:
        call(server.model(**overrides))
    assert server.requests[0].body.keys() == {"model", "messages", field}


def test_openais_own_host_gets_the_new_field():
    assert make("openai/gpt-4o").identity()["max_tokens_field"] == "max_completion_tokens"


WANTS_NEW_FIELD = Response(
    "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.", status=400
)


def test_the_field_switches_when_the_server_asks():
    with BillingServer(lambda request: WANTS_NEW_FIELD if "max_tokens" in request.body else "ok") as server:
        provider = make(server.model())
        before = provider.identity()
        refusal, reply = attempts(provider, 2)
    assert (type(refusal), refusal.retry, refusal.retry_after, reply.text) == (Mended, True, 0, "ok")
    assert provider.identity() == before


def test_the_field_switches_once_and_never_against_the_campaign():
    with BillingServer(lambda request: WANTS_NEW_FIELD) as server:
        assert [type(result) for result in attempts(make(server.model()), 2)] == [Mended, Blocked]
        assert type(call(server.model(max_tokens_field="max_tokens"))) is Blocked


@pytest.mark.parametrize(("name", "not_sent"), [("m", "max_completion_tokens"), ("gpt-5", "max_tokens")])
def test_an_ignored_cap_is_charged_and_names_the_other_field(name, not_sent):
    notices = []
    with BillingServer(lambda request: Response("a", Usage(input=5, output=400))) as server:
        provider = make(server.model(name=name, max_output_tokens=10), notices)
        assert provider.ceiling(HELLO).output == 10
        assert attempts(provider, 1)[0].usage.output == 400
    assert f"max_tokens_field: {not_sent}" in notices[0]
    assert provider.ceiling(HELLO).output == 400


def test_the_ceiling_counts_params():
    plain, padded = (make({"provider": "openai", "name": "m", "params": p}) for p in ({}, {"a": "x" * 500}))
    assert padded.ceiling(HELLO).input - plain.ceiling(HELLO).input == len('{"a":""}') + 500


def test_identity_holds_what_shapes_a_reply_and_nothing_else():
    def identity(**overrides):
        return make({"provider": "openai", "name": "m"} | overrides).identity()

    for change in (
        {"name": "n"},
        {"max_output_tokens": 9},
        {"params": {"a": 1}},
        {"base_url": "http://a.test"},
    ):
        assert identity(**change) != identity()
    assert identity(timeout=1, max_retries=0, api_key_env="K", price={"input": 1, "output": 1}) == identity()


@pytest.mark.parametrize(
    ("provider", "ending", "path"),
    [
        ("openai", "/v1/", "/v1/chat/completions"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions"),
        ("openai", "/d/x?api-version=1", "/d/x/chat/completions?api-version=1"),
        ("anthropic", "", "/v1/messages"),
        ("anthropic", "/v1", "/v1/messages"),
        ("ollama", "", "/api/chat"),
        ("ollama", "/v1", "/api/chat"),
    ],
)
def test_base_url_forms(provider, ending, path):
    with BillingServer() as server:
        call(server.model(provider=provider, base_url=f"http://127.0.0.1:{server.port}{ending}"))
    assert server.requests[0].path == path


@pytest.mark.parametrize(
    ("provider", "variable"),
    [("openai", "OPENAI_BASE_URL"), ("anthropic", "ANTHROPIC_BASE_URL"), ("ollama", "OLLAMA_HOST")],
)
def test_the_campaigns_url_comes_before_the_environments(provider, variable, monkeypatch):
    with BillingServer(lambda request: "env") as first, BillingServer(lambda request: "file") as second:
        monkeypatch.setenv(variable, first.url)
        assert call(f"{provider}/m").text == "env"
        assert call(second.model(provider=provider)).text == "file"


@pytest.mark.parametrize("provider", ["openai", "anthropic", "openrouter"])
def test_a_providers_own_host_needs_a_sound_key(provider, monkeypatch):
    variable = f"{provider.upper()}_API_KEY"
    for value in (" ", f'"{KEY}"', f"{KEY}\nmore", f"{KEY}…"):
        monkeypatch.setenv(variable, value)
        with pytest.raises(InputError, match=variable) as caught:
            make(f"{provider}/m").check()
        assert KEY not in str(caught.value)
    monkeypatch.setenv(variable, f"{KEY}\n")
    make(f"{provider}/m").check()


def test_another_host_needs_a_key_only_if_one_is_named():
    with BillingServer() as server:
        make(server.model()).check()
        call(server.model())
        with pytest.raises(InputError, match="MY_KEY"):
            make(server.model(api_key_env="MY_KEY")).check()
        assert call(server.model(api_key_env="MY_KEY")).reason == "bad_key"
    assert ["Authorization" in request.headers for request in server.requests] == [False]


@pytest.mark.parametrize("provider", ALL)
def test_the_key_is_sent_and_never_comes_back(provider, monkeypatch):
    monkeypatch.setenv("ODD_NAME", KEY)
    echoes = [Response(f"a {KEY} b", model=KEY), Response(f"Bad {KEY}", status=401), Response(body=KEY)]
    with BillingServer(lambda request: echoes[request.number - 1]) as server:
        reply, *failures = attempts(make(server.model(provider=provider, api_key_env="ODD_NAME")), 3)
    header, value = ("x-api-key", KEY) if provider == "anthropic" else ("Authorization", f"Bearer {KEY}")
    assert server.requests[0].headers[header] == value
    assert (reply.text, reply.model) == ("a [redacted] b", "[redacted]")
    assert [type(failure) for failure in failures] == [Blocked, InDoubt]
    assert all("[redacted]" in str(failure) and KEY[:12] not in str(failure) for failure in failures)


@pytest.mark.parametrize("key", ["x", "test", "EMPTY", "anything", "not-needed"])
def test_a_dummy_key_leaves_the_reply_alone(key, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    assert outcome(Response(f"It is {key}.")).text == f"It is {key}."


def test_connections_are_not_limited():
    async def run(provider):
        calls = [asyncio.create_task(provider.complete(HELLO)) for _ in range(150)]
        await asyncio.to_thread(server.wait_for, 150)
        for task in calls:
            task.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        await provider.close()

    with BillingServer(delay=600) as server:
        asyncio.run(run(make(server.model())))
    assert (server.most_in_flight, len(server.billed)) == (150, 150)
