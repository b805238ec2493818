"""The reserved fields that set a case's scene: `turns`, `persona` and `fixtures`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lux.cases.assertions import AssertionReader, Grading
from lux.cases.column_checks import Columns
from lux.cases.columns import column_key
from lux.cases.findings import Findings
from lux.cases.json_file import parse_json_cell
from lux.cases.request import CaseRequest
from lux.cases.rows import Row, plain
from lux.core.errors import InputError, Location
from lux.core.file_sources import FileSources
from lux.core.files import Files, files_digest
from lux.core.templates import as_text, placeholders, render
from lux.core.yaml_source import YamlList, YamlMap
from lux.spec.conversation import PersonaSpec, TurnSpec
from lux.spec.validation import locator, validate

KEYS = frozenset(("turns", "persona", "fixtures"))
_EXAMPLES = {
    "turns": '["Hello", "And then?"]',
    "persona": '{"description": "A baker", "answers": ["Rye"]}',
    "fixtures": '{"data.csv": "fixtures/one.csv"}',
}


@dataclass(frozen=True, slots=True)
class Scene:
    turns: tuple[str, ...] = ()
    """Those that follow the case's prompt, if it has one."""
    checkpoints: tuple[Grading, ...] = ()
    """For each of `turns`."""
    fail_fast: tuple[bool, ...] = ()
    persona: PersonaSpec | None = None
    fixtures: Files = field(default_factory=dict)
    names: tuple[str, ...] = ()
    """The fields that went into it."""

    @property
    def seen(self) -> list[object]:
        """What tells this input from another with the same prompt. Empty for a case with no scene."""
        if not (self.turns or self.persona or self.fixtures):
            return []
        persona = self.persona and self.persona.model_dump(mode="json", exclude_defaults=True)
        return [self.turns, persona, files_digest(self.fixtures)]

    def grading(self, first_turn: int) -> Grading:
        """The checkpoints as assertions that each name their turn."""
        assertions = []
        names: dict[str, Location] = {}
        for turn, (grading, stops) in enumerate(
            zip(self.checkpoints, self.fail_fast, strict=True), first_turn
        ):
            names |= grading.placeholders
            for each in grading.assertions:
                stopping = {"fail_fast": True} if stops and not each.informational else {}
                assertions.append(each.model_copy(update={"turn": turn, **stopping}))
        return Grading(tuple(assertions), names)


NO_SCENE = Scene()


class SceneReader:
    def __init__(
        self, request: CaseRequest, columns: Columns, assertions: AssertionReader, findings: Findings
    ) -> None:
        self._request = request
        self._columns = columns
        self._assertions = assertions
        self._findings = findings
        self._sources = FileSources(request.folder, request.other_roots, request.private)
        self._fixtures: dict[tuple[str, str], Files] = {}
        self._has_defaults = bool(request.defaults.persona or request.defaults.fixtures)
        self._names: list[str] = []

    def read(self, row: Row) -> Scene:
        if not self._has_defaults and KEYS.isdisjoint(row.values):
            return NO_SCENE
        self._names = []
        turns, persona, fixtures = self._turns(row), self._persona(row), self._files(row)
        prompts = tuple(self._filled(turn.prompt, row, where) for turn, where in turns)
        checkpoints = tuple(self._checkpoint(turn, where) for turn, where in turns)
        stops = tuple(turn.fail_fast for turn, _ in turns)
        return Scene(prompts, checkpoints, stops, persona, fixtures, tuple(self._names))

    def _filled(self, template: str, row: Row, where: Location) -> str:
        names = placeholders(template)
        if not self._columns.check_asked(dict.fromkeys(names, where), row):
            return template
        self._names += names
        return render(template, {name: row.values[column_key(name)] for name in names})

    def _turns(self, row: Row) -> list[tuple[TurnSpec, Location]]:
        turns = []
        with self._findings.collect(row.where, kind="turns"):
            written = _parsed(row.values.get("turns", []), "turns")
            if not isinstance(written, list | tuple):
                raise InputError(f"`turns` is a list of the user's messages, such as `{_EXAMPLES['turns']}`.")
            lines: Sequence[int | None] = [row.where.line] * len(written)
            for item, line in zip(
                written, written.lines if isinstance(written, YamlList) else lines, strict=True
            ):
                with self._findings.collect(where := Location(row.where.file, line), kind="turns"):
                    raw = item if isinstance(item, YamlMap | str) else plain(item)
                    turns.append((validate(TurnSpec, raw, locator(raw, where)), where))
        return turns

    def _checkpoint(self, turn: TurnSpec, where: Location) -> Grading:
        tools = [{"type": "tool-order", "tools": list(turn.expect_tools)}] if turn.expect_tools else []
        written = [*turn.assertions, *tools]
        places = [Location(where.file, each.line) if isinstance(each, YamlMap) else where for each in written]
        grading = self._assertions.parse(written, places)
        if turn.fail_fast and not written:
            self._findings.refuse(
                where, "`fail_fast` has nothing to go by. Add `assertions` or `expect_tools`."
            )
        if any(each.turn is not None for each in grading.assertions):
            self._findings.refuse(where, "An assertion inside a turn is about that turn. Remove its `turn`.")
        return grading

    def _persona(self, row: Row) -> PersonaSpec | None:
        persona, where = self._request.defaults.persona, self._request.locate(("defaults", "persona"))
        if written := row.values.get("persona"):
            with self._findings.collect(where := row.where, kind="persona"):
                raw = _parsed(written, "persona")
                persona = validate(PersonaSpec, raw, locator(raw, where))
        if persona is None:
            return None
        answers = tuple(
            line.model_copy(update={"text": self._filled(line.text, row, where)}) if line.text else line
            for line in persona.answers
        )
        description = self._filled(persona.description, row, where)
        return persona.model_copy(update={"description": description, "answers": answers})

    def _files(self, row: Row) -> Files:
        own = row.values.get("fixtures", "") != ""
        where = row.where if own else self._request.locate(("defaults", "fixtures"))
        with self._findings.collect(where, kind="fixtures"):
            written = _parsed(row.values["fixtures"], "fixtures") if own else self._request.defaults.fixtures
            if not written:
                return {}
            refused = self._findings.refusals
            written = self._filled_data(plain(written), row, where)
            key = (as_text(written), where.file)
            if key not in self._fixtures and self._findings.refusals == refused:
                self._fixtures[key] = self._sources.read(written, (self._request.folder / where.file).parent)
            return self._fixtures.get(key, {})
        return {}

    def _filled_data(self, data: object, row: Row, where: Location) -> object:
        if isinstance(data, Mapping):
            return {key: self._filled_data(item, row, where) for key, item in data.items()}
        if isinstance(data, list):
            return [self._filled_data(item, row, where) for item in data]
        return self._filled(data, row, where) if isinstance(data, str) else data


def _parsed(value: object, column: str) -> object:
    """A table's cell holds a list or a mapping as JSON."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{") and not value.lstrip().startswith("{{"):
        return parse_json_cell(value, column, _EXAMPLES[column])
    return [] if value == "" else value
