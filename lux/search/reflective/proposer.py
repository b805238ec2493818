"""Ask for proposals, and let through those that pass the guards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lux.core.replies import Reply
from lux.core.tasks import together
from lux.core.text import shorten
from lux.search.reflective.guards import Guards, SizeLimit
from lux.search.reflective.reader import read_reply
from lux.search.reflective.rejection import Rejected
from lux.search.reflective.request import Request, Requests
from lux.search.workbench import Example, Proposal, Workbench
from lux.spec.optimizer import ReflectiveSpec
from lux.subjects.candidate import Candidate

_ADVICE = {
    "cut off": "Raise the proposer's `max_output_tokens`.",
    "too long": "Raise `max_chars`.",
    "request too long": "Choose a proposer with a longer context, or make fewer files mutable.",
    "failed validation": "Check that the subject itself passes `subject.validate`.",
}


@dataclass(frozen=True, slots=True)
class Offer:
    """A proposal that is worth running."""

    step: str
    child: Candidate
    note: str


class Proposer:
    def __init__(self, bench: Workbench, spec: ReflectiveSpec, start: Candidate) -> None:
        limit = SizeLimit(spec, bench.subject.baseline)
        self._bench = bench
        self._is_hook = spec.function is not None
        self._requests = Requests(bench.subject, limit)
        self._guards = Guards(bench.subject, bench.train, limit)
        self._tried = {start.hash: start.id}
        self._rejections: list[Rejected] = []
        self._complaint = ""
        self.asked = 0

    async def offers(
        self, parent: Candidate, failures: Sequence[Example], width: int, shown: Sequence[Example]
    ) -> list[Offer]:
        """Ask `width` times at once, and read the replies in the order asked. `shown`: all cases so far."""
        traces = self._bench.traces(parent, failures)
        requests = {
            f"proposal-{number + 1}": self._requests.build(parent, traces, number, self._complaint)
            for number in range(self.asked, self.asked + width)
        }
        self.asked += width
        replies = await together(self._bench.propose(step, each.messages) for step, each in requests.items())
        if any(reply.finish == "too_long" for reply in replies):
            self._requests.shrink()
        self._complaint = ""
        offers = [
            await self._offer(step, request, reply, parent, failures, shown)
            for (step, request), reply in zip(requests.items(), replies, strict=True)
        ]
        return [offer for offer in offers if offer is not None]

    async def _offer(
        self,
        step: str,
        request: Request,
        reply: Reply,
        parent: Candidate,
        failures: Sequence[Example],
        shown: Sequence[Example],
    ) -> Offer | None:
        note = ""
        try:
            one_file = self._bench.subject.single_file is not None
            draft = read_reply(reply, request.files, one_file, bare=self._is_hook)
            note = draft.note
            child = self._guards.child(parent, draft.edits, request.files, shown)
            if child.hash in self._tried:
                earlier = f"It is `{self._tried[child.hash]}`."
                raise Rejected("already tried", "this text was proposed before. Try another idea.", earlier)
            if problem := await self._bench.validate(child):
                # The commands may print anything, held-out cases included, so the proposer is not shown it.
                raise Rejected("failed validation", "the files fail their checks.", shorten(problem, 600))
        except Rejected as rejection:
            self._rejections.append(rejection)
            self._complaint = rejection.reason
            answered = tuple(case.id for case in failures)
            self._bench.record(Proposal(step, (parent.id,), None, False, str(rejection), answered, note))
            return None
        child = self._bench.adopt(child)
        self._tried[child.hash] = child.id
        return Offer(step, child, note)

    async def admit(self, parent: Candidate, edits: Mapping[str, str]) -> Candidate | None:
        """For part of a proposal that has already passed."""
        try:
            child = self._guards.child(parent, edits, edits, ())
        except Rejected:
            return None
        if child.hash in self._tried or await self._bench.validate(child):
            return None
        return self._bench.adopt(child)

    def remember(self, candidate: Candidate) -> None:
        self._tried[candidate.hash] = candidate.id

    def forget(self, candidate: Candidate) -> None:
        """It was never judged on its merits, so it may be proposed again."""
        self._tried.pop(candidate.hash, None)

    def all_rejected(self) -> str | None:
        """What to tell the user if no proposal got past the guards."""
        if not self.asked or len(self._rejections) < self.asked:
            return None
        kinds = Counter(rejection.kind for rejection in self._rejections).most_common()
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds)
        example = next(rejection for rejection in self._rejections if rejection.kind == kinds[0][0])
        advice = _ADVICE.get(example.kind, "A stronger model as `optimizer.model` may do better.")
        return f"Every proposal was rejected before evaluation ({counts}). For example, {example} {advice}"
