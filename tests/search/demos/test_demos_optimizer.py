import asyncio
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lux.core.errors import InputError, Paused
from lux.core.hashing import fraction
from lux.core.replies import Message
from lux.search.demos.optimizer import DemosOptimizer
from lux.search.workbench import Example
from lux.spec.optimizer import DemosSpec
from lux.subjects.demos import read_demos, write_demos
from lux.subjects.subject import Subject
from tests.support.few_shot import DEMOS, MemoryBench, labelled_cases, learner, pairs_in, subject_with

TRAIN = labelled_cases(120)


def search(bench, max_demos=12):
    optimizer = DemosOptimizer(DemosSpec(max_demos=max_demos))
    return asyncio.run(optimizer.search(bench, bench.subject.baseline))


def outlook(train, subject=None, max_demos=12, max_candidates=100):
    optimizer = DemosOptimizer(DemosSpec(max_demos=max_demos))
    return optimizer.outlook(subject or subject_with(), train, max_candidates, 20)


def demos_text(pairs):
    return write_demos(
        m for ask, answer in pairs for m in (Message("user", ask), Message("assistant", answer))
    )


def assert_never_scored_on_what_it_shows(bench):
    assert bench.paid
    for candidate, example in bench.paid:
        prompts = {prompt for prompt, _ in pairs_in(candidate)}
        assert example.cluster not in {case.cluster for case in bench.train if case.prompt in prompts}


async def wrong(candidate, example):
    return "no"


def test_every_set_shows_train_cases_and_covers_the_labels():
    bench = MemoryBench(TRAIN)
    found = search(bench)
    assert len(found.shortlist) == 3
    for candidate in bench.adopted.values():
        pairs = pairs_in(candidate)
        assert len(set(pairs)) == 12
        assert set(pairs) <= {(example.prompt, example.expected) for example in TRAIN}
        assert len({answer for _, answer in pairs}) == 6
        assert candidate.files["prompt.md"] == "Name the label."


def test_with_more_labels_than_places_it_shows_those_that_the_baseline_misses():
    hard = {"label3", "label7", "label11", "label12"}

    async def answer(candidate, example):
        known = example.expected not in hard or example.expected in dict(pairs_in(candidate)).values()
        return example.expected if known else "label0"

    found = search(MemoryBench(labelled_cases(200, labels=20), answer=answer), max_demos=4)
    assert {answer for _, answer in pairs_in(found.shortlist[0])} == hard
    assert found.stop_reason == "no_failures"


def test_a_rare_label_is_found_in_a_large_train_split():
    train = [*labelled_cases(3000), Example("rare", "something else", {}, "rare", "rare")]
    found = search(MemoryBench(train, max_candidates=1))
    assert ("something else", "rare") in pairs_in(found.shortlist[0])


def test_it_finds_the_order_that_matters():
    async def answer(candidate, example):
        pairs = pairs_in(candidate)
        right = pairs and (example.expected != "label4" or pairs[-1][1] == "label4")
        return example.expected if right else "label0"

    for seed in range(3):
        found = search(MemoryBench(TRAIN, answer=answer, seed=seed))
        assert pairs_in(found.shortlist[0])[-1][1] == "label4"


def test_free_text_answers_get_an_example_of_each_kind_of_task():
    kinds = ["shout the word", "reverse these letters", "count characters in", "spell out"]
    train = [Example(str(n), f"{kinds[n % 4]} w{n}", {}, f"answer {n}", str(n)) for n in range(60)]

    async def answer(candidate, example):
        kind = example.prompt.rpartition(" ")[0]
        return example.expected if any(ask.startswith(kind) for ask, _ in pairs_in(candidate)) else "no"

    found = search(MemoryBench(train, answer=answer), max_demos=4)
    assert {ask.rpartition(" ")[0] for ask, _ in pairs_in(found.shortlist[0])} == set(kinds)


def test_scores_between_zero_and_one_are_climbed():
    async def answer(candidate, example):
        return str(0.75 + 0.01 * len(pairs_in(candidate)))

    bench = MemoryBench(TRAIN, answer=answer, grade=lambda example, output: float(output))
    found = search(bench)
    assert bench.best == [(found.shortlist[0].id, pytest.approx(0.87))]


