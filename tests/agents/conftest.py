import pytest

from tests.support.cli_agents import FakeClaude


@pytest.fixture
def claude(tmp_path_factory, monkeypatch):
    return FakeClaude(tmp_path_factory.mktemp("claude"), monkeypatch)
