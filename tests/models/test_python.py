import asyncio
import enum
import json

import pytest

from lux.core.errors import InputError
from lux.core.money import Usage
from lux.core.replies import Message, Reply
from lux.models.provider import InDoubt, Setting, token_ceiling
from lux.models.python import PythonProvider, as_reply
from lux.spec.model import ModelSpec

MESSAGES = [Message("system", "Be brief."), Message("user", "Hi")]


def provider(folder, body, **keys):
    (folder / "model.py").write_text(f"import asyncio, json\nasync def reply(messages):\n    {body}\n")
    return PythonProvider(
        ModelSpec(provider="python", function="model:reply", **keys), Setting(folder, print)
    )


def test_messages_go_as_dicts(tmp_path):
    reply = asyncio.run(provider(tmp_path, "return json.dumps(messages)").complete(MESSAGES))
    assert json.loads(reply.text) == [{"role": m.role, "content": m.content} for m in MESSAGES]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", r"ZeroDivisionError: division by zero \(model.py:3\)"),
        ("pass", "Is a `return` missing"),
        ("return {}", "type dict, not a str"),
        ("await asyncio.Event().wait()", "no answer in"),
    ],
)
def test_a_failure_is_in_doubt_and_not_retried(tmp_path, body, message):
    with pytest.raises(InDoubt, match=message) as raised:
        asyncio.run(provider(tmp_path, body, timeout=0.05).complete(MESSAGES))
    assert not raised.value.retry


def test_only_a_priced_function_has_a_ceiling(tmp_path):
    assert provider(tmp_path, "pass").ceiling(MESSAGES) is None
    priced = provider(tmp_path, "pass", price={"input": 1, "output": 2}, max_output_tokens=9)
    assert priced.ceiling(MESSAGES) == token_ceiling(MESSAGES, 9)


def test_identity_follows_the_code_and_not_the_price_or_timeout(tmp_path):
    identity = provider(tmp_path, "return 'a'").identity()
    assert provider(tmp_path, "return 'a'", timeout=5, price={"input": 1, "output": 2}).identity() == identity
    assert provider(tmp_path, "return 'b'").identity() != identity


def test_keys_that_it_would_ignore_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"`params`.*\n.*`base_url`"):
        provider(tmp_path, "pass", params={"seed": 1}, base_url="http://127.0.0.1:1")


def test_a_reply_is_made_storable_and_keeps_its_bill():
    assert as_reply(Reply("a\ud800", Usage(1), 0.5)) == Reply("a\ufffd", Usage(1), 0.5)
    text = as_reply(enum.Enum("Label", {"SPAM": "spam"}, type=str).SPAM).text
    assert (text, type(text)) == ("spam", str)
