"""One POST, with no retry and no redirect, and whether a failed one can have been billed."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import Mapping
from dataclasses import dataclass

import aiohttp
from yarl import URL

from lux.core.secrets import redact
from lux.core.text import shorten, storable
from lux.models.provider import Blocked, CallFailed, InDoubt, Refused

MAX_REPLY_BYTES = 32 * 2**20
_LONGEST_CONNECT = 30
# Many servers close a connection after five idle seconds, and a call that meets the close is in doubt.
_KEEP_ALIVE = 4


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes


class Transport:
    """Belongs to the event loop in which it is made."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        timeout: float,
        proxy: str | None,
        certificates: ssl.SSLContext | None,
    ) -> None:
        self._url = URL(url)
        self._host = self._url.host_port_subcomponent
        # Given with each request: aiohttp would show a session's own headers to the proxy too.
        self._headers = headers
        self._timeout = timeout
        self._proxy = URL(proxy) if proxy else None
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=certificates or True, keepalive_timeout=_KEEP_ALIVE),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Connecting gives up first, so that a call that was never sent is not held in doubt.
            timeout=aiohttp.ClientTimeout(total=None, connect=min(timeout / 2, _LONGEST_CONNECT)),
        )

    async def post(self, body: bytes) -> Response:
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._session.post(
                    self._url, data=body, headers=self._headers, proxy=self._proxy, allow_redirects=False
                ) as response,
            ):
                return Response(response.status, response.headers, await self._read(response))
        except CallFailed:
            raise
        except Exception as error:
            raise self._failure(error) from None

    async def close(self) -> None:
        await self._session.close()

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        body = bytearray()
        while chunk := await response.content.readany():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                response.close()
                raise InDoubt(f"{self._host} sent more than {MAX_REPLY_BYTES >> 20} MiB.", retry=False)
        return bytes(body)

    def _failure(self, error: Exception) -> CallFailed:
        if isinstance(error, aiohttp.ClientHttpProxyError):
            message = f"The proxy answered {error.status} when asked for {self._host}."
            if error.status in (401, 403, 407):
                return Blocked("proxy", f"{message} Check $HTTPS_PROXY and $NO_PROXY.")
            return Refused(message, retry=True)
        if isinstance(error, aiohttp.ClientConnectorError):
            return self._never_connected(error)
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return Refused(f"Cannot connect to {self._host}: timed out.", retry=True)
        if isinstance(error, aiohttp.InvalidURL):
            return Blocked("bad_request", f"`{self._host}` is not a usable host. Check `base_url`.")
        if isinstance(error, TimeoutError):
            return InDoubt(
                f"No reply from {self._host} in {self._timeout:g} s. If it is just slow, raise `timeout`."
            )
        return InDoubt(f"The connection to {self._host} broke: {_describe(error)}")

    def _never_connected(self, error: aiohttp.ClientConnectorError) -> CallFailed:
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return Blocked(
                "tls",
                f"The certificate of {self._host} is not trusted: {_describe(error.certificate_error)} "
                "For a private authority, name its file in $SSL_CERT_FILE.",
            )
        cause = error.os_error
        if isinstance(error, aiohttp.ClientSSLError) and not isinstance(cause, ssl.SSLEOFError):
            advice = "If the server speaks plain HTTP, begin `base_url` with `http://`."
            return Blocked("tls", f"No TLS connection to {self._host}: {_describe(cause)} {advice}")
        route = " through the proxy" if self._proxy else ""
        return Refused(f"Cannot connect to {self._host}{route}: {_describe(cause)}", retry=True)


def _describe(error: Exception) -> str:
    text = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
    return shorten(" ".join(storable(redact(text or type(error).__name__)).split()).rstrip(".")) + "."
