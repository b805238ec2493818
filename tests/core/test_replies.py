import math

import pytest

from lux.core.money import Usage
from lux.core.replies import Reply


def test_usage_may_be_a_mapping_and_metrics_become_floats():
    reply = Reply("a", usage={"input": 2, "output": 1}, metrics={"ok": True})
    assert reply.usage == Usage(input=2, output=1)
    assert repr(reply.metrics) == "{'ok': 1.0}"


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"text": None}, "text"),
        ({"usage": 5}, "usage"),
        ({"cost_usd": -1}, "cost_usd"),
        ({"cost_usd": math.nan}, "cost_usd"),
        ({"cost_usd": math.inf}, "cost_usd"),
        ({"finish": "done"}, "finish"),
        ({"metrics": {"a": math.nan}}, "metric"),
        ({"metrics": {"a": "1"}}, "metric"),
    ],
)
def test_a_bad_reply_names_its_fault(keys, named):
    with pytest.raises((TypeError, ValueError), match=named):
        Reply(**{"text": "a"} | keys)
