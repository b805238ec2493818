"""Why a proposal is not worth a single call."""

from __future__ import annotations


class Rejected(Exception):
    """`reason` goes to the lineage and back to the proposer; `detail` goes to the lineage only."""

    def __init__(self, kind: str, explanation: str, detail: str = "") -> None:
        self.kind = kind
        self.reason = f"{kind}: {explanation}"
        super().__init__(f"{self.reason} {detail}".rstrip())
