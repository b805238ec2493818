import json
from urllib.parse import quote

import pytest

from lux.core.secrets import redact, remember, without
from tests.support.providers import KEY
from tests.support.providers import plain_environment as plain_environment


@pytest.mark.parametrize(
    "echo",
    [
        KEY,
        quote(KEY, safe=""),
        KEY.replace("/", "\\/"),
        json.dumps(KEY.replace("/", "\\/"))[1:-1],
        KEY.replace("+", "\\u002B"),
        KEY.replace("/", "&#x2F;"),
        KEY[:20],
        f"{KEY[:10]}...",
    ],
)
def test_every_echo_of_a_key_is_hidden(echo):
    remember(KEY)
    assert redact(f"Bad key: {echo} given") == "Bad key: [redacted] given"


@pytest.mark.parametrize("echo", ["sk-proj-********9fQz", "sk-pr…fQz", "****9fQz"])
def test_a_masked_key_is_hidden(echo):
    remember("sk-proj-a81Lm3Pb9Tn5Rd29fQz")
    assert redact(f"Key {echo}. Wait... **now**") == "Key [redacted]. Wait... **now**"


def test_keys_in_the_environment_are_hidden(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_a81Lm3Pb9Tn5")
    monkeypatch.setenv("SSH_KEY", "/home/me/id_1")
    monkeypatch.setenv("MAX_TOKENS", "100000000")
    assert redact("hf_a81Lm3Pb9Tn5 /home/me/id_1 100000000") == "[redacted] /home/me/id_1 100000000"


@pytest.mark.parametrize("dummy", ["", "x", "test", "ollama", "placeholder"])
def test_a_dummy_key_hides_nothing(dummy):
    remember(dummy)
    text = "The next test of ollama has a placeholder."
    assert redact(text) == without(dummy, text) == text


def test_a_key_that_holds_another_is_hidden_whole():
    remember("sk-12345678")
    remember("sk-12345678-abc")
    assert redact("sk-12345678-abc") == "[redacted]"
