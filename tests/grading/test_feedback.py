import json

import pytest

from lux.grading.feedback import shown_reasons
from lux.grading.grade import Mark
from tests.support.grading import Bench, ScriptedJudge, case_of

NOTE = 'Zürich "vault" code\nis 8841, says Ingrid'


def shown(reason, secret):
    case = case_of("{type: python, function: 'a:b'}", hidden={"notes": secret})
    return shown_reasons(case, [Mark(0.0, False, reason)])[0]


@pytest.mark.parametrize(
    "leak",
    [NOTE, repr(NOTE), ascii(NOTE), json.dumps(NOTE), NOTE.upper(), NOTE[:16], NOTE[:3] + "…", NOTE[-17:]],
)
def test_a_hidden_value_is_removed_however_it_is_quoted_or_shortened(leak):
    reason = shown(f"Wanted {leak} but got Oslo", NOTE)
    assert reason.translate(dict.fromkeys(map(ord, "'\"…"))) == "Wanted [hidden] but got Oslo"


@pytest.mark.parametrize(
    ("secret", "reason", "left"),
    [
        ("no", "Not known: no", "Not known: [hidden]"),
        (42, "Wanted 42kg, got 421", "Wanted [hidden]kg, got 421"),
        ({"ids": ["x9", 7]}, "Lacks x9 and 7", "Lacks [hidden] and [hidden]"),
        ("<=>", "Wanted <=>", "Wanted [hidden]"),
        ("C:\\new", "Wanted " + repr("C:\\new"), "Wanted '[hidden]'"),
        ("東京", "答えは東京です", "答えは[hidden]です"),
        ("", "Too long", "Too long"),
    ],
)
def test_short_and_nested_values(secret, reason, left):
    assert shown(reason, secret) == left


def test_a_check_that_names_a_hidden_column_has_its_reason_withheld():
    case = case_of(
        "{type: rubric, rubric: 'Agrees with {{ notes }}'}",
        "{type: equals, value: '{{ expected }}', informational: true}",
        "{type: contains, value: Ber}",
        expected="Oslo",
        hidden={"notes": "the capital"},
    )
    graded = Bench(ScriptedJudge('{"reason": "Not the seat of government.", "score": 0}')).grade(
        case, "Bergen"
    )
    assert shown_reasons(case, graded.marks) == (
        "The check `rubric` failed. Its reason is withheld.",
        'Expected the reply to equal "Oslo"; received "Bergen".',
    )
