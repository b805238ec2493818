"""Check the columns that cases have against the names that the campaign uses."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from lux.cases.columns import RESERVED, column_key
from lux.cases.findings import Findings
from lux.cases.request import CaseRequest
from lux.cases.rows import Row
from lux.core.errors import Location, nearest, suggest
from lux.core.templates import near_misses, placeholders

_ANSWER_WORDS = ("expect", "answer", "label", "target", "gold", "truth", "ideal", "reference", "output")
_CLASS_WORDS = ("category", "class", "intent", "response", "completion", "result")
_ESCAPE = "For the braces as text, write `\\{{`."


class Columns:
    """Every column of every case."""

    def __init__(self, rows: Sequence[Row], request: CaseRequest, findings: Findings) -> None:
        self._findings = findings
        self._names: dict[str, str] = {}
        self._advice: dict[tuple[str, bool], str] = {}
        self._grading_advice: dict[frozenset[str], str] = {}
        for row in rows:
            self._check_supported(row)
            if not row.names.keys() <= self._names.keys():
                self._names.update({key: name for key, name in row.names.items() if key not in self._names})
        self.hidden = {column_key(name): name for name in request.hidden if column_key(name) not in RESERVED}
        self.visible = {
            key: name for key, name in self._names.items() if key not in RESERVED and key not in self.hidden
        }
        # With no case read, every name would seem to be a mistake.
        self._any_rows = bool(rows)
        self._check_hidden(request)

    def check_asked(self, placeholders: Mapping[str, Location], row: Row | None) -> bool:
        """Whether a prompt or the subject may use these names, and `row` has them all."""
        fits = [self._check(name, where, row, graded=False) for name, where in placeholders.items()]
        return all(fits)

    def check_graded(self, placeholders: Mapping[str, Location], row: Row | None) -> None:
        for name, where in placeholders.items():
            self._check(name, where, row, graded=True)

    def check_syntax(self, prompt: str, where: Location) -> None:
        """Refuse a prompt that tries to use a column in a way that would be sent as it stands."""
        for written, name in near_misses(prompt):
            if column_key(name) in self.visible:
                placeholder = f"{{{{ {name} }}}}"
                advice = (
                    f"Write `{placeholder}`."
                    if placeholders(placeholder)
                    else "Rename the column: start with a letter, and use letters, digits, spaces and `_`."
                )
                self._findings.refuse(where, f"`{written}` would be sent unfilled. {advice}")

    def __contains__(self, key: str) -> bool:
        return key in self._names

    def how_to_grade(self, asked: frozenset[str]) -> str:
        """Advice for cases with no `expected` column. `asked` holds the keys that their prompt uses."""
        if asked not in self._grading_advice:
            likely = self._likely_answer(asked)
            first = f"If `{likely}` holds the answer, rename it to `expected`" if likely else "Add `expected`"
            self._grading_advice[asked] = f"{first}, or set `defaults.assertions` in the campaign."
        return self._grading_advice[asked]

    def _likely_answer(self, asked: Iterable[str]) -> str | None:
        taken = RESERVED.union(asked)
        spare = {key: name for key, name in self._names.items() if key not in taken}
        for word in _ANSWER_WORDS + _CLASS_WORDS:
            if name := next((name for key, name in spare.items() if word in key), None):
                return name
        only_spare = len(spare) == 1 and len(self.visible) > 1
        return next(iter(spare.values())) if only_spare else nearest("expected", spare.values())

    def _check(self, name: str, where: Location, row: Row | None, *, graded: bool) -> bool:
        key = column_key(name)
        for_grading = graded and (key in self.hidden or key == "expected") and key in self._names
        if key in self.visible or for_grading:
            if row is None or key in row.values:
                return True
            message = f"This case has no `{name}`, which `{{{{ {name} }}}}` at {where} needs. Add it."
            self._findings.refuse(row.where, message, kind=f"lacks {key}")
            return False
        if (name, graded) not in self._advice:
            self._advice[name, graded] = self._why_not(name, graded)
        if self._advice[name, graded]:
            self._findings.refuse(where, self._advice[name, graded])
        return False

    def _why_not(self, name: str, graded: bool) -> str:
        key, shown = column_key(name), f"`{{{{ {name} }}}}`"
        if not graded and (key == "expected" or key in self.hidden):
            return f"{shown} would leak to the model what only grading may see. Remove it."
        if key in RESERVED and key != "expected":
            return f"{shown} cannot be filled: `{key}` is a reserved field. Give the column another name."
        if not self._any_rows:
            return ""
        if key == "expected":
            likely = self._likely_answer(())
            advice = f"Rename `{likely}` to `expected`." if likely else "Add that column."
            return f"{shown} names no column of the cases. {advice}"
        usable = [*self.visible.values()]
        if graded:
            usable += [*self.hidden.values(), *(["expected"] if "expected" in self._names else [])]
        return f"{shown} names no column of the cases. {suggest(name, usable)} {_ESCAPE}"

    def _check_hidden(self, request: CaseRequest) -> None:
        for index, name in enumerate(request.hidden):
            where = request.locate(("hidden", index))
            if column_key(name) == "prompt":
                self._findings.refuse(where, "`prompt` is what the model is sent, so it cannot be hidden.")
            elif self._any_rows and column_key(name) not in self._names:
                advice = suggest(name, self.visible.values())
                self._findings.refuse(where, f"`hidden` names `{name}`, which is no column. {advice}")

    def _check_supported(self, row: Row) -> None:
        for key, value in row.values.items():
            if key.startswith("__expected"):
                message = (
                    f"`{row.names[key]}` is promptfoo's syntax, which is not supported yet. "
                    "Put the answer in `expected`, or checks as JSON in `assertions`."
                )
            elif key in ("assert", "assertion") and isinstance(value, list | dict):
                message = f"`{row.names[key]}` would not be checked. Did you mean `assertions`?"
            else:
                continue
            self._findings.refuse(row.where, message)
