import pytest

from lux.core.endpoints import SERVICES, base_url
from lux.core.errors import InputError


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("[::]:9000", "http://[::1]:9000"),
        ("gpu.test", "http://gpu.test:11434"),
        ("https://gpu.test/llm/", "https://gpu.test/llm"),
    ],
)
def test_ollama_host_forms(host, url, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert base_url("ollama", None) == url


@pytest.mark.parametrize(
    "value", ["a.test/v1", "http://a.test:port", "http://[", "https://me:hunter2@a.test"]
)
def test_a_bad_url_names_its_variable_and_not_its_value(value, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", value)
    with pytest.raises(InputError, match="OPENAI_BASE_URL") as caught:
        base_url("openai", None)
    assert value not in str(caught.value)


def test_a_providers_own_hosts():
    hosts = ["api.openai.com", "eu.api.openai.com", "api.openai.com.a.test", "myapi.openai.com"]
    assert [SERVICES["openai"].owns(f"https://{host}/v1") for host in hosts] == [True, True, False, False]
