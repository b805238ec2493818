import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from lux.core.errors import InputError
from tests.support.tiny_llama import local_provider, write_model

COMMIT = "c0" * 20


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        repository, _, rest = self.path.partition("/resolve/")
        revision, _, file = rest.partition("/")
        path = self.server.folder / file
        found = repository == "/tiny/llama" and revision in ("main", "v1", COMMIT) and path.is_file()
        data = path.read_bytes() if found else b""
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", len(data))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(data).hexdigest())
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, cache, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.asked = tmp_path / "served", []
        write_model(server.folder, shards=2)
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_identity_fetches_no_weights_and_a_cached_model_needs_no_network(hub, tmp_path):
    told = []
    provider = local_provider(tmp_path, "tiny/llama@v1", told.append)
    assert not hub.asked
    assert provider.identity()["revision"] == COMMIT
    assert set(hub.asked) == {"/tiny/llama/resolve/v1/config.json"}
    provider.check()
    assert [text.split()[0] for text in told] == ["Downloading", "Converting"]
    hub.asked.clear()
    again = local_provider(tmp_path, "tiny/llama@v1", told.append)
    again.check()
    assert again.identity() == provider.identity()
    assert (hub.asked, len(told)) == ([], 2)


def test_an_unknown_model(hub, tmp_path):
    with pytest.raises(InputError, match="`tiny/lama` is neither a folder"):
        local_provider(tmp_path, "tiny/lama").check()


@pytest.mark.parametrize("kind", [{"model_type": "gpt2"}, {"template": None}])
def test_an_unusable_model_is_refused_before_its_weights_are_fetched(hub, tmp_path, kind):
    write_model(hub.folder, **kind)
    with pytest.raises(InputError, match=r"Ollama|no chat template"):
        local_provider(tmp_path, "tiny/llama").check()
    assert not [path for path in hub.asked if path.endswith(".safetensors")]


def test_no_network(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="first use needs the network"):
        local_provider(tmp_path, "tiny/llama").check()