def test_a_case_with_no_expected_is_shown_with_an_output_that_passed():
    train = [replace(example, expected=None) for example in TRAIN]

    async def answer(candidate, example):
        passes = fraction("luck", example.id) < (0.8 if pairs_in(candidate) else 0.3)
        return f"{'good' if passes else 'bad'} {example.prompt}"

    bench = MemoryBench(train, answer=answer, grade=lambda example, output: float(output.startswith("good")))
    assert len(pairs_in(search(bench).shortlist[0])) == 12
    assert all(reply == f"good {ask}" for one in bench.adopted.values() for ask, reply in pairs_in(one))
    assert_never_scored_on_what_it_shows(bench)


def test_it_says_when_there_is_nothing_to_show():
    bench = MemoryBench([replace(example, expected=None) for example in TRAIN], answer=wrong)
    assert search(bench).shortlist == ()
    assert "Add `expected`" in bench.notices[0]


def test_no_candidate_is_scored_on_a_cluster_that_it_shows():
    train = [replace(example, cluster=str(place // 3)) for place, example in enumerate(TRAIN)]
    own = demos_text([(train[0].prompt, train[0].expected)])
    bench = MemoryBench(train, subject=subject_with(own))
    search(bench)
    assert_never_scored_on_what_it_shows(bench)


def test_the_users_examples_are_the_starting_point():
    own = (Message("user", "Hello"), Message("user", "anyone?"), Message("assistant", "label2"))
    bench = MemoryBench(TRAIN, subject=subject_with(write_demos(own)), max_candidates=1)
    messages = read_demos(search(bench).shortlist[0].files[DEMOS], DEMOS)
    assert messages[:3] == own
    assert set(Counter(m.content for m in messages if m.role == "assistant").values()) == {2}


def test_too_many_of_the_users_examples_are_cut_to_max_demos():
    own = demos_text((example.prompt, example.expected) for example in labelled_cases(30, seed=9))
    bench = MemoryBench(TRAIN, subject=subject_with(own))
    search(bench, max_demos=6)
    assert {len(pairs_in(candidate)) for candidate in bench.adopted.values()} == {6}


def test_each_mutable_demos_file_gets_the_set():
    files = (DEMOS, "other/demos.jsonl", "fixed.jsonl")
    subject = Subject(subject_with().baseline, exclude=("fixed.jsonl",), demos_files=files)
    written = search(MemoryBench(TRAIN, subject=subject, max_candidates=1)).shortlist[0].files
    assert written[DEMOS] == written["other/demos.jsonl"] != ""
    assert "fixed.jsonl" not in written


def test_a_perfect_baseline_is_left_alone():
    async def answer(candidate, example):
        return example.expected

    found = search(MemoryBench(TRAIN, answer=answer))
    assert (found.shortlist, found.stop_reason) == ((), "no_failures")


def test_a_small_panel_with_no_miss_is_widened():
    async def answer(candidate, example):
        return example.expected if pairs_in(candidate) or example not in TRAIN[50:60] else "no"

    bench = MemoryBench(TRAIN, answer=answer, calls=300)
    assert search(bench).shortlist
    assert set(bench.lineage["demos-1"].answered) == {example.id for example in TRAIN[50:60]}


def test_sets_that_do_harm_are_not_shortlisted():
    async def answer(candidate, example):
        return example.expected if not pairs_in(candidate) and fraction("x", example.id) < 0.9 else "no"

    bench = MemoryBench(TRAIN, answer=answer)
    assert search(bench).shortlist == ()
    # Each of them fixes no miss, so is never tried on the cases that already pass.
    assert max(Counter(one.id for one, _ in bench.paid if one.id != "baseline").values()) < 20


@pytest.mark.parametrize(
    ("limits", "reason", "tried"),
    [({"patience": 3}, "patience", 3), ({"max_candidates": 2}, "max_candidates", 2), ({}, "converged", 8)],
)
def test_stop_reasons(limits, reason, tried):
    bench = MemoryBench(TRAIN, answer=wrong, **limits)
    assert search(bench).stop_reason == reason
    assert len(bench.adopted) == tried


def test_a_budget_is_mostly_used_and_leaves_room_for_the_race():
    bench = MemoryBench(TRAIN, answer=wrong, calls=300, validation_size=20)
    assert search(bench).stop_reason == "budget"
    assert 230 <= len(bench.paid) <= 270


def test_with_no_room_one_covering_set_still_goes_to_validation():
    bench = MemoryBench(TRAIN, calls=0)
    found = search(bench)
    assert (found.stop_reason, bench.paid) == ("budget", [])
    assert [len({answer for _, answer in pairs_in(one)}) for one in found.shortlist] == [6]


def test_the_lineage_names_each_parent_and_the_misses_answered():
    bench = MemoryBench(TRAIN)
    found = search(bench)
    leader = "baseline"
    for proposal in bench.lineage.values():
        assert proposal.parents == (leader,)
        assert proposal.answered
        assert set(proposal.answered) <= {example.id for one, example in bench.paid if one.id == leader}
        leader = proposal.candidate if proposal.accepted else leader
    assert [proposal.candidate for proposal in bench.lineage.values()] == [
        c.id for c in bench.adopted.values()
    ]
    assert found.shortlist[0].id == leader == bench.best[-1][0]


def test_a_set_that_fails_validate_costs_nothing():
    bench = MemoryBench(TRAIN, refuse=lambda candidate: "check.py failed", patience=4)
    found = search(bench)
    assert (found.shortlist, found.stop_reason) == ((), "patience")
    assert {candidate.id for candidate, _ in bench.paid} == {"baseline"}
    assert [(p.candidate, p.reason) for p in bench.lineage.values()] == [(None, "check.py failed")] * 4


def test_an_errored_case_is_not_a_miss_and_is_not_asked_again():
    broken = {example.id for example in TRAIN[::3]}

    async def answer(candidate, example):
        return None if example.id in broken else await learner(candidate, example)

    bench = MemoryBench(TRAIN, answer=answer)
    assert search(bench).shortlist
    assert max(Counter((one.hash, example.id) for one, example in bench.paid).values()) == 1
    assert not broken & {id for proposal in bench.lineage.values() for id in proposal.answered}


def test_a_search_that_paused_is_replayed_to_the_same_end():
    whole = MemoryBench(TRAIN, calls=600)
    expected = search(whole)
    outage = [True]

    async def answer(candidate, example):
        if outage and candidate.id == "c4":
            raise Paused("outage", "Down.")
        return await learner(candidate, example)

    bench = MemoryBench(TRAIN, calls=600, answer=answer)
    with pytest.raises(Paused):
        search(bench)
    outage.clear()
    bench.paid = [(one, example) for one, example in bench.paid if one.id != "c4"]
    assert [one.hash for one in search(bench).shortlist] == [one.hash for one in expected.shortlist]
    assert bench.lineage == whole.lineage


@settings(max_examples=40)
@given(
    cases=st.integers(1, 40),
    labels=st.integers(1, 30),
    max_demos=st.integers(1, 14),
    calls=st.sampled_from([0, 1, 5, 30, 200, float("inf")]),
    max_candidates=st.integers(1, 8),
)
def test_any_search_keeps_to_its_room_and_its_outlook(cases, labels, max_demos, calls, max_candidates):
    train = labelled_cases(cases, labels)
    bench = MemoryBench(train, calls=calls, max_candidates=max_candidates)
    found = search(bench, max_demos)
    most = outlook(train, max_demos=max_demos, max_candidates=max_candidates).most
    assert len(bench.paid) <= min(calls, most.cases)
    assert len(found.shortlist) <= most.shortlist
    assert len(bench.adopted) <= max_candidates
    for candidate in bench.adopted.values():
        assert 1 <= len(pairs_in(candidate)) <= max_demos
        assert candidate.size - bench.subject.baseline.size <= most.added_bytes


def test_the_expected_outlook_is_near_a_real_search():
    benches = [MemoryBench(TRAIN, seed=seed) for seed in range(4)]
    for bench in benches:
        search(bench)
    assert sum(len(bench.paid) for bench in benches) / 4 == pytest.approx(
        outlook(TRAIN).expected.cases, rel=0.4
    )


@pytest.mark.parametrize(
    ("subject", "train", "advice"),
    [
        (replace(subject_with(), demos_files=()), [], "(?s)driver: chat.*`train` share"),
        (replace(subject_with(), single_file=None, mutable=("*.md",)), TRAIN, "subject.mutable"),
        (subject_with(), [replace(example, prompt="Answer.") for example in TRAIN], "do not differ"),
    ],
)
def test_cases_that_cannot_be_shown_are_refused(subject, train, advice):
    with pytest.raises(InputError, match=advice):
        outlook(train, subject)
