import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cases import THREE_WAYS, load, refusals, save

HALVES = {"validation": 0.5, "test": 0.5}


def rows(count, start=0, **more):
    return [{"id": f"c{n}", "text": f"q{n}", "expected": "a", **more} for n in range(start, start + count)]


def sides(folder, cases, **settings):
    return {case.id: case.split for case in load(folder, *cases, **settings).cases}


@pytest.mark.parametrize(
    ("splits", "defaults", "shares"),
    [
        (None, None, {"all": 1}),
        (None, THREE_WAYS, THREE_WAYS),
        (None, HALVES, HALVES),
        ({"test": 0.2}, THREE_WAYS, {"train": 0.4, "validation": 0.4, "test": 0.2}),
        ({"test": 0.2}, None, {"validation": 0.8, "test": 0.2}),
        ({"train": 0.7, "validation": 0.3}, THREE_WAYS, {"train": 0.7, "validation": 0.3}),
        ({"train": 0.5, "test": 0.3}, HALVES, {"train": 0.5, "validation": 0.2, "test": 0.3}),
        (dict.fromkeys(THREE_WAYS, 0.33), None, dict.fromkeys(THREE_WAYS, 1 / 3)),
    ],
)
def test_shares(tmp_path, splits, defaults, shares):
    counts = Counter(sides(tmp_path, rows(1500), splits=splits, default_shares=defaults).values())
    assert {split: count / 1500 for split, count in counts.items()} == pytest.approx(shares, abs=0.04)


def test_only_the_seed_moves_a_case(tmp_path):
    before = sides(tmp_path, rows(100), splits=THREE_WAYS)
    more = [row | {"expected": "b"} for row in rows(200)]
    random.Random(0).shuffle(more)
    assert before.items() <= sides(tmp_path, more, splits=THREE_WAYS, prompt="Q: {{ text }}").items()
    assert before != sides(tmp_path, rows(100), splits=THREE_WAYS, seed=1)


def test_moving_the_line_between_train_and_validation_keeps_the_test_cases(tmp_path):
    one = sides(tmp_path, rows(100), splits=THREE_WAYS)
    other = sides(tmp_path, rows(100), splits={"train": 0.5, "validation": 0.1, "test": 0.4})
    assert [name for name in one if one[name] == "test"] == [name for name in other if other[name] == "test"]


def test_the_split_scheme_is_pinned(tmp_path):
    assert (
        " ".join(sides(tmp_path, rows(8), splits=THREE_WAYS).values())
        == "validation validation validation test test test validation validation"
    )


def test_near_copies_and_clusters_join_transitively(tmp_path):
    file = save(
        tmp_path, "a.csv", "text,cluster,expected\nIt's A,,1\nit’s  a,k,1\nb,k,1\nB,m,1\nc,m,1\nd,,1\n"
    )
    *joined, alone = load(tmp_path, file, splits=THREE_WAYS).cases
    assert {(case.cluster, case.split) for case in joined} == {("k", joined[0].split)}
    assert alone.cluster != "k"


def test_an_unsent_column_does_not_tell_equal_prompts_apart(tmp_path):
    twins = [{"prompt": "Hi", "source": source, "expected": "a"} for source in ("web", "app")]
    assert len({case.cluster for case in load(tmp_path, *twins, prompt=None).cases}) == 1


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("abcdefABC"), st.sampled_from([None, *"wxyz"])), min_size=1))
def test_no_input_or_cluster_is_on_two_sides_in_any_order(tmp_path_factory, pairs):
    folder = tmp_path_factory.getbasetemp()
    cases = [
        row | {"text": text, "cluster": of} for row, (text, of) in zip(rows(len(pairs)), pairs, strict=True)
    ]
    placed = sides(folder, cases, splits=THREE_WAYS)
    assert placed == sides(folder, cases[::-1], splits=THREE_WAYS)
    side_of = {}
    for case in cases:
        for bond in filter(None, (case["text"].lower(), case["cluster"])):
            assert side_of.setdefault(bond, placed[case["id"]]) == placed[case["id"]]


