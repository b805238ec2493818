"""The search, on a task in which each case needs one line of the prompt."""

import asyncio
import itertools
import math
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.reflective_parts import true_score
from benchmarks.world import PRESETS, World
from lux.core.errors import InputError
from lux.core.replies import Reply
from lux.search.reflective.climb import Climb
from lux.search.reflective.optimizer import ReflectiveOptimizer
from lux.spec.optimizer import ReflectiveSpec
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject
from tests.support.workbench import MemoryBench, example, one_file

OPTIMIZER = ReflectiveOptimizer(ReflectiveSpec())


def needs_its_rule(candidate, case):
    return float(f"Rule {case.expected}." in candidate.files["prompt.md"]), "Wrong."


def current(messages):
    return messages[-1].content.split("```")[1].strip()


def wanted(messages):
    return re.findall("<expected>(.*)</expected>", messages[-1].content)


def adding(messages, *lines):
    return "Learned.\n```\n" + "\n".join([current(messages), *dict.fromkeys(lines)]) + "\n```"


def teacher(messages):
    return adding(messages, *(f"Rule {rule}." for rule in wanted(messages)))


def chatter():
    numbers = itertools.count()
    return lambda messages: adding(messages, f"Try harder {next(numbers)}.")


def bench_for(proposer, rules=8, cases=40, start="Solve it.", grade=needs_its_rule, **options):
    train = [example(f"case-{n}", expected=str(n % rules)) for n in range(cases)]
    return MemoryBench(one_file(start), train, grade, proposer, **options)


def search(bench):
    return asyncio.run(OPTIMIZER.search(bench, bench.subject.baseline))


def kinds(bench):
    return [proposal.reason.partition(":")[0] for _, proposal in sorted(bench.lineage.items())]


def test_it_learns_every_rule_and_records_the_lineage():
    bench = bench_for(teacher)
    found = search(bench)
    assert found.stop_reason == "no_failures"
    assert all(needs_its_rule(found.shortlist[0], case)[0] for case in bench.train)
    first, second = (proposal for proposal in bench.lineage.values() if proposal.accepted)
    assert (first.parents, second.parents) == (("baseline",), (first.candidate,))
    assert (first.answered, first.note) == (("case-0", "case-1", "case-2", "case-3"), "Learned.")
    assert [candidate.id for candidate in found.shortlist] == [second.candidate, first.candidate]
    assert bench.lineage.keys() == bench.requests.keys()


def test_a_perfect_start_asks_for_nothing():
    bench = bench_for(teacher, rules=1, start="Rule 0.")
    found = search(bench)
    assert (found.stop_reason, found.shortlist, bench.requests, bench.notices) == ("no_failures", (), {}, [])


def test_a_rare_failure_is_found():
    bench = bench_for(teacher, rules=100, cases=100, start=" ".join(f"Rule {n}." for n in range(99)))
    assert search(bench).shortlist[0].files["prompt.md"].endswith("Rule 99.")


def test_a_useless_proposal_costs_only_its_screen():
    bench = bench_for(chatter(), patience=5)
    found = search(bench)
    assert (found.stop_reason, found.shortlist, bench.notices) == ("patience", (), [])
    assert kinds(bench) == ["failed the screen"] * 5
    for candidate in bench.candidates.values():
        assert sum(hash == candidate.hash for hash, _ in bench.results) == 4


def test_a_child_that_fixes_its_failures_and_breaks_the_rest_loses_the_duel():
    bench = bench_for(lambda _: "```\nRule 0.\n```", rules=4, start="Rule 1. Rule 2. Rule 3.", patience=2)
    assert search(bench).shortlist == ()
    assert kinds(bench) == ["lost the duel", "already tried"]


def test_what_a_partial_fix_does_not_need_is_trimmed_and_what_it_lost_is_restored():
    reply = "```\nSolve it.\nBe kind.\nRule 0.\nGuess freely.\n```"
    bench = bench_for(lambda _: reply, start="Rule 7.\nSolve it.", max_candidates=1)
    (best,) = search(bench).shortlist
    assert best.files["prompt.md"] == "Rule 7.\nSolve it.\nRule 0."
    assert bench.lineage["proposal-1"].candidate == best.id
    assert "Trimmed from `c1`" in bench.lineage["proposal-1"].reason


def test_trimming_never_makes_a_candidate_that_fails_validation():
    def check(candidate):
        return None if "Be kind." in candidate.files["prompt.md"] else "Unkind."

    bench = bench_for(lambda m: adding(m, "Be kind.", "Rule 0.", "Guess."), check=check, max_candidates=1)
    assert search(bench).shortlist[0].files["prompt.md"] == "Solve it.\nBe kind.\nRule 0."


def test_a_proposal_that_fixes_everything_is_kept_as_written():
    bench = bench_for(lambda m: adding(m, "Be kind.", "Rule 0."), rules=1)
    assert search(bench).shortlist[0].files["prompt.md"] == "Solve it.\nBe kind.\nRule 0."


