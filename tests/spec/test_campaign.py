import json
from decimal import Decimal
from pathlib import Path

import pytest

from lux.core.errors import InputError
from lux.spec.budget import Budget
from lux.spec.campaign import Campaign, Repetitions
from lux.spec.model import ModelSpec
from lux.spec.optimizer import DemosSpec, ReflectiveSpec
from lux.spec.profile import ChatProfile
from tests.support.specs import FULL, SHORT, read_campaign


def test_every_key_is_read(tmp_path):
    file, problems = read_campaign(tmp_path, FULL)
    spec = file.spec
    assert (problems, file.broken) == ([], set())
    assert spec.subject.validate_commands == (("python", "check.py"),)
    assert spec.cases == ["cases.csv"]
    assert spec.splits.test.tags == ("held-out",)
    assert spec.profiles["myMini"].model.timeout == 120
    assert spec.profiles["myMini"].model.params == {"temperature": 0, "topK": 5, "stop": ["007", "no"]}
    assert spec.profiles["app"].timeout == 300
    assert spec.variants == {"Terse-One": "variants/terse.md", "none": None}
    assert list(spec.metrics) == ["wordCount"]
    assert spec.budget == Budget(
        max_cost_usd=Decimal("0.1"), max_calls=10000, max_tokens=5e6, max_wall_time=5400
    )


@pytest.mark.parametrize(
    ("line", "key", "expected"),
    [
        ("optimizer: demos", "optimizer", (DemosSpec(),)),
        ("optimizer: [demos, {type: reflective}]", "optimizer", (DemosSpec(), ReflectiveSpec())),
        ("repetitions: 3", "repetitions", Repetitions(search=3, promotion=3)),
        ("hidden: notes", "hidden", ("notes",)),
        ("hidden: [007, no]", "hidden", ("007", "no")),
        ("budget:", "budget", Budget()),
    ],
)
def test_short_forms(tmp_path, line, key, expected):
    file, problems = read_campaign(tmp_path, SHORT + line)
    assert (getattr(file.spec, key), problems) == (expected, [])


@pytest.mark.parametrize("text", [FULL, SHORT + "optimizer: [reflective, demos]"])
@pytest.mark.parametrize("exclude", [None, {"cases": True, "defaults": {"assertions"}}])
def test_a_stored_campaign_reads_back_the_same(tmp_path, text, exclude):
    spec = read_campaign(tmp_path, text)[0].spec
    stored = spec.model_dump_json(by_alias=True, exclude=exclude)
    again = Campaign.model_validate(json.loads(stored))
    assert again.model_dump_json(by_alias=True, exclude=exclude) == stored
    assert again.profiles == spec.profiles
    assert ("max_chars" in again.optimizer[0].model_fields_set) == ("max_chars" in text)


def test_keywords_build_what_the_file_does(tmp_path):
    built = Campaign(
        id="triage",
        subject=Path("prompt.md"),
        cases=Path("cases.csv"),
        profiles={"mini": ChatProfile(model="openai/gpt-5-mini")},
    )
    assert built == read_campaign(tmp_path, SHORT)[0].spec


def test_bad_keywords_raise_all_their_faults():
    with pytest.raises(InputError) as raised:
        Campaign(id="x", subjet="p.md", profiles={"a": {"model": {"provider": "openai"}}}, concurrency=0)
    assert str(raised.value).splitlines() == [
        "Unknown key `subjet`. Did you mean `subject`?",
        "profiles.a.model: The key `name` is missing. Add the model's name.",
        "concurrency: Expected 1 or more, not `0`.",
    ]


@pytest.mark.parametrize(
    "keys",
    [{"api_key_env": "sk-abc123"}, {"api_key": "sk-abc123"}, {"base_url": "http://u:sk-abc123@127.0.0.1"}],
)
def test_a_pasted_key_is_refused_and_not_repeated(keys):
    with pytest.raises(InputError, match=r"api_key_env") as raised:
        ModelSpec(provider="openai", name="m", **keys)
    assert "abc123" not in str(raised.value)
