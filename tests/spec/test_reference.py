import re
from pathlib import Path

import pytest

from lux.core.errors import Problems
from lux.core.yaml_source import load_yaml
from lux.spec.budget import Budget
from lux.spec.campaign import Campaign, SubjectSpec
from lux.spec.profile import ChatProfile, PythonProfile
from tests.support.specs import SHORT

PAGE = (Path(__file__).parents[2] / "docs/campaign.md").read_text()


@pytest.mark.parametrize("example", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
def test_each_example_is_valid(example):
    keys = load_yaml(example, "campaign.md", Problems())
    assert Campaign(**load_yaml(SHORT, "short", Problems()) | keys).model_fields_set >= set(keys)


@pytest.mark.parametrize("model", [Campaign, SubjectSpec, Budget, ChatProfile, PythonProfile])
def test_each_key_is_described(model):
    keys = [field.alias or name for name, field in model.model_fields.items()]
    assert [key for key in keys if not re.search(f"`{key}[`:]", PAGE)] == []
