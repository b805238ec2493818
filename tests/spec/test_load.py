import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lux.core.errors import InputError, Location, Problems
from lux.core.yaml_source import load_yaml, resolved
from lux.spec.campaign import Campaign
from lux.spec.load import load_campaign
from tests.support.specs import FULL, SHORT, read_campaign, write_files


@pytest.mark.parametrize("name", ["campaign.yaml", "campaign.yml", "triage.yaml"])
def test_a_folder_means_its_campaign(tmp_path, monkeypatch, name):
    write_files(tmp_path, {f"work/{name}": SHORT, "work/cases.yaml": "- {subject: a}"})
    monkeypatch.chdir(tmp_path)
    file = load_campaign("work", Problems())
    assert (file.folder, file.path) == (tmp_path / "work", tmp_path / "work" / name)
    assert file.locate(("cases",)) == Location(f"work/{name}", 3)
    assert file.shown("prompt.md") == file.shown(tmp_path / "work/prompt.md") == "work/prompt.md"


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({}, ".", "There is no campaign in"),
        ({"a.yaml": SHORT, "b.yml": SHORT}, ".", "several campaigns"),
        ({"campaign.yaml": SHORT}, "campain.yaml", "Did you mean .*campaign.yaml"),
        ({"campaign.yaml": ""}, ".", "campaign.yaml:1: This is not a campaign"),
        ({"cases.csv": "text,expected\na,b\n"}, "cases.csv", "This is not a campaign"),
        ({"campaign.yaml": "id: [a\nseed: 1\n"}, ".", "campaign.yaml:2: Not valid YAML"),
    ],
)
def test_what_cannot_be_salvaged_is_raised(tmp_path, files, source, message):
    write_files(tmp_path, files)
    with pytest.raises(InputError, match=message):
        load_campaign(tmp_path / source, Problems())


def test_the_sound_parts_of_a_faulty_campaign_are_kept(tmp_path):
    file, problems = read_campaign(
        tmp_path,
        """\
subjct: prompt.md
cases: cases.csv
profiles:
  bad: {model: gpt-5}
  good: {model: openai/m}
optimizer:
  - nonsense
  - demos
budget: {max_calls: lots, patience: 3}
defaults:
  promt: "{{ text }}"
  assertions:
    - {type: equals}
""",
    )
    assert len(problems) == 6
    assert file.broken == {"id", "profiles", "optimizer", "budget"}
    assert (file.spec.subject.root, list(file.spec.profiles)) == ("prompt.md", ["good"])
    assert (file.spec.budget.patience, file.spec.defaults.prompt) == (3, "{{ text }}")
    assert file.locate(("optimizer", 0)).line == 8
    assert file.locate(("defaults", "prompt")).line == 11
    assert file.spec.defaults.assertions[0].line == 13


def test_a_campaign_needs_cases(tmp_path):
    file, [problem] = read_campaign(tmp_path, SHORT.replace("cases: cases.csv\n", ""))
    assert "There are no cases" in problem
    assert file.broken == {"cases"}


def test_a_campaign_object_is_relative_to_the_working_folder():
    spec = Campaign(id="a", subject="p.md", cases="c.csv", profiles={"m": {"model": "openai/m"}})
    file = load_campaign(spec, Problems())
    assert (file.spec, file.folder, file.path, file.shown("p.md")) == (spec, Path.cwd(), None, "p.md")


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


WHOLE = json.dumps(resolved(load_yaml(FULL, "c", Problems())))
WORDS = st.sampled_from(["", "x", "type", "Driver", "model", "modle", "root", "a/b", "[key]", "<share>", "0"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.sampled_from([-1, 0.5, 1e300, 10**30]) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


@settings(suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.integers(0, 999), JUNK, st.none() | WORDS), min_size=1, max_size=4))
def test_any_damage_is_reported_in_plain_words_and_salvaged(tmp_path, edits):
    data = json.loads(WHOLE)
    for index, junk, new_key in edits:
        spots = list(places(data))
        container, key = spots[index % len(spots)]
        if new_key is not None and isinstance(container, dict):
            container[new_key] = container.pop(key)
        else:
            container[key] = junk
    file, problems = read_campaign(tmp_path, json.dumps(data, indent=1))
    assert file.spec.profiles
    assert problems or not file.broken
    for problem in problems:
        assert problem.split(":")[1].isdigit()
        assert not any(jargon in problem for jargon in ("should", "Spec", "instance", "valid dict"))
