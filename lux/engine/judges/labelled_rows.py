"""Labelled outputs, from the labels of a campaign's runs or from case files."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from lux.cases.columns import column_key, folded
from lux.cases.findings import Findings
from lux.cases.request import CaseRequest
from lux.cases.rows import Row
from lux.cases.sources import read_rows
from lux.core.errors import InputError, Location
from lux.core.hashing import digest
from lux.core.templates import as_text, placeholders, render
from lux.engine.stored.runs import state_of_campaign
from lux.grading.agreement import read_label
from lux.store.folder import RunFolder, StateFolder
from lux.store.labels import in_force, label_history, labels_path, verdict_text

_SORTING_KEYS = ("id", "split", "tags", "cluster")


@dataclass(frozen=True)
class LabelledRow:
    where: Location
    prompt: str
    output: str
    values: Mapping[str, object]
    """By column key."""
    verdict: str
    note: str
    by_model: bool
    sorting: Mapping[str, object] = field(default_factory=dict)
    """Its `id`, `split`, `tags` and `cluster`, where it has them."""
    activity: object = None


def labelled_rows(request: CaseRequest, named: Collection[str], findings: Findings) -> Iterator[LabelledRow]:
    """`named` holds the placeholders of the rubrics."""
    needed = {"output", *map(column_key, (*named, *placeholders(request.defaults.prompt or "")))}
    for index, source in enumerate(request.sources):
        where = request.locate(("cases", index))
        if isinstance(source, Mapping) and list(source) == ["labels"]:
            with findings.collect(where):
                yield from _stored(request.folder, source["labels"], where)
            continue
        one = replace(request, sources=[source], locate=lambda _, where=where: where)  # type: ignore[misc]
        for row in read_rows(one, needed, findings):
            with findings.collect(row.where, kind="labelled row"):
                if found := _from_row(row, request.defaults.prompt, findings):
                    yield found


def _stored(folder: Path, name: object, where: Location) -> Iterator[LabelledRow]:
    if not isinstance(name, str):
        raise InputError("`labels` is one path: a campaign whose runs you labelled, or its state folder.")
    path, campaign = folder / name, None
    if not os.path.lexists(path) or os.path.lexists(RunFolder(path).journal):
        raise InputError(
            f"`{name}` is no campaign and no state folder. Labels belong to outputs, not to one run: "
            "give the path of the campaign whose runs you labelled."
        )
    if labels_path(StateFolder(path)).exists() or StateFolder(path).database.exists():
        state = StateFolder.choose(path, folder)
    else:
        state, campaign = state_of_campaign(path, None)
    labels = in_force(each for each in label_history(state) if campaign in (None, each.on.campaign))
    if not labels:
        raise InputError(f"`{name}` has no labels in {state.path}. Give some with `lux annotate`.")
    for key, label in labels.items():
        on = label.on
        values = {column_key(name): value for name, value in on.values.items()}
        about = (label.verdict, label.note, label.by == "model", {"id": key[:12], "cluster": on.cluster})
        yield LabelledRow(where, on.prompt, on.output, values, *about, on.activity)


def _from_row(row: Row, template: str | None, findings: Findings) -> LabelledRow | None:
    def text(key: str) -> str:
        return "" if (value := row.values.get(column_key(key))) is None else as_text(value)

    if missing := [key for key in ("output", "label") if key not in row.names]:
        names = " and no ".join(f"`{key}`" for key in missing)
        raise InputError(f"This case has no {names}. A labelled output has `prompt`, `output` and `label`.")
    if "assertions" in row.values:
        raise InputError("A grader campaign holds the judge against `label`. Remove `assertions`.")
    if not text("label").strip() or not text("output").strip():
        findings.note(row.where, "Left out, as its `label` or its `output` is empty.")
        return None
    verdict = verdict_text(*read_label(text("label")))
    prompt = text("prompt") if "prompt" in row.values else _filled(template or "", row)
    sorting = {key: row.values[key] for key in _SORTING_KEYS if key in row.values}
    if prompt.strip():
        # Two answers to one task are not independent, so they stay on one side of a split.
        sorting.setdefault("cluster", f"task-{digest('task/1', folded(prompt))[:12]}")
    values = {key: value for key, value in row.values.items() if key not in ("label", "note")}
    by_model = folded(text("labelled_by")) == "model"
    return LabelledRow(row.where, prompt, text("output"), values, verdict, text("note"), by_model, sorting)


def _filled(template: str, row: Row) -> str:
    for name in placeholders(template):
        if column_key(name) not in row.values or column_key(name) in ("label", "note"):
            raise InputError(f"`{{{{ {name} }}}}` in `defaults.prompt` names no column that a judge may see.")
    return render(template, {name: row.values[column_key(name)] for name in placeholders(template)})
