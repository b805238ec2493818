"""The page of one run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from lux.engine.results import RunResult
from lux.engine.stored.reading import StoredRun
from lux.reports.bill import bill_lines, bill_notes
from lux.reports.flips import by_split, flips_of, reply_of, shown
from lux.reports.pages import charts
from lux.reports.pages.grid import grid_of
from lux.reports.pages.lineage import MOST_PROPOSALS, lineage
from lux.reports.pages.rendering import render
from lux.reports.story import WHY_TEST_IS_HIDDEN, Story, profile_differences, ranked, splits_to_list, story_of
from lux.reports.word_diff import FileDiff, Span, file_diffs
from lux.subjects.candidate import BASELINE, Candidate

# A span's markup is counted too, and a character takes up to six bytes once escaped.
_DIFF_CHARS = 300_000
_SPAN_CHARS = 8
_MOST_CANDIDATES = 50


@dataclass(frozen=True)
class Change:
    files: Sequence[FileDiff]
    cut: bool


def html_report(run: StoredRun, /, *, test_cases: bool) -> str:
    return run_page(run, test_cases=test_cases, served=False)


def run_page(run: StoredRun, *, test_cases: bool, served: bool) -> str:
    story, result = story_of(run), run.result
    flips = flips_of(run, story.challenger)
    tuning = result if isinstance(result, RunResult) else None
    named = story.challenger.id if story.challenger else None
    leading = [BASELINE, *filter(None, [named]), *(each.id for each in ranked(tuning))] if tuning else []
    order = list(dict.fromkeys([*leading, *(each.id for each in run.scored)]))
    return render(
        "run.html",
        served=served,
        run=run,
        result=result,
        tuning=tuning,
        story=story,
        named=named,
        updated=datetime.fromtimestamp(run.totals.last["t"] / 1000, UTC).strftime("%Y-%m-%d %H:%M UTC"),
        gain_axis=charts.gain_axis(story.gains),
        flips=flips,
        by_split=by_split,
        shown=partial(shown, test_cases=test_cases),
        reply_of=partial(reply_of, run),
        changes=_changes(run, story, tuning),
        grid=grid_of(run, order, flips, test_cases=test_cases, details=not served),
        test_cases=test_cases,
        why_hidden=WHY_TEST_IS_HIDDEN,
        bill=bill_lines(run),
        bill_notes=list(bill_notes(run)),
        differences=[] if isinstance(result, RunResult) else list(profile_differences(result)),
        **(_search(run, tuning, named) if tuning else {}),
    )


def _search(run: StoredRun, result: RunResult, named: str | None) -> dict[str, object]:
    titles = {}
    if decision := result.decision:
        standing = "kept" if decision.winner == BASELINE else "winner"
        titles = {decision.finalist: "finalist", decision.winner: standing}
    return {
        "candidates": ranked(result),
        "splits": splits_to_list(result),
        "titles": titles,
        "most_candidates": _MOST_CANDIDATES,
        "progress": charts.progress_chart(run, result, named),
        "pareto": charts.pareto_chart(run, result, named),
        "labels": partial(charts.labels, first=named),
        "lineage": lineage(result, {each.id for each in run.inputs.written}),
        "most_proposals": MOST_PROPOSALS,
    }


def _changes(run: StoredRun, story: Story, tuning: RunResult | None) -> dict[str, Change]:
    """The challenger's, then those of the other ranked candidates while there is room."""
    others = [run.candidates[each.id] for each in ranked(tuning)[:_MOST_CANDIDATES]] if tuning else []
    changes, room = {}, _DIFF_CHARS
    for candidate in [*filter(None, [story.challenger]), *others]:
        if candidate.id != BASELINE and candidate.id not in changes and room > 0:
            changes[candidate.id], room = _change(run.inputs.baseline, candidate, room)
    return changes


def _change(old: Candidate, new: Candidate, room: int) -> tuple[Change, int]:
    files = []
    for file in file_diffs(old, new):
        spans: list[Span] = []
        room -= len(file.path) + 10 * _SPAN_CHARS
        for kind, text in file.spans:
            if room > 0:
                spans.append((kind, text if kind == "folded" else text[:room]))
            room -= _SPAN_CHARS + (0 if kind == "folded" else len(text))
        files.append(replace(file, spans=tuple(spans)))
        if room < 0:
            break
    return Change(files, room < 0), room
