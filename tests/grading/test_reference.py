import re
from pathlib import Path

from lux.core.errors import Location, Problems
from lux.core.yaml_source import load_yaml
from lux.grading.assertion import Assertion
from lux.grading.registry import ASSERTIONS, parse_assertion

PAGE = (Path(__file__).parents[2] / "docs" / "assertions.md").read_text()


def section(title):
    return PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]


def row(name):
    kind = ASSERTIONS.get(name)
    own = {key: field for key, field in kind.model_fields.items() if key not in Assertion.model_fields}
    required = [f"**`{key}`**" for key, field in own.items() if field.is_required()]
    optional = [f"`{key}`" for key, field in own.items() if not field.is_required()]
    return f"| `{name}` | {kind.__doc__.splitlines()[0]} | {', '.join(required + optional) or 'none'} |"


def test_the_table_of_types_is_the_registry():
    assert re.findall(r"^\| `.*", section("Types"), re.MULTILINE) == [
        row(name) for name in ASSERTIONS.names()
    ]


def test_the_common_keys_are_those_of_the_base_class():
    keys = re.findall(r"^\| `(\w+)`", section("Keys of every assertion"), re.MULTILINE)
    assert keys == list(Assertion.model_fields)


def test_every_example_is_valid():
    blocks = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    examples = [raw for block in blocks for raw in load_yaml(block, "docs", Problems())["assertions"]]
    assert {parse_assertion(raw, Location("docs")).type for raw in examples} >= {"rubric", "python", "number"}
