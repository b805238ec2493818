"""A report that fits in a comment on a pull request. Users' text goes only in code spans and fences."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from lux.core.money import dollars
from lux.engine.results import EvalResult, RunResult
from lux.engine.stored.reading import StoredRun
from lux.reports.bill import bill_lines, bill_notes
from lux.reports.flips import by_split, flips_of, reply_of, shown
from lux.reports.story import WHY_TEST_IS_HIDDEN, Story, profile_differences, ranked, splits_to_list, story_of
from lux.reports.summary import rejections_line, score_text, spend_line
from lux.reports.text import counted, one_line, printable
from lux.subjects.diff import patch

# GitHub takes 65,536 characters in a comment.
_MOST_PATCH = 20_000
_MOST_ROWS = 20
_MOST_FLIPS = 10


def markdown_report(run: StoredRun, /, *, test_cases: bool) -> str:
    story, result = story_of(run), run.result
    blocks = [f"## {prose(story.headline)}", prose(story.reason), *_gains(story)]
    if isinstance(result, RunResult):
        blocks += [*_flips(run, story, test_cases), *_change(run, story), *_candidates(result)]
    else:
        blocks += [*_profiles(result), *_failures(run, test_cases), *_change(run, story)]
    if not test_cases and (hidden := len(run.inputs.split("test"))):
        blocks.append(
            f"Not shown: {counted(hidden, 'test case')}. {WHY_TEST_IS_HIDDEN} Ask with `--test-cases`."
        )
    blocks += _spend(run)
    blocks += [f"{what}: {code(command)}" for what, command in story.steps]
    commit = f", commit {code(run.git_commit[:12])}" if run.git_commit else ""
    blocks.append(f"Run {code(run.id)}{commit}, journal head {code(result.head)}.")
    return "\n\n".join(blocks) + "\n"


def code(text: str, limit: int = 160) -> str:
    if not (line := one_line(text, limit)).strip():
        return "(empty)"
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def prose(text: str) -> str:
    """One of lux's own sentences, where names stand between backticks."""
    parts = re.split(r"`([^`]+)`", one_line(text, 2000))
    return "".join(
        code(part) if n % 2 else re.sub(r"([\\`*_\[\]<>&~$@#!])", r"\\\1", part)
        for n, part in enumerate(parts)
    )


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = list(rows)
    kept = [n for n in range(len(header)) if any(row[n] for row in body)]
    lines = (header, ["---"] * len(header), *body[:_MOST_ROWS])
    table = "\n".join("| " + " | ".join(line[n].replace("|", "\\|") for n in kept) + " |" for line in lines)
    return table + _more(len(body) - _MOST_ROWS)


def _more(count: int) -> str:
    return f"\n\n… and {count:,} more." if count > 0 else ""


def _gains(story: Story) -> Iterator[str]:
    rows = [
        (
            {"test": "**test**", "all": "all cases"}.get(each.split, each.split),
            *(prose(each.mean(summary)) for summary in (each.baseline, each.challenger)),
            prose(f"{each.figure} {each.measure}"),
            prose(each.interval),
            f"{each.gain.n:,}",
        )
        for each in story.gains
    ]
    if story.challenger and rows:
        yield _table(("Split", "Baseline", code(story.challenger.id), "Gain", "Interval", "n"), rows)


def _flips(run: StoredRun, story: Story, test_cases: bool) -> Iterator[str]:
    flips = flips_of(run, story.challenger)
    for verb, found in (("Broke", flips.broke), ("Fixed", flips.fixed)) if story.challenger else ():
        splits = f" ({text})" if (text := by_split(found)) else ""
        yield f"**{verb} {counted(len(found), 'case')}**{splits}"
        listed = shown(found, test_cases=test_cases)
        lines = [
            f"- {code(flip.case.prompt, 100)}: {code(reply_of(run, flip.before), 60)} → "
            f"{code(reply_of(run, flip.after), 60)}"
            for flip in listed[:_MOST_FLIPS]
        ]
        if lines:
            yield "\n".join(lines) + _more(len(listed) - len(lines))


def _change(run: StoredRun, story: Story) -> Iterator[str]:
    if story.challenger is None:
        return
    text = printable(patch(run.inputs.baseline, story.challenger, run.inputs.subject.root))
    part = text[:_MOST_PATCH].removesuffix("\n")
    fence = _fence(part, 3)
    yield f"### What {code(story.challenger.id)} changes"
    yield f"{fence}diff\n{part}\n{fence}"
    if len(text) > _MOST_PATCH:
        yield f"Cut short. `lux diff {run.id} --candidate {story.challenger.id}` prints it all."


def _candidates(result: RunResult) -> Iterator[str]:
    splits = splits_to_list(result)
    rows = [
        (
            str(each.rank or ""),
            code(each.id),
            *(score_text(each.scores.get(split)) for split in splits),
            prose(dollars(cost)) if (cost := each.metrics.get("cost_usd")) else "",
            f"{each.subject_bytes:,}",
        )
        for each in ranked(result)
    ]
    yield "### Candidates"
    names = ("Score" if split == "all" else split.capitalize() for split in splits)
    yield _table(("#", "Candidate", *names, "Cost a case", "Bytes"), rows)
    if line := rejections_line(result.proposals):
        yield prose(line)


def _profiles(result: EvalResult) -> Iterator[str]:
    rows = [
        (
            code(each.profile),
            f"{each.passed:,}",
            f"{each.failed:,}",
            f"{each.errored:,}" if each.errored else "",
            *(score_text(summary) if summary.n else "" for summary in (each.pass_rate, each.score)),
        )
        for each in result.summary.profiles
    ]
    if rows:
        yield _table(("Profile", "Passed", "Failed", "Errored", "Pass rate", "Score"), rows)
    yield from map(prose, islice(profile_differences(result), _MOST_ROWS))


def _failures(run: StoredRun, test_cases: bool) -> Iterator[str]:
    jobs = [
        job
        for job, unit in run.units()
        if unit and unit.status != "passed" and (test_cases or job.case.split != "test")
    ]
    lines = [
        f"- **{unit.status}** {code(unit.locator, 300)}\n  - Input: {code(job.case.prompt)}\n"
        f"  - {code(unit.reason, 400)}"
        for job in jobs[:_MOST_ROWS]
        for unit in [run.unit(job)]
    ]
    if lines:
        yield "### Failures"
        yield "\n".join(lines) + _more(len(jobs) - len(lines))


def _spend(run: StoredRun) -> Iterator[str]:
    yield "### Spend"
    yield prose(" ".join([spend_line(run.result.spend), *bill_notes(run)]))
    rows = [
        (line.role, code(line.model), f"{line.calls:,}", prose(dollars(line.cost_usd)))
        for line in bill_lines(run)
    ]
    if rows:
        yield _table(("Role", "Model", "Calls", "Cost"), rows)
