"""HTTP on loopback, answering only the pages that it served itself."""

from __future__ import annotations

import errno
import re
import sys
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl, unquote

from lux.core.errors import InputError
from lux.reports.dashboard.site import Request, Response, Site, refusal
from lux.store.folder import StateFolder

DEFAULT_PORT = 7380
# Any port, so that a tunnel works. A name that only points at loopback is someone else's site.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")
_MOST_BODY = 65_536
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Dashboard(ThreadingTCPServer):
    """Without a `port`, it takes the usual one, or any free one if that is in use."""

    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, state: StateFolder, port: int | None = None) -> None:
        self.site = Site(state)
        super().__init__(("127.0.0.1", DEFAULT_PORT if port is None else port), _Handler, False)
        try:
            self.server_bind()
        except OSError as error:
            if port is not None or error.errno != errno.EADDRINUSE:
                self.server_close()
                raise InputError(
                    f"Cannot listen on that port: {error.strerror}. Give another `--port`."
                ) from None
            self.server_address = ("127.0.0.1", 0)
            self.server_bind()
        self.server_activate()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}"

    def server_close(self) -> None:
        super().server_close()
        self.site.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A closed tab is no fault.
            super().handle_error(request, client_address)


def _objection(method: str, headers: Message) -> str | None:
    hosts, origin = headers.get_all("Host", []), headers.get("Origin")
    if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
        return "The dashboard answers only at 127.0.0.1 or localhost."
    if origin != f"http://{hosts[0]}" and (origin is not None or method == "POST"):
        return "The dashboard answers only its own pages."
    from_elsewhere = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if from_elsewhere and headers.get("Sec-Fetch-Dest") != "document":
        return "Other sites may link to the dashboard, but not load it."
    return None


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 30

    def do_GET(self) -> None:
        response = self._answer()
        self.send_response(response.status)
        version = {"ETag": response.version} if response.version else {}
        sizes = {"Content-Type": response.type, "Content-Length": str(len(response.body))}
        for name, value in (_HEADERS | version | sizes).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    do_POST = do_GET

    def _answer(self) -> Response:
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > _MOST_BODY:
            return refusal(413, f"A request's body has a length, of at most {_MOST_BODY:,} bytes.")
        body = self.rfile.read(int(length))
        if objection := _objection(self.command, self.headers):
            return refusal(403, objection)
        path, _, query = self.path.partition("?")
        parts = tuple(unquote(part) for part in path.split("/") if part)
        known = self.headers.get("If-None-Match")
        return self.server.site.answer(Request(self.command, parts, dict(parse_qsl(query)), known, body))

    def log_message(self, format: str, *args: Any) -> None:
        """Open pages ask every second, which would flood the terminal."""
