import asyncio
import shutil
import sys
import threading

import pytest

from lux.core.errors import InputError
from lux.core.money import Usage
from lux.core.replies import Message
from lux.models.local.source import find_source
from lux.models.provider import Blocked, InDoubt, Refused, TooLong
from tests.support.tiny_llama import local_provider, write_model

HELLO = [Message("system", "Be brief"), Message("user", "Hello")]


def ask(provider, messages=HELLO):
    return asyncio.run(provider.complete(messages))


def test_a_cut_reply_and_its_usage(campaign):
    provider = local_provider(campaign, max_output_tokens=7)
    reply = ask(provider)
    assert reply.finish == "length"
    assert reply.usage == Usage(input=17, cache_read=23, output=7)
    assert reply.usage.total <= provider.ceiling(HELLO).total
    assert ask(provider) == reply


def test_the_end_token_stops_a_reply(tmp_path, cache):
    write_model(tmp_path / "model", ends=True)
    reply = ask(local_provider(tmp_path))
    assert reply.finish == "stop"
    assert "<|end|>" not in reply.text


def test_output_is_clipped_to_the_context_and_longer_input_is_too_long(campaign):
    provider = local_provider(campaign)
    assert ask(provider).usage.total == 300
    assert ask(provider, [Message("user", "x" * 281)]).usage.output == 1
    with pytest.raises(TooLong, match="300 tokens"):
        ask(provider, [Message("user", "x" * 282)])


def test_a_prompt_of_one_token_is_not_echoed(tmp_path, cache):
    write_model(tmp_path / "model", template="{{ messages[0].content }}")
    reply = ask(local_provider(tmp_path, max_output_tokens=3), [Message("user", "Q")])
    assert reply.usage == Usage(input=1, output=3)
    assert not reply.text.startswith("Q")


def test_sampling_parameters_take_effect(campaign):
    def texts(**params):
        provider = local_provider(campaign, max_output_tokens=80, params=params)
        return {ask(provider).text for _ in range(3)}

    greedy = texts()
    assert len(greedy) == 1
    assert len(texts(temperature=2)) == len(texts(top_k=10**6)) == 3
    assert texts(temperature=2, top_k=1) == texts(top_p=1e-6) == greedy
    assert texts(repetition_penalty=5) != greedy


def test_bad_settings_come_all_at_once(campaign):
    params = {"temprature": 1, "top_p": 2, "top_k": 1.5, "temperature": "hot"}
    with pytest.raises(InputError, match="Did you mean `temperature`") as caught:
        local_provider(campaign, "./modle", params=params, api_key_env="KEY")
    assert len(caught.value.problems) == 6
    assert "Did you mean `model`" in str(caught.value)


def test_a_missing_extra_is_named(campaign, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(InputError, match=r'pip install "\.\[local\]"'):
        local_provider(campaign).check()


def test_a_ctranslate2_folder_is_taken_as_it_is(campaign, cache):
    expected = ask(local_provider(campaign, max_output_tokens=9)).text
    find_source("model", campaign).prepare(print).rename(campaign / "ready")
    shutil.rmtree(cache)
    assert ask(local_provider(campaign, "ready", max_output_tokens=9)).text == expected
    assert not cache.exists()


def test_weights_load_on_the_first_call_once_for_all_providers(campaign, monkeypatch):
    import ctranslate2

    real, loads = ctranslate2.Generator, []

    def counted(*arguments, **options):
        loads.append(threading.current_thread())
        return real(*arguments, **options)

    monkeypatch.setattr(ctranslate2, "Generator", counted)
    one, two = (local_provider(campaign, max_output_tokens=n) for n in (1, 2))
    one.check()
    assert not loads
    ask(one)
    two.check()
    asyncio.run(one.close())
    assert ask(two).usage.output == 2
    assert len(loads) == 1 and loads[0] is not threading.main_thread()


def test_weights_that_fail_to_load_pause_the_run(campaign):
    (find_source("model", campaign).prepare(print) / "model.bin").write_bytes(b"\6\0\0\0")
    with pytest.raises(Blocked, match="failed to run"):
        ask(local_provider(campaign))


def test_a_template_that_refuses_says_why(tmp_path, cache):
    write_model(tmp_path / "model", template="{{ raise_exception('No system role') }}")
    with pytest.raises(Refused, match="No system role"):
        ask(local_provider(tmp_path))


@pytest.fixture
def endless(tmp_path, cache):
    write_model(tmp_path / "model", max_position_embeddings=10**6)
    yield tmp_path
    for thread in threading.enumerate():
        if thread.name == "lux-local":
            thread.join()


def test_the_timeout_stops_a_reply(endless):
    with pytest.raises(InDoubt, match="max_output_tokens") as caught:
        ask(local_provider(endless, max_output_tokens=10**6, timeout=0.01))
    assert not caught.value.retry


def test_closing_and_cancelling_end_every_call(endless):
    provider = local_provider(endless, max_output_tokens=10**6, timeout=10**6)
    provider.check()

    async def interrupt():
        calls = [asyncio.create_task(provider.complete(HELLO)) for _ in range(20)]
        await asyncio.sleep(0.2)
        calls[0].cancel()
        await provider.close()
        return await asyncio.gather(*calls, return_exceptions=True)

    assert [type(outcome) for outcome in asyncio.run(interrupt())] == [asyncio.CancelledError] + [
        Refused
    ] * 19


def test_a_real_model_answers(tmp_path):
    provider = local_provider(tmp_path, "HuggingFaceTB/SmolLM2-135M-Instruct", max_output_tokens=20)
    provider.check()
    turns = [("user", "Capital of Italy?"), ("assistant", "Rome"), ("user", "Capital of France?")]
    reply = ask(provider, [Message(*turn) for turn in turns])
    assert "Paris" in reply.text
    assert reply.finish == "stop"
