"""Place each case in a split, and never one cluster in two."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from glob import has_magic

from lux.cases.case import SPLITS, Case, Split
from lux.cases.clusters import Cluster, find_clusters
from lux.cases.columns import folded
from lux.cases.drafts import Draft
from lux.cases.findings import Findings
from lux.cases.request import CaseRequest
from lux.cases.shares import settle_shares, split_by_share
from lux.core.errors import suggest
from lux.spec.cases import Selector


class Splitter:
    def __init__(self, drafts: Sequence[Draft], request: CaseRequest, findings: Findings) -> None:
        self._drafts = drafts
        self._request = request
        self._findings = findings
        # After an earlier problem, a tag or a split that seems to be missing may only be unread.
        self._all_read = not findings.refusals
        self._parts: dict[Split, Selector | float] = {
            split: part for split in SPLITS if (part := getattr(request.splits, split, None)) is not None
        }
        self._chosen = {index: draft.named_split for index, draft in enumerate(drafts) if draft.named_split}
        self._has_column = bool(self._chosen)

    def place(self) -> tuple[Case, ...]:
        """The cases, in file order."""
        self._check_column()
        for split, part in self._parts.items():
            if isinstance(part, Selector):
                self._select(split, part)
        shares = self._shares()
        placed: dict[int, Case] = {}
        for cluster in find_clusters(self._drafts):
            if side := self._chosen_for(cluster) or self._by_share(cluster, shares):
                for index in cluster.members:
                    placed[index] = self._drafts[index].placed(side, cluster.name)
        return tuple(placed[index] for index in sorted(placed))

    def _check_column(self) -> None:
        if not self._has_column or not self._all_read:
            return
        blank = [draft for draft in self._drafts if not draft.named_split]
        if not self._parts:
            for draft in blank:
                message = "This case has no `split`, but others do. Fill it in, or set `splits` for the rest."
                self._findings.refuse(draft.where, message, kind="blank split")
        elif not blank and not all(isinstance(part, Selector) for part in self._parts.values()):
            self._findings.refuse(
                self._request.locate(("splits",)),
                "The `split` column places every case, so these shares would do nothing. "
                "Remove `splits`, or the column.",
            )

    def _shares(self) -> Mapping[Split, float]:
        if self._parts or self._request.default_shares is not None:
            with self._findings.collect(self._request.locate(("splits",))):
                return settle_shares(self._parts, self._request.default_shares)
        return {"all": 1}

    def _select(self, split: Split, selector: Selector) -> None:
        for index in sorted(self._tagged(split, selector.tags) | self._with_ids(split, selector.ids)):
            other = self._chosen.setdefault(index, split)
            if other != split:
                draft, rule = self._drafts[index], self._request.locate(("splits", split))
                message = f"Case `{draft.id}` is in {other}, and {rule} puts it in {split}. Keep it in one."
                self._findings.refuse(draft.where, message, kind="two splits")

    def _tagged(self, split: Split, tags: Sequence[str]) -> set[int]:
        by_tag: dict[str, list[int]] = {}
        for index, draft in enumerate(self._drafts):
            for tag in draft.tags:
                by_tag.setdefault(folded(tag), []).append(index)
        for tag in tags:
            if folded(tag) not in by_tag:
                self._matches_nothing(split, f"No case has the tag `{tag}`.", tag, list(by_tag))
        return {index for tag in tags for index in by_tag.get(folded(tag), ())}

    def _with_ids(self, split: Split, patterns: Sequence[str]) -> set[int]:
        by_id = {draft.id: index for index, draft in enumerate(self._drafts)}
        selected: set[int] = set()
        for pattern in patterns:
            matches = [by_id[pattern]] if pattern in by_id else []
            if not matches and has_magic(pattern):
                matches = [index for name, index in by_id.items() if fnmatchcase(name, pattern)]
            if not matches:
                self._matches_nothing(split, f"No case's id matches `{pattern}`.", pattern, list(by_id))
            selected.update(matches)
        return selected

    def _matches_nothing(self, split: Split, message: str, name: str, valid: list[str]) -> None:
        if self._all_read:
            advice = suggest(name, valid[:1000])
            self._findings.refuse(self._request.locate(("splits", split)), f"{message} {advice}")

    def _chosen_for(self, cluster: Cluster) -> Split | None:
        """The split that the column or a selector gives to any of the cluster's cases."""
        chosen = [index for index in cluster.members if index in self._chosen]
        if not chosen:
            return None
        first, split = self._drafts[chosen[0]], self._chosen[chosen[0]]
        for index in cluster.members:
            draft, other = self._drafts[index], self._chosen.get(index)
            if other == split:
                continue
            bond = f"{'input' if draft.likeness == first.likeness else 'cluster'} with {first.where}"
            if other is None:
                self._findings.note(draft.where, f"Put in {split}: it shares its {bond}.", kind="follows")
            else:
                message = f"This {other} case shares its {bond}, which is in {split}. Put both in one split."
                self._findings.refuse(draft.where, message, kind="overlap")
        return split

    def _by_share(self, cluster: Cluster, shares: Mapping[Split, float]) -> Split | None:
        if shares:
            return split_by_share(cluster.name, shares, self._request.seed)
        for index in cluster.members:
            self._findings.note(self._drafts[index].where, "Left out: no split selects this case.")
        return None