def test_partial_credit_is_climbed_too():
    def grade(candidate, case):
        return min(1, 0.5 + 0.125 * candidate.files["prompt.md"].count("harder")), "Try harder."

    found = search(bench_for(chatter(), grade=grade))
    assert (found.stop_reason, found.shortlist[0].files["prompt.md"].count("harder")) == ("no_failures", 4)


def test_a_case_that_errors_is_neither_a_failure_nor_a_loss():
    bench = bench_for(
        teacher, grade=lambda c, case: None if case.expected == "0" else needs_its_rule(c, case)
    )
    found = search(bench)
    assert found.stop_reason == "no_failures"
    assert sorted(re.findall(r"\d", found.shortlist[0].files["prompt.md"])) == list("1234567")


def test_rejected_proposals_cost_no_case_and_do_not_count_as_candidates():
    bad = iter([Reply("<think>First I", finish="length"), "No.", "```\nSolve it.\n```", "```\nBad.\n```"])
    bench = bench_for(
        lambda messages: next(bad, None) or teacher(messages),
        check=lambda candidate: "checker output" if "Bad" in candidate.files["prompt.md"] else None,
        max_candidates=1,
    )
    found = search(bench)
    assert kinds(bench)[:4] == ["cut off", "no file", "unchanged", "failed validation"]
    assert (found.stop_reason, len(bench.candidates), bench.notices) == ("max_candidates", 1, [])
    assert "checker output" in bench.lineage["proposal-4"].reason
    last = bench.requests["proposal-5"][-1].content
    assert "failed validation" in last and "checker output" not in last


def test_the_user_is_told_if_every_proposal_was_rejected():
    bench = bench_for(lambda _: Reply("```\nSol", finish="length"), patience=3)
    assert search(bench).stop_reason == "patience"
    (notice,) = bench.notices
    assert "Every proposal was rejected" in notice and "3 cut off" in notice and "max_output_tokens" in notice


def erratic(seed):
    rng = random.Random(seed)

    def propose(messages):
        lines = [
            f"Rule {rule}." if rng.random() < 0.4 else f"Idea {rng.random()}." for rule in wanted(messages)
        ]
        return adding(messages, *lines) if rng.random() < 0.7 else "No."

    return propose


@settings(max_examples=60)
@given(
    cases=st.sampled_from([1, 3, 10, 60, 400]),
    budget=st.sampled_from([0, 5, 17, 40, 130, 260, 600, math.inf]),
    proposal_cost=st.sampled_from([0, 1, 10.5]),
    max_proposals=st.sampled_from([0, 3, math.inf]),
    max_candidates=st.sampled_from([1, 5, 30]),
    patience=st.sampled_from([1, 7]),
)
def test_no_limit_and_no_outlook_is_exceeded(cases, **limits):
    bench = bench_for(erratic(cases), rules=50, cases=cases, **limits)
    found = search(bench)
    most = OPTIMIZER.outlook(bench.subject, bench.train, bench.max_candidates, bench.patience).most
    assert bench.spent <= bench.budget
    assert len(bench.requests) <= min(bench.max_proposals, most.proposals)
    assert sum(p.candidate is not None for p in bench.lineage.values()) <= bench.max_candidates
    assert len(bench.results) <= most.cases and len(found.shortlist) <= most.shortlist
    for messages in bench.requests.values():
        assert sum(len(message.content) for message in messages) <= most.proposal_bytes


@pytest.mark.parametrize("cases", [1, 5, 200])
@pytest.mark.parametrize("proposal_cost", [0, 10])
def test_the_least_budget_is_enough_to_accept_a_proposal(cases, proposal_cost):
    bench = bench_for(teacher, cases=cases, proposal_cost=proposal_cost)
    least = OPTIMIZER.outlook(bench.subject, bench.train, 100, 20).least
    bench.budget = least.cases + proposal_cost * least.proposals
    assert search(bench).shortlist


def test_the_outlook_refuses_what_cannot_be_searched():
    with pytest.raises(InputError, match="train cases"):
        OPTIMIZER.outlook(one_file("Solve it."), [], 100, 20)
    with pytest.raises(InputError, match="mutable"):
        OPTIMIZER.outlook(Subject(Candidate("", {"a.py": ""}), mutable=("*.md",)), [example("a")], 100, 20)


def test_the_order_in_which_scores_arrive_changes_nothing():
    def lineage(jitter):
        bench = bench_for(erratic(0), rules=30, cases=60, budget=500)
        score, rng = bench.score, random.Random(jitter)

        async def late(candidate, examples):
            for _ in range(rng.randrange(5)):
                await asyncio.sleep(0)
            return dict(sorted((await score(candidate, examples)).items(), key=lambda _: rng.random()))

        bench.score = late
        search(bench)
        return bench.lineage, bench.requests

    assert lineage(1) == lineage(2)


@pytest.mark.parametrize(("preset", "floor"), [("easy", 82), ("harsh", 68)])
def test_the_search_keeps_its_quality(preset, floor):
    """Both worlds start at 47."""
    scores = [asyncio.run(true_score(Climb, World(PRESETS[preset], seed), 800)) for seed in range(8)]
    assert sum(scores) / len(scores) > floor