def test_split_names_as_people_write_them(tmp_path):
    file = save(tmp_path, "a.csv", "text,expected,Split\na,1,Train\nb,1,val\nc,1, DEV\nd,1,Held-out\n")
    found = [case.split for case in load(tmp_path, file, default_shares=HALVES).cases]
    assert found == ["train", "validation", "validation", "test"]


@pytest.mark.parametrize(
    ("body", "splits", "message"),
    [
        ("a,1,train,\nA ,1,test,", None, "a.csv:3: This test case shares its input with a.csv:2"),
        ("a,1,train,k\nb,1,test,k", None, "a.csv:3: This test case shares its cluster with a.csv:2"),
        ("a,1,train,\nb,1,tset,", None, "a.csv:3: Unknown split `tset`. Did you mean `test`?"),
        ("a,1,train,\nb,1,,", None, "a.csv:3: This case has no `split`, but others do."),
        ("a,1,train,", THREE_WAYS, "splits: The `split` column places every case"),
        ("a,1,,", {"train": 0.8, "test": 0.4}, "splits: The shares in `splits` sum to 1.2."),
        ("a,1,,", dict.fromkeys(THREE_WAYS, 0.2), "splits: The shares in `splits` sum to 0.6."),
        ("a,1,,", {"test": {"ids": "z*"}}, "splits.test: No case's id matches `z*`."),
    ],
)
def test_bad_splits_are_refused(tmp_path, body, splits, message):
    [found] = refusals(
        tmp_path, save(tmp_path, "a.csv", f"text,expected,split,cluster\n{body}"), splits=splits
    )
    assert found.startswith(message)


@pytest.mark.parametrize("rest", [{}, {"train": 0.5, "validation": 0.5}, {"train": 0.3, "validation": 0.3}])
def test_a_selector_takes_its_cases_and_shares_divide_the_rest(tmp_path, rest):
    cases = rows(2, tags="Hard") + rows(98, start=2)
    splits = {"test": {"tags": "hard", "ids": ["c5", "c1?"]}, **rest}
    placed = sides(tmp_path, cases, splits=splits, default_shares=THREE_WAYS)
    assert [name for name in placed if placed[name] == "test"] == [f"c{n}" for n in (0, 1, 5, *range(10, 20))]
    assert 30 < Counter(placed.values())["train"] < 57


def test_shares_fill_the_blanks_of_a_split_column(tmp_path):
    placed = sides(tmp_path, rows(1, split="test") + rows(3, start=1), splits={"train": 1})
    assert list(placed.values()) == ["test", "train", "train", "train"]


def test_the_twin_of_a_selected_case_follows_it(tmp_path):
    cases = rows(1, tags="hard") + rows(1, start=1, text="Q0")
    loaded = load(tmp_path, *cases, splits={"test": {"tags": "hard"}, "train": 1})
    assert [case.split for case in loaded.cases] == ["test", "test"]
    assert loaded.notices == ("cases.1: Put in test: it shares its input with cases.0.",)


def test_selectors_that_miss_or_collide(tmp_path):
    splits = {"train": {"ids": "c0"}, "test": {"tags": ["hard", "hardd"]}}
    assert refusals(tmp_path, *rows(1, tags="hard"), splits=splits) == [
        "splits.test: No case has the tag `hardd`. Did you mean `hard`?",
        "cases.0: Case `c0` is in train, and splits.test puts it in test. Keep it in one.",
    ]


def test_cases_that_no_selector_takes_are_left_out_and_told(tmp_path):
    splits = {split: {"ids": f"c{n}"} for n, split in enumerate(THREE_WAYS)}
    loaded = load(tmp_path, *rows(5), splits=splits, default_shares=THREE_WAYS)
    assert [case.split for case in loaded.cases] == list(THREE_WAYS)
    assert loaded.notices == ("cases.3: Left out: no split selects this case. (1 more like this.)",)
