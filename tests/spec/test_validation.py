import pytest

from lux.core.errors import InputError, Location, Problems
from lux.core.yaml_source import load_yaml
from lux.spec.cases import AssertionSpec
from lux.spec.validation import locator, validate
from tests.support.specs import SHORT, read_campaign


def test_faults_under_misspelt_keys_are_found_too(tmp_path):
    _, problems = read_campaign(
        tmp_path,
        """\
id: triage
subject: prompt.md
cases: cases.csv
profils:
  mini:
    modle:
      provider: openai
      name: m
      maxRetries: -1
budget:
  max-cost-usd: $5
""",
    )
    assert problems == [
        "campaign.yaml:4: Unknown key `profils`. Did you mean `profiles`?",
        "campaign.yaml:6: profils.mini: Unknown key `modle`. Did you mean `model`?",
        "campaign.yaml:9: profils.mini.modle.maxRetries: Expected 0 or more, not `-1`.",
        "campaign.yaml:11: budget.max-cost-usd: Expected a number, not `$5`. Write plain digits.",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "  b: {driver: subproces}",
            "profiles.b.driver: Unknown driver `subproces`. Did you mean `subprocess`?",
        ),
        ("  b: {function: 'a:b'}", "profiles.b: `function` is for driver `python`. Add `driver: python`."),
        ("  b: {driver: python}", "profiles.b: The key `function` is missing."),
        ("  b: {model: gpt-5}", "such as `openai/gpt-5`"),
        ("  b: openai/gpt-5", "Write `{model: openai/gpt-5}`."),
        ("  b:", "A profile is keys and values."),
        ("  b: {model: openai/m, demos: ../d.jsonl}", "`../d.jsonl` is not a file in the subject."),
        ("  b c: {model: openai/m}", "`b c` will not do."),
        ("variants: {baseline: a.md}", "lux gives the name `baseline`"),
        ("variants: {demos-1: a.md}", "lux gives the name `demos-1`"),
        ("variants: [a.md]", "variants: Expected keys and values, not a list."),
        ("optimizer: reflectve", "Did you mean `reflective`?"),
        ("optimizer: {typ: demos}", "optimizer: Unknown key `typ`. Did you mean `type`?"),
        ("optimizer: {max_demos: 2}", "The key `type` is missing. Choose from: demos, reflective."),
        ("optimizer: {type: reflective, model: a/b, function: 'a:b'}", "Keep one."),
        ("repetitions: 1.5", "repetitions: Expected a whole number, not `1.5`."),
        ("racing: maybe", "racing: Expected `true` or `false`, not `maybe`."),
        ("max_error_rate: 5", "Expected 1 or less, not `5`."),
        ("splits: {test: 40%}", "splits.test: Expected a number, not `40%`. Write a share as a fraction"),
        ("budget: {max_cost_usd: NaN}", "Expected a finite number"),
        ("budget: {max_wall_time: 2 weeks}", "`2 weeks` is not a duration."),
        ("budget: {max_calls: 1, maxCalls: 2}", "`maxCalls` and `max_calls` are one key."),
        ("budget: 5", "budget: Expected keys and values, not `5`."),
        ("promotion: {confidence: {method: hoefding}}", "Did you mean `hoeffding`?"),
        ("sandbox: true", "Unknown key `sandbox`."),
    ],
)
def test_one_fault_gives_one_plain_message_on_its_line(tmp_path, line, message):
    _, [problem] = read_campaign(tmp_path, SHORT + line)
    assert problem.startswith("campaign.yaml:6: ")
    assert message in problem


def test_the_callers_data_is_left_as_it_was():
    data = {"type": "equals", "wieght": 2}
    with pytest.raises(InputError, match=r"^cases.csv:7: Unknown key `wieght`. Did you mean `weight`\?$"):
        validate(AssertionSpec, data, locator(data, Location("cases.csv", 7)))
    assert data == {"type": "equals", "wieght": 2}


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ((), 1),
        (("budget", "max_calls"), 3),
        (("budget", "patience"), 2),
        (("cases", 1), 6),
        (("subject", "root"), 1),
        (("optimizer", 0, "max_demos"), 9),
        (("variants", "cases"), 1),
    ],
)
def test_a_key_path_finds_its_line_or_the_nearest_around_it(path, line):
    text = "subject: p\nbudget:\n  maxCalls: 1\ncases:\n- a\n- b\noptimizer:\n  type: demos\n  max-demos: 2\n"
    assert locator(load_yaml(text, "c", Problems()), Location("c"))(path) == Location("c", line)
