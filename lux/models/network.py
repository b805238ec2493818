"""Proxy and certificate settings, read from the environment."""

from __future__ import annotations

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from lux.core.errors import InputError
from lux.core.secrets import remember

_PROXY_LOOPBACK_TOO = "<-loopback>"


def proxy_for(url: str) -> str | None:
    target = urlsplit(url)
    name, proxy = _variable(f"{target.scheme}_proxy", "all_proxy")
    if not proxy or _goes_direct(target):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    with suppress(ValueError):
        parts = urlsplit(proxy)
        remember(unquote(parts.password or ""))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return proxy
    raise InputError(
        f"${name} is not the URL of an HTTP proxy. Set it to one, or add {target.hostname} to $NO_PROXY."
    )


def certificates() -> ssl.SSLContext | None:
    """The authorities that the environment names, or None for the system's."""
    named = [name for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE") if os.environ.get(name)]
    if not named:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name in named:
        value = os.environ[name]
        try:
            if any(Path(folder).is_dir() for folder in value.split(os.pathsep)):
                context.load_verify_locations(capath=value)
            else:
                context.load_verify_locations(cafile=value)
        except OSError as error:
            reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(f"${name} names `{value}`, but {reason}. Correct or unset it.") from None
    return context


def _variable(*names: str) -> tuple[str, str]:
    for name in names:
        for spelling in (name, name.upper()):
            if value := os.environ.get(spelling, "").strip():
                return spelling, value
    return "", ""


def _goes_direct(target: SplitResult) -> bool:
    host = target.hostname or ""
    entries = _variable("no_proxy")[1].lower().replace(",", " ").split()
    if _is_loopback(host) and _PROXY_LOOPBACK_TOO not in entries:
        return True
    port = target.port or (443 if target.scheme == "https" else 80)
    return any(_covers(entry.removesuffix(f":{port}"), host) for entry in entries)


def _is_loopback(host: str) -> bool:
    return any(_covers(entry, host) for entry in ("localhost", "127.0.0.0/8", "::1", "0.0.0.0"))


def _covers(entry: str, host: str) -> bool:
    try:
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*.')}")
