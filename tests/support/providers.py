"""Calls to the HTTP providers, for tests."""

import asyncio
import os
from pathlib import Path

import pytest

from lux.core import secrets
from lux.core.replies import Message
from lux.models.provider import PROVIDERS, CallFailed, Setting
from lux.spec.model import ModelSpec
from tests.support.server import BillingServer

ALL = ["openai", "anthropic", "ollama", "openrouter"]
HELLO = (Message("system", "Be brief."), Message("user", "Hello"))
KEY = "sk-test-Zq81xWv7Lm3Pb9Tn5Rd2/Kf+4"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """None of this machine's keys, URLs, proxies or authorities."""
    endings = (
        "_API_KEY",
        "_BASE_URL",
        "_PROXY",
        "OLLAMA_HOST",
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "_CA_BUNDLE",
    )
    for name in [name for name in os.environ if name.upper().endswith(endings)]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(secrets, "_remembered", set())


def make(model, notices=None):
    spec = ModelSpec.model_validate(model)
    return PROVIDERS.get(spec.provider)(spec, Setting(Path(), ([] if notices is None else notices).append))


def attempts(provider, times, messages=HELLO):
    """The reply or failure of each attempt. Refuses a provider that is not pointed at loopback."""
    assert provider.endpoint.split("/")[2].startswith("127.0.0.1:")

    async def attempt():
        try:
            return await provider.complete(messages)
        except CallFailed as failure:
            return failure

    async def run():
        try:
            return [await attempt() for _ in range(times)]
        finally:
            await provider.close()

    return asyncio.run(run())


def call(model, messages=HELLO):
    return attempts(make(model), 1, messages)[0]


def outcome(response, **overrides):
    """What one attempt makes of this response."""
    with BillingServer(lambda request: response) as server:
        result = call(server.model(**overrides))
    assert len(server.requests) == 1
    return result
