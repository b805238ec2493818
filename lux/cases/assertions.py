"""Which assertions grade a case: its own, else the defaults, else equality with `expected`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lux.cases.findings import Findings
from lux.cases.json_file import parse_json_cell
from lux.cases.request import CaseRequest
from lux.cases.rows import Row, plain
from lux.core.errors import Location
from lux.core.yaml_source import YamlList, YamlMap
from lux.spec.cases import AssertionSpec


@dataclass(frozen=True, slots=True)
class Grading:
    assertions: tuple[AssertionSpec, ...]
    placeholders: dict[str, Location]


class AssertionReader:
    """Parses each distinct list of assertions once, so that cases share the objects."""

    def __init__(self, request: CaseRequest, findings: Findings) -> None:
        self._request = request
        self._findings = findings
        self._by_cell: dict[str, Grading | None] = {}
        written = request.defaults.assertions
        places = [request.locate(("defaults", "assertions", index)) for index in range(len(written))]
        self.defaults = self.parse(written, places) if written else None

    def for_row(self, row: Row) -> Grading | None:
        """None if nothing can grade the case."""
        if "assertions" in row.values and (own := self._own(row.values["assertions"], row.where)):
            return own
        return self.defaults or (self._implicit if "expected" in row.values else None)

    @cached_property
    def _implicit(self) -> Grading:
        equals = {"type": "equals", "value": "{{ expected }}", "normalize": True}
        return self.parse([equals], [self._request.locate(("cases",))])

    def _own(self, written: object, where: Location) -> Grading | None:
        if isinstance(written, str):
            if written not in self._by_cell:
                self._by_cell[written] = self._from_cell(written, where)
            return self._by_cell[written]
        if isinstance(written, YamlList):
            return self.parse(written, [Location(where.file, line) for line in written.lines])
        items = written if isinstance(written, list | tuple) else [written]
        return self.parse(items, [where] * len(items))

    def _from_cell(self, cell: str, where: Location) -> Grading | None:
        with self._findings.collect(where, kind="assertions cell"):
            written = parse_json_cell(cell, "assertions")
            if written is None or written == []:
                return None
            return self._own(written if isinstance(written, list) else [written], where)
        return Grading((), {})

    def parse(self, written: Sequence[object], places: Sequence[Location]) -> Grading:
        assertions: list[AssertionSpec] = []
        placeholders: dict[str, Location] = {}
        ids: Counter[str | None] = Counter()
        for item, where in zip(written, places, strict=True):
            with self._findings.collect(where):
                # YAML keeps its lines, and its unquoted scalars for the assertion's own keys to type.
                raw = item if isinstance(item, YamlMap) else plain(item)
                assertion = self._request.parse_assertion(raw, where)
                assertions.append(assertion)
                for name in assertion.placeholders():
                    placeholders.setdefault(name, where)
                ids[assertion.id] += 1
                if assertion.id is not None and ids[assertion.id] == 2:
                    self._findings.refuse(where, f"Two assertions have the id `{assertion.id}`. Rename one.")
        return Grading(tuple(assertions), placeholders)
