import json
import string

import pytest

from lux.core.errors import InputError
from lux.core.registry import Registry
from tests.support.specs import write_files


@pytest.fixture
def registry(tmp_path, monkeypatch):
    points = "[lux.things]\nwords = string:capwords\ndumps = json:loads\nbroken = not_installed:thing\n"
    files = {"METADATA": "Name: plug\nVersion: 1\n", "entry_points.txt": points}
    write_files(tmp_path / "plug-1.dist-info", files)
    monkeypatch.syspath_prepend(tmp_path)
    return Registry("thing", "lux.things", {"dumps": "json:dumps"})


def test_a_plug_in_adds_names_but_replaces_none(registry):
    assert registry.names() == ["broken", "dumps", "words"]
    assert (registry.get("words"), registry.get("dumps")) == (string.capwords, json.dumps)


@pytest.mark.parametrize(("name", "message"), [("word", "Did you mean `words`"), ("broken", "fails to load")])
def test_an_unknown_or_broken_name_is_bad_input(registry, name, message):
    with pytest.raises(InputError, match=message):
        registry.get(name)
