"""Turn a row into a case that lacks only its split."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lux.cases.assertions import AssertionReader, Grading
from lux.cases.case import Case, Split
from lux.cases.column_checks import Columns
from lux.cases.columns import RESERVED, Fields, column_key, folded
from lux.cases.findings import Findings
from lux.cases.labels import read_name, read_split, read_tags
from lux.cases.request import CaseRequest
from lux.cases.rows import Row, plain
from lux.cases.scenes import NO_SCENE, Scene, SceneReader
from lux.core.errors import Location
from lux.core.hashing import digest
from lux.core.templates import as_text, placeholders, render
from lux.spec.cases import AssertionSpec

_ID_DIGITS = 12
NO_CHECKPOINTS = Grading((), {})


@dataclass(slots=True)
class Draft:
    where: Location
    id: str
    content: str | None
    """A digest of the whole row, if it has no id of its own."""
    prompt: str
    fields: Mapping[str, object]
    expected: str | None
    hidden: Mapping[str, object]
    assertions: tuple[AssertionSpec, ...]
    tags: tuple[str, ...]
    input_key: str
    likeness: str
    """Shared by inputs that differ only in case and spacing."""
    named_cluster: str | None
    named_split: Split | None
    turns: tuple[str, ...]
    scene: Scene

    def placed(self, split: Split, cluster: str) -> Case:
        return Case(
            id=self.id,
            prompt=self.prompt,
            fields=self.fields,
            expected=self.expected,
            hidden=self.hidden,
            assertions=self.assertions,
            split=split,
            tags=self.tags,
            input_key=self.input_key,
            cluster=cluster,
            fixtures=self.scene.fixtures,
            turns=self.turns,
            persona=self.scene.persona,
        )


class Drafter:
    def __init__(
        self, rows: Sequence[Row], request: CaseRequest, assertions: AssertionReader, findings: Findings
    ) -> None:
        self._request = request
        self._assertions = assertions
        self._findings = findings
        self._columns = Columns(rows, request, findings)
        self._scenes = SceneReader(request, self._columns, assertions, findings)
        self._subject_keys = {column_key(name) for name in request.subject_placeholders}
        self._default_place = request.locate(("defaults", "prompt"))
        self._default_names = dict.fromkeys(placeholders(request.defaults.prompt or ""), self._default_place)
        own_prompts = sum("prompt" in row.values for row in rows)
        self._any_own_prompt = own_prompts > 0
        self._check_campaign(default_is_used=own_prompts < len(rows))

    def draft(self, row: Row) -> Draft:
        own_prompt = as_text(row.values["prompt"]) if "prompt" in row.values else None
        scene = self._scenes.read(row)
        opens = not row.values.get("turns") or self._opens_conversation(row, scene)
        prompt, names = self._prompt(row, own_prompt) if opens else ("".join(scene.turns[:1]), ())
        turns = (prompt, *scene.turns) if opens and scene.turns else scene.turns
        names = (*names, *scene.names)
        asked = {column_key(name) for name in names}
        self._columns.check_asked(self._request.subject_placeholders, row)
        grading = self._grading(row, asked, NO_CHECKPOINTS if scene is NO_SCENE else scene.grading(1 + opens))
        fields, hidden = self._named_values(
            row, (*names, *self._request.subject_placeholders, *grading.placeholders)
        )
        input_key, likeness = self._input_keys(row, own_prompt, prompt, asked)
        if seen := scene.seen:
            input_key, likeness = digest("scene/1", input_key, seen), digest("scene/1", likeness, seen)
        given_id = read_name(row, "id", self._findings)
        content = None if given_id else _content(row, grading)
        return Draft(
            where=row.where,
            id=given_id or str(content)[:_ID_DIGITS],
            content=content,
            prompt=prompt,
            fields=fields,
            expected=as_text(row.values["expected"]) if "expected" in row.values else None,
            hidden=hidden,
            assertions=grading.assertions,
            tags=read_tags(row, self._findings),
            input_key=input_key,
            likeness=likeness,
            named_cluster=read_name(row, "cluster", self._findings),
            named_split=read_split(row, self._findings),
            turns=turns if len(turns) > 1 else (),
            scene=scene,
        )

    def _opens_conversation(self, row: Row, scene: Scene) -> bool:
        """Whether a prompt comes before the turns: the case's own, or a default that its fields fill."""
        if "prompt" in row.values or (not scene.turns and row.values["turns"] == "[]"):
            return True
        keys = [column_key(name) for name in self._default_names]
        return bool(keys) and all(row.values.get(key) not in (None, "") for key in keys)

    def _check_campaign(self, *, default_is_used: bool) -> None:
        self._columns.check_asked(self._request.subject_placeholders, None)
        self._columns.check_asked(self._default_names, None)
        prompt = self._request.defaults.prompt
        if prompt is None:
            return
        self._columns.check_syntax(prompt, self._default_place)
        sends_a_field = self._default_names or self._subject_keys or self._request.sees_all_fields
        if self._any_own_prompt and not default_is_used:
            self._findings.note(self._default_place, "Not used: every case has a `prompt` of its own.")
        elif self._columns.visible and not sends_a_field:
            self._findings.note(self._default_place, "This has no placeholder, so every case asks the same.")

    def _prompt(self, row: Row, own: str | None) -> tuple[str, Iterable[str]]:
        """The filled prompt, and the names that went into it."""
        template = self._request.defaults.prompt if own is None else own
        if template is None:
            return self._implied_prompt(row)
        names = self._default_names if own is None else dict.fromkeys(placeholders(own), row.where)
        if not self._columns.check_asked(names, row):
            return template, names
        values = {name: row.values[column_key(name)] for name in names}
        prompt = render(template, values)
        if None in values.values():
            self._findings.note(row.where, "A field is null, and goes into the prompt as the word `null`.")
        if self._request.needs_prompt and not prompt.strip():
            self._findings.note(row.where, "This case's prompt is empty.")
        return prompt, names

    def _implied_prompt(self, row: Row) -> tuple[str, Iterable[str]]:
        visible = self._columns.visible
        if len(visible) == 1 and not self._any_own_prompt and not self._subject_keys:
            [(key, name)] = visible.items()
            if key in row.values:
                return as_text(row.values[key]), [name]
        if self._request.needs_prompt:
            spare = (name for key, name in visible.items() if key not in self._subject_keys)
            example = next(spare, None)
            default = f'"{{{{ {example} }}}}"' if example else '"Go ahead."'
            self._findings.refuse(
                row.where,
                f"This case has no prompt. Give it a `prompt`, or add `defaults: {{prompt: {default}}}` "
                "to the campaign.",
            )
        return "", []

    def _grading(self, row: Row, asked: set[str], checkpoints: Grading) -> Grading:
        grading = self._assertions.for_row(row)
        if checkpoints.assertions:
            last = grading or NO_CHECKPOINTS
            grading = Grading(
                checkpoints.assertions + last.assertions, checkpoints.placeholders | last.placeholders
            )
            ids = [each.id for each in grading.assertions if each.id]
            if twice := next((id for id in ids if ids.count(id) > 1), None):
                self._findings.refuse(row.where, f"Two assertions have the id `{twice}`. Rename one.")
        if grading:
            self._columns.check_graded(grading.placeholders, row)
            if self._request.sees_all_fields:
                self._note_visible_answers(grading, asked)
            return grading
        message = "Nothing grades this case: it has no `expected` and no `assertions`."
        if "expected" in self._columns:
            self._findings.refuse(row.where, f"{message} Fill one in.", kind="not graded")
        else:
            self._findings.refuse(row.where, f"{message} {self._columns.how_to_grade(frozenset(asked))}")
        return Grading((), {})

    def _note_visible_answers(self, grading: Grading, asked: set[str]) -> None:
        for name, where in grading.placeholders.items():
            key = column_key(name)
            if key in self._columns.visible and key not in asked and key not in self._subject_keys:
                message = f"The driver can read `{name}`. If it gives the answer away, list it in `hidden`."
                self._findings.note(where, message)

    def _named_values(self, row: Row, used: Iterable[str]) -> tuple[dict[str, object], dict[str, object]]:
        """Visible and hidden values, under the names that templates use, else as the file has them."""
        fields = Fields()
        hidden: dict[str, object] = {}
        renamed = set()
        for name in used:
            key = column_key(name)
            if key in row.values and name != "expected":
                (fields if key in self._columns.visible else hidden)[name] = row.values[key]
                renamed.add(key)
        for key, value in row.values.items():
            if key in self._columns.hidden:
                hidden[self._columns.hidden[key]] = value
            elif key not in RESERVED and key not in renamed:
                fields[self._columns.visible[key]] = value
        return fields, hidden

    def _input_keys(self, row: Row, own: str | None, prompt: str, asked: set[str]) -> tuple[str, str]:
        visible = {
            key: as_text(row.values[key]) for key in sorted(row.values) if key in self._columns.visible
        }
        used = asked | self._subject_keys
        sees_all = self._request.sees_all_fields
        inputs = visible if sees_all or not used else {key: visible[key] for key in visible if key in used}
        if own is None:
            seen = list(inputs.values())
        else:
            # A column that nothing sends does not tell two equal prompts apart.
            seen = [prompt, *(text for key, text in visible.items() if sees_all or key in self._subject_keys)]
        return digest("input/1", own, inputs), digest("likeness/1", [folded(text) for text in seen])


def _content(row: Row, grading: Grading) -> str:
    values = {
        key: as_text(plain(value) if key in ("turns", "persona") else value)
        for key, value in row.values.items()
        if key != "assertions" and value != ""
    }
    if "assertions" not in row.values:
        return digest("case/1", values)
    return digest(
        "case/1", values, [own.model_dump_json(exclude_defaults=True) for own in grading.assertions]
    )
