"""Replies as models write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lux.core.replies import Reply
from lux.search.reflective.fences import fenced
from lux.search.reflective.reader import read_reply
from lux.search.reflective.rejection import Rejected

OLD = "Answer the question.\nBe brief.\n"
NEW = "Answer in French.\nBe brief."
FOLDER = {"SKILL.md": "# Skill\nUse the tool.\nCheck twice.\n", "references/a.md": "# A\nOne.\n"}


def one_file(text, old=OLD, **options):
    return read_reply(Reply(text), {"prompt.md": old}, True, **options).edits["prompt.md"]


def folder(text):
    return dict(read_reply(Reply(text), FOLDER, False).edits)


def edit(old, new):
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE"


@pytest.mark.parametrize(
    "reply",
    [
        f"```\n{NEW}\n```",
        f"Here you go:\n\n```markdown\n{NEW}\n```\n\nI made it French.",
        f"Answer the question. That was too vague.\n```\n{NEW}\n```",
        f"~~~text\n{NEW}\n~~~",
        f"````md\n{NEW}\n````",
        f"```\n{NEW}\n```".replace("\n", "\r\n"),
        f"```\n{NEW}```",
        f"The new prompt: ```\n{NEW}\n```",
        f"```{NEW}\n```",
        "1. The text:\n   ```\n   Answer in French.\n   Be brief.\n   ```",
        f"<think>Perhaps\n```\nAnswer in Greek, and at length.\n```\n</think>\n```\n{NEW}\n```",
        f"Perhaps\n```\nAnswer in Greek, at length, with notes.\n```\n</think>\n```\n{NEW}\n```",
        f"It was:\n```\n{OLD}```\nNow:\n```\n{NEW}\n```",
        f"```\n{NEW}\n```\nIt was:\n```\n{OLD}```",
        f"A draft:\n```\nAnswer in Greek.\nBe brief.\n```\n\nBetter still\n\n```\n{NEW}\n```",
        f"```\n{NEW}\n```\nIt should then say:\n```\nOui\n```",
        f'```text\n{NEW}\n```\nFor example:\n```json\n{{"answer": "a long example of a French reply"}}\n```',
        f"FILE: prompt.md\n```\n{NEW}\n```",
        f"**improved_prompt.txt**\n```\n{NEW}\n```",
        f'<file path="prompt.md">\n{NEW}\n</file>',
        edit("Answer the question.\n", "Answer in French.\n"),
        "```\n" + edit("the question\n", "in French\n") + "\n```",
        "```\n" + edit("  Answer  the question.\n", "Answer in French.\n") + "\n```",
        "```diff\n--- a\n+++ b\n@@ -7 +7 @@\n-Answer the question.\n+Answer in French.\n Be brief.\n```",
    ],
)
def test_the_new_file_is_found(reply):
    assert one_file(reply) == f"{NEW}\n"


@pytest.mark.parametrize("outer", ["```", "```markdown", "````"])
@pytest.mark.parametrize(
    "body",
    [
        'Reply so:\n```json\n{"a": 1}\n```\nNothing else.',
        'Reply so:\n```\n{"a": 1}\n```\nNothing else.',
        "Reply so:\n```\nAnswer:\n```",
        "One\n\n```\na\n```\n\nTwo\n\n```python\nb\n```\n\nEnd.",
        "Put your work between <think> and\n</think>\nthen answer.",
        "Put code in ``` marks.\nEnd with:",
    ],
)
def test_what_the_file_itself_holds_is_kept(outer, body):
    assert one_file(f"Sure.\n{outer}\n{body}\n{outer.rstrip('markdown')}\nDone.") == f"{body}\n"


def test_a_file_with_no_fence_around_it_is_not_taken_for_the_example_inside_it():
    text = "Answer the question.\nLike this:\n```\n42\n```\n"
    assert one_file(text) == text


def test_bare_text_is_a_file_only_from_a_hook():
    assert one_file(NEW, bare=True) == f"{NEW}\n"
    with pytest.raises(Rejected, match="no file"):
        one_file("I am sorry, I cannot help with that.")


def test_the_prose_around_the_file_is_the_note():
    reply = Reply(f"<think>Hm.</think>It needs French.\nFILE: prompt.md\n```\n{NEW}\n```\nThat is all.")
    assert read_reply(reply, {"prompt.md": OLD}, True).note == "It needs French. That is all."


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply("<think>First I", finish="length"), "cut off"),
        (Reply(f"```\n{NEW}\n```\nAnd th", finish="length"), "cut off"),
        (Reply("<think>First I"), "cut off"),
        (Reply("```\nAnswer in Fr"), "cut off"),
        (Reply("```\nReply so:\n```json\n{}\n```\nAnd th"), "cut off"),
        (Reply("<<<<<<< SEARCH\nBe brief.\n=======\nBe"), "cut off"),
        (Reply(" \n"), "empty"),
        (Reply("", finish="refusal"), "refused"),
        (Reply("", finish="too_long"), "request too long"),
        (Reply(edit("Not there.\n", "x\n")), "bad edit"),
        (Reply(edit("e\n", "x\n")), "bad edit"),
        (Reply("```\n<<<<<<< SEARCH\nBe brief.\n```"), "bad edit"),
    ],
)
def test_an_unusable_reply_is_rejected(reply, kind):
    with pytest.raises(Rejected) as caught:
        read_reply(reply, {"prompt.md": OLD}, True)
    assert caught.value.kind == kind


@pytest.mark.parametrize(
    "opening",
    [
        "FILE: {}\n```",
        "**File: `{}`**\n\n```markdown",
        "### {}\n```md",
        "`{}` (updated):\n```",
        "Next I changed `{}` like so:\n```",
        "```markdown {}",
        "```md:./{}",
        '```md title="{}"',
    ],
)
def test_a_folder_takes_several_files_however_they_are_named(opening):
    new = {"SKILL.md": "# Skill\nSee b.\n", "references/b.md": "# B\n```sh\nls\n```\n"}
    assert folder("\n".join(f"{opening.format(path)}\n{text}```" for path, text in new.items())) == new


def test_targeted_edits_new_files_and_removals_go_together():
    edits = edit("Use the tool.\n", "Use it.\n") + "\n" + edit("Check twice.\n", "")
    creation = edit("", "New.\n")
    reply = f"FILE: SKILL.md\n```\n{edits}\n```\nFILE: b.md\n{creation}\nDELETE: references/a.md"
    assert folder(reply) == {"SKILL.md": "# Skill\nUse it.\n", "b.md": "New.\n", "references/a.md": None}


def test_a_diff_names_its_own_files():
    diff = (
        "--- a/SKILL.md\n+++ b/SKILL.md\n@@ -2 +2 @@\n-Use the tool.\n+Use it.\n"
        "--- /dev/null\n+++ b/b.md\n@@ -0,0 +1 @@\n+New.\n"
    )
    assert folder(f"```diff\n{diff}```") == {"SKILL.md": "# Skill\nUse it.\nCheck twice.\n", "b.md": "New.\n"}


def test_an_unnamed_file_is_placed_only_on_evidence():
    assert folder("```\n# A\nTwo.\n```") == {"references/a.md": "# A\nTwo.\n"}
    assert folder("FILE: a.md\n```\nTwo.\n```") == {"references/a.md": "Two.\n"}
    assert folder(edit("One.\n", "Two.\n")) == {"references/a.md": "# A\nTwo.\n"}
    with pytest.raises(Rejected, match="which file"):
        folder("```\nTwo.\n```")


LINES = [
    "```",
    "````",
    "```json",
    "~~~",
    "",
    "text",
    "So:",
    "FILE: x.md",
    "<think>",
    "</think>",
    "a```",
    "---",
]
EDIT_LINES = [
    "<<<<<<< SEARCH",
    "=======",
    ">>>>>>> REPLACE",
    "```diff",
    "@@",
    "-One.",
    "+x",
    "</file>",
    "\ud800",
]


@given(st.lists(st.sampled_from(LINES)))
def test_any_text_in_a_long_enough_fence_comes_back_whole(lines):
    text = "\n".join(["Start.", *(line for line in lines if line != "</think>"), "End.\n"])
    assert one_file(f"Here it is\n{fenced(text)}") == text


@given(st.lists(st.sampled_from([*LINES, *EDIT_LINES, '<file path="a">'])), st.booleans())
def test_any_reply_gives_storable_edits_or_a_rejection(lines, single):
    try:
        draft = read_reply(Reply("\n".join(lines)), {"prompt.md": OLD} if single else FOLDER, single)
    except Rejected as rejection:
        assert rejection.reason.startswith(rejection.kind)
    else:
        assert draft.edits
        assert "\ud800" not in "".join([draft.note, *filter(None, draft.edits.values())])
