"""What is rejected before anything is spent on it."""

import pytest
from ruamel.yaml import YAML

from lux.search.reflective.guards import Guards, SizeLimit
from lux.search.reflective.rejection import Rejected
from lux.spec.optimizer import ReflectiveSpec
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject
from tests.support.workbench import example, one_file

QUESTION = "My card was charged twice for the blue kettle that I ordered last Tuesday morning"
FRAME = "Please read the message below with care and then name the queue for it: "
TRAIN = [
    example("kettle", FRAME + QUESTION, "payment", text=QUESTION),
    example("late", FRAME + "late parcel", "delivery", text="late parcel"),
    example("chinese", FRAME + "我的包裹到现在还没有送到", "delivery", text="我的包裹到现在还没有送到"),
]
HEADER = "---\nname: pdf\ndescription: Reads PDFs.\n---\n"
SKILL = Subject(
    Candidate(
        "baseline",
        {"SKILL.md": f"{HEADER}Body.\n", "references/a.md": "A {{ x }}.\n", "run.py": "pass\n"},
        {"references/logo.md": b"\0"},
    ),
    mutable=("SKILL.md", "references/", "demos.jsonl"),
    exclude=("references/private/",),
    demos_files=("demos.jsonl",),
)


def child(subject, edits, seen=None, shown=TRAIN, **spec):
    guards = Guards(subject, TRAIN, SizeLimit(ReflectiveSpec(**spec), subject.baseline))
    return guards.child(subject.baseline, edits, subject.baseline.files if seen is None else seen, shown)


def rewrite(old, new, **options):
    return child(one_file(old), {"prompt.md": new}, **options).files["prompt.md"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("Route it.\n", "\nRoute it.  \n\n", "unchanged"),
        ("Route it.", " \n", "empty"),
        ("Route it.", "Route\0it.", "not text"),
        ("Route {{question}}.", "Route the question.", "placeholder lost: {{ question }}"),
        ("Route {{question}}.", "Route \\{{question}}.", "placeholder lost"),
        ("Route {text}.", "Route it.", "placeholder lost: {text}"),
        ("Route it.", "Route {{question}}.", "placeholder added: {{ question }}"),
        ("Route it.", "Say {{expected}}.", "placeholder added: {{ expected }}"),
        ("One.\nTwo.", "Uno.\n[... rest of the prompt unchanged ...]", "abridged"),
        ("Route it.", f'For "{QUESTION}", say payment.', "copied train text.*`kettle`"),
        ("Route it.", QUESTION.upper().replace(" ", "\n"), "copied train text.*`kettle`"),
        ("Route it.", f"If {QUESTION[8:-8]}, say payment.", "copied train text.*`kettle`"),
        ("Route it.", "例如我的包裹到现在还没有送到。", "copied train text.*`chinese`"),
    ],
)
def test_a_bad_rewrite_is_rejected_with_its_reason(old, new, reason):
    with pytest.raises(Rejected, match=reason):
        rewrite(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Route {{question}}.", 'Route {{ question }} as {"a":{"b":1}}.'),
        ("Reply as {label}.", "Reply in a word."),
        (f"Example: {QUESTION}", f"Route it.\nExample: {QUESTION}"),
        ("Route it.", f"Each input begins: {FRAME}"),
        ("Route it.", "A late parcel is delivery. A card charged twice is payment."),
        ("Route it.", "Reply so:\n<the original question here>"),
        ("Route it.", "Leave the rest of the text unchanged."),
    ],
)
def test_a_sound_rewrite_passes_as_it_is(old, new):
    assert rewrite(old, new) == new


def test_a_whole_case_is_noticed_though_it_was_never_shown():
    with pytest.raises(Rejected, match="kettle"):
        rewrite("Route it.", QUESTION, shown=())


@pytest.mark.parametrize(
    ("size", "spec", "limit"), [(10, {}, 8000), (3000, {}, 12000), (3000, {"max_chars": 8000}, 8000)]
)
def test_the_size_limit(size, spec, limit):
    assert len(rewrite("a" * size, "é" * limit, **spec)) == limit
    with pytest.raises(Rejected, match=f"{limit + 1:,} characters, and max_chars is {limit:,}"):
        rewrite("a" * size, "b" * (limit + 1), **spec)


@pytest.mark.parametrize(
    ("edits", "kind"),
    [
        ({"run.py": "x"}, "path not mutable"),
        ({"run.py": None}, "path not mutable"),
        ({"../SKILL.md": "x"}, "path not mutable"),
        ({"/references/b.md": "x"}, "path not mutable"),
        ({"references/private/b.md": "x"}, "path not mutable"),
        ({"references/logo.md": "x"}, "path not mutable"),
        ({"demos.jsonl": "x"}, "path not mutable"),
        ({"references/A.md": "x"}, "bad path"),
        ({"references/a.md/b.md": "x"}, "bad path"),
        ({f"references/{'n' * 300}.md": "x"}, "bad path"),
        ({"SKILL.md": None}, "empty"),
        ({"references/a.md": None}, "placeholder lost"),
        ({"SKILL.md": "Body.\n"}, "broken front matter"),
        ({"SKILL.md": "---\nname: pdf\ndescription: x\nBody.\n"}, "broken front matter"),
        ({"SKILL.md": "---\nname: pdf\n---\n"}, "broken front matter"),
        ({"SKILL.md": "---\nname: other\ndescription: x\n---\n"}, "broken front matter"),
        ({"SKILL.md": "---\nname: pdf\ndescription: [x\n---\n"}, "broken front matter"),
        ({"SKILL.md": "---\nname: pdf\ndescription: [x]\n---\n"}, "broken front matter"),
        ({"SKILL.md": "---\nname: pdf\nname: pdf\ndescription: x\n---\n"}, "broken front matter"),
    ],
)
def test_a_bad_change_to_a_folder_is_rejected(edits, kind):
    with pytest.raises(Rejected) as caught:
        child(SKILL, edits)
    assert caught.value.kind == kind


def test_text_may_move_to_a_new_file():
    moved = child(SKILL, {"references/a.md": None, "references/b.md": "B {{ x }}.\n", "run.py": "pass\n"})
    assert list(moved.files) == ["SKILL.md", "references/b.md", "run.py"]


def test_a_file_that_was_not_shown_cannot_be_overwritten():
    with pytest.raises(Rejected, match="not shown"):
        child(SKILL, {"references/a.md": "B {{ x }}."}, seen=["SKILL.md"])


@pytest.mark.parametrize("description", ["Use when: it's a PDF #1", "For PDF #1", 'Say: "é"', "Plain words."])
def test_a_description_means_what_it_says(description):
    text = child(SKILL, {"SKILL.md": f"---\nname: pdf\ndescription: {description}\n---\nBody.\n"}).files
    _, header, body = text["SKILL.md"].split("---\n")
    assert (YAML(typ="safe").load(header), body) == ({"name": "pdf", "description": description}, "Body.\n")
