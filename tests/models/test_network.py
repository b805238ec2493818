import socketserver
import ssl
import threading

import pytest
import trustme

from lux.core.errors import InputError
from lux.models.network import proxy_for
from tests.support.providers import KEY, call, make
from tests.support.providers import plain_environment as plain_environment
from tests.support.server import BillingServer

PROXY = "http://proxy.test:3128"


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def secure_server(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with BillingServer(tls=context) as server:
        yield server


@pytest.mark.parametrize(
    ("url", "no_proxy", "proxied"),
    [
        ("https://api.a.test", "", True),
        ("http://api.a.test", "", False),
        ("https://api.a.test", "b.test, .A.test", False),
        ("https://api.aa.test", "a.test", True),
        ("https://api.a.test", "*", False),
        ("https://a.test:8443", "a.test:8443", False),
        ("https://a.test", "a.test:8443", True),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("https://localhost:1", "", False),
        ("https://127.0.0.2", "", False),
        ("https://[::1]:1", "", False),
        ("https://localhost:1", "<-loopback>", True),
    ],
)
def test_which_urls_are_proxied(url, no_proxy, proxied, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(url) == (PROXY if proxied else None)


def test_a_socks_proxy_is_refused_without_showing_it(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://me:hunter2@proxy.test:1080")
    with pytest.raises(InputError, match="ALL_PROXY") as caught:
        proxy_for("https://a.test")
    assert "hunter2" not in str(caught.value)


def test_loopback_goes_through_a_proxy_only_on_request(monkeypatch):
    with BillingServer(lambda request: "direct") as server, BillingServer(lambda request: "proxy") as proxy:
        monkeypatch.setenv("http_proxy", f"http://me:pw@127.0.0.1:{proxy.port}")
        assert call(server.model()).text == "direct"
        monkeypatch.setenv("no_proxy", "<-loopback>")
        assert call(server.model()).text == "proxy"
    assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic bWU6cHc="


def test_a_tunnels_proxy_never_sees_the_key(secure_server, monkeypatch):
    seen = []

    class Proxy(socketserver.StreamRequestHandler):
        def handle(self):
            seen.extend(line.decode() for line in iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(b"HTTP/1.1 407 Sign in\r\nContent-Length: 0\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("NO_PROXY", "<-loopback>")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        assert call(secure_server.model()).reason == "proxy"
    assert seen[0].startswith("CONNECT") and KEY not in "".join(seen)


def test_an_unknown_authority_pauses(secure_server):
    failure = call(secure_server.model())
    assert failure.reason == "tls" and "SSL_CERT_FILE" in str(failure)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_named_authority_is_trusted(variable, authority, secure_server, tmp_path, monkeypatch):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    assert call(secure_server.model()).text == "ok"


def test_a_missing_authority_file_is_named(secure_server, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    with pytest.raises(InputError, match=r"SSL_CERT_FILE.*gone\.pem"):
        make(secure_server.model()).check()


def test_https_to_a_plain_server_pauses():
    with BillingServer() as server:
        assert call(server.model(base_url=server.url.replace("http", "https"))).reason == "tls"
