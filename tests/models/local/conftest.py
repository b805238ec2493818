import pytest

from tests.support.tiny_llama import write_model


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "lux" / "models"


@pytest.fixture
def campaign(tmp_path, cache):
    """A folder that holds a tiny model, named `model`."""
    write_model(tmp_path / "model")
    return tmp_path
