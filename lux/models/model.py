"""A model that can be asked only through the cashier."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, cast

from lux.core.hashing import digest
from lux.core.money import Usage
from lux.core.replies import Message, Reply
from lux.ledger.ledger import Purpose
from lux.ledger.prices import tariff_for
from lux.models.metered import Call, Cashier, Meter
from lux.models.provider import PROVIDERS, Setting
from lux.spec.model import ModelSpec
from lux.store.rows import Result

if TYPE_CHECKING:
    from lux.models.http import HttpProvider
    from lux.models.tool_use import ToolUse


class Model:
    def __init__(self, spec: ModelSpec, setting: Setting) -> None:
        self.spec = spec
        self._provider = PROVIDERS.get(spec.provider)(spec, setting)
        self.identity = digest("model/1", spec.provider, self._provider.identity())

    @cached_property
    def meter(self) -> Meter:
        return Meter(
            label=self.spec.label,
            endpoint=self._provider.endpoint,
            tariff=self._provider.tariff if hasattr(self._provider, "tariff") else tariff_for(self.spec),
            call_limit=getattr(self._provider, "call_limit", None),
            max_retries=self.spec.max_retries,
            hook=getattr(self._provider, "hook", None),
            own_concurrency=self._provider.wanted_concurrency,
        )

    def check(self) -> None:
        self._provider.check()

    def ceiling(self, messages: Sequence[Message]) -> Usage | None:
        return self._provider.ceiling(messages)

    async def ask(
        self,
        cashier: Cashier,
        key: str,
        purpose: Purpose,
        write: Callable[[], Sequence[Message]],
        amend: Callable[[Reply, float], Reply] | None = None,
    ) -> tuple[Result, bool]:
        """`write` makes the messages, and is not called for a result that is already stored."""
        provider = self._provider
        call = Call(
            key, purpose, lambda: provider.ceiling(write()), lambda: provider.complete(write()), amend
        )
        return await cashier.obtain(self.meter, call)

    def tools_ceiling(self, use: ToolUse) -> Usage:
        return cast("HttpProvider", self._provider).tools_ceiling(use)

    async def ask_with_tools(
        self, cashier: Cashier, key: str, purpose: Purpose, use: ToolUse
    ) -> tuple[Result, bool]:
        """For the HTTP providers only."""
        provider = cast("HttpProvider", self._provider)
        call = Call(
            key, purpose, lambda: provider.tools_ceiling(use), lambda: provider.complete_with_tools(use)
        )
        return await cashier.obtain(self.meter, call)

    async def close(self) -> None:
        await self._provider.close()
