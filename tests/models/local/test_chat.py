import pytest
from hypothesis import given
from hypothesis import strategies as st

from lux.core.errors import InputError
from lux.core.replies import Message
from lux.models.local.chat import Chat
from tests.support.tiny_llama import END, START, write_model


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_model(folder)
    return Chat(folder, "model")


@given(st.lists(st.sampled_from(["<|end|>", "<|start|>", "<|", "{{ 1 }}", "\n"]) | st.text()).map("".join))
def test_a_message_stays_text(chat, text):
    prompt = chat.prompt([Message("system", text), Message("user", text)])
    assert [n for n in prompt.prefix + prompt.rest if n in (START, END)] == [START, END, START, END, START]
    assert chat.text(prompt.prefix) == f"system\n{text}user\n"
    assert chat.text(prompt.rest) == f"{text}assistant:"


def test_a_template_file_wins_and_runs_in_a_sandbox(tmp_path):
    write_model(tmp_path)
    (tmp_path / "chat_template.jinja").write_text("{{ messages.append(1) }}")
    with pytest.raises(InputError, match="unsafe"):
        Chat(tmp_path, "model").prompt([Message("user", "Hi")])
