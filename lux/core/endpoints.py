"""The URL at which a provider is reached. Calls and prices both go by it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from lux.core.errors import InputError


@dataclass(frozen=True, slots=True)
class Service:
    url: str
    url_variable: str | None
    key_variable: str
    domain: str
    """The provider's own hosts, which always need a key, are this one and those under it."""

    def owns(self, url: str) -> bool:
        return f".{urlsplit(url).hostname}".endswith(f".{self.domain}")


SERVICES = {
    "anthropic": Service(
        "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "api.anthropic.com"
    ),
    "ollama": Service("http://127.0.0.1:11434", "OLLAMA_HOST", "OLLAMA_API_KEY", "ollama.com"),
    "openai": Service("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", "api.openai.com"),
    "openrouter": Service("https://openrouter.ai/api/v1", None, "OPENROUTER_API_KEY", "openrouter.ai"),
}


def base_url(provider: str, configured: str | None) -> str:
    """The campaign's URL, else the one in the provider's environment variable, else its own."""
    service = SERVICES[provider]
    if configured:
        return configured
    value = os.environ.get(service.url_variable or "", "").strip()
    if not value:
        return service.url
    try:
        url = _ollama_url(value) if provider == "ollama" else value
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        whole = False
    if not whole:
        raise InputError(
            f"${service.url_variable} is not a whole URL. Set it to one such as `{service.url}`."
        )
    if parts.username or parts.password:
        raise InputError(f"${service.url_variable} holds a password, and URLs are stored. Use `api_key_env`.")
    return url.rstrip("/")


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is also where the server listens, so it may be `0.0.0.0`, `:11434` or a bare name."""
    parts = urlsplit(host if "://" in host else f"//{host}")
    if parts.username or parts.password:
        return parts._replace(scheme=parts.scheme or "http").geturl()
    name = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname) or str(parts.hostname)
    port = parts.port or (None if parts.scheme else 11434)
    address = (f"[{name}]" if ":" in name else name) + (f":{port}" if port else "")
    return f"{parts.scheme or 'http'}://{address}{parts.path}"
