import pytest

from lux.core.errors import InputError, Location
from lux.grading.registry import parse_assertion

WHERE = Location("campaign.yaml", 3)


def test_a_command_may_be_given_as_the_value():
    assert parse_assertion({"type": "command-exits-zero", "value": ["make"]}, WHERE).command == ("make",)


def test_a_json_pointer_into_a_file_is_pointed_to_its_own_type():
    with pytest.raises(InputError, match="use `file-json-pointer-equals`"):
        parse_assertion({"type": "json-pointer-equals", "path": "a.json", "pointer": "/a", "value": 1}, WHERE)
