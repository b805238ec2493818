"""A function of the user's, named as `module:function`."""

from __future__ import annotations

import asyncio
import importlib
import inspect
import os
import re
import traceback
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from types import ModuleType

from lux.core.errors import InputError, Paused, nearest, suggest
from lux.core.hashing import digest
from lux.core.hook_files import Watch, import_roots, is_users, local_modules, matching_files
from lux.core.hook_modules import Scope
from lux.core.secrets import redact
from lux.core.text import shorten, storable
from lux.core.threads import on_thread

_NAME = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")


class HookFailed(Exception):
    """The hook raised. The message reads `TypeName: message (file:line)`."""


class HookTimedOut(HookFailed):
    """The hook did not return in time. A plain function cannot be stopped, and runs on unheard."""


class Hook:
    """Making one imports it, or raises `InputError`."""

    def __init__(self, name: str, folder: Path, depends_on: Sequence[str] = ()) -> None:
        if not _NAME.fullmatch(name):
            raise InputError(f"`{name}` names no function. Write `module:function`, such as `app:answer`.")
        self.name = name
        self._folder = Path(folder).resolve()
        self._scope = Scope.of(self._folder)
        module_name, _, attribute = name.partition(":")
        if unmatched := [pattern for pattern in depends_on if not matching_files(pattern, self._folder)]:
            advice = "Write it from the campaign's folder."
            raise InputError(
                *(f"`depends_on`: `{pattern}` matches no file. {advice}" for pattern in unmatched)
            )
        self._watch = Watch(self._folder, depends_on)
        module = self._import(module_name)
        self._function = _function(module, attribute)
        self._is_async = inspect.iscoroutinefunction(self._function)
        self.identity = self._identify(module)
        """A digest of its name and of all the files that it depends on."""

    def verify(self) -> None:
        """Raise `Paused` if those files are no longer what `identity` names."""
        if path := self._watch.changed():
            raise Paused(
                "code_changed",
                f"`{self._relative(path)}`, which `{self.name}` depends on, changed during the run. "
                "Undo the edit to go on with this run, or run the campaign again to begin a new one.",
            )

    async def call(self, *args: object, timeout: float | None = None) -> object:
        limit = asyncio.timeout(timeout)
        try:
            async with limit:
                with self._scope.entered():
                    result = self._call(args) if self._is_async else await on_thread(lambda: self._call(args))
                    result = await self._awaited(result) if inspect.isawaitable(result) else result
        except (TimeoutError, HookFailed):
            if not limit.expired():
                raise
        # A coroutine may answer its cancellation by returning, or by raising something else.
        if limit.expired():
            raise HookTimedOut(
                f"`{self.name}` gave no answer in {timeout:g} s. Raise `timeout` if it needs more."
            )
        return result

    def _call(self, args: Sequence[object]) -> object:
        try:
            return self._function(*args)
        except BaseException as error:
            raise HookFailed(self._describe(error)) from error

    async def _awaited(self, result: Awaitable[object]) -> object:
        try:
            return await result
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            raise HookFailed(self._describe(error)) from error

    def _import(self, name: str) -> ModuleType:
        modules = {} if name == "__main__" else local_modules(name, [self._folder])
        self._watch.add(modules.values())
        self._scope.prepare(modules, self._watch)
        try:
            with self._scope.entered():
                return importlib.import_module(name)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise InputError(self._import_fault(name, error)) from error

    def _import_fault(self, name: str, error: BaseException) -> str:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{name}.".startswith(f"{missing}."):
            *package, last = missing.split(".")
            beside = self._folder.joinpath(*package)
            match = nearest(last, (path.stem for path in [*beside.glob("*.py"), *beside.glob("*/")]))
            file = f"{name.replace('.', '/')}.py"
            advice = f"Did you mean `{'.'.join([*package, match])}`?" if match else f"Put `{file}` there."
            if name.endswith(".py"):
                advice = "Leave out `.py`."
            return f"There is no module `{name}` in the campaign's folder. {advice}"
        advice = "Mend it."
        if missing:
            advice = "Install that package where lux is installed."
        elif isinstance(error, SystemExit):
            advice = 'Put the script\'s own work under `if __name__ == "__main__":`.'
        return f"Importing `{name}` fails with {self._describe(error)}. {advice}"

    def _identify(self, module: ModuleType) -> str:
        name = self.name.partition(":")[0]
        file = vars(module).get("__file__")
        if not file:
            raise InputError(f"lux cannot tell when `{self.name}` changes. Define it in a `.py` file.")
        self._watch.add(local_modules(name, import_roots(self._folder)).values())
        labels = {path: self._relative(path) for path in self._watch.digests}
        own = Path(file).resolve()
        if own not in map(Path.resolve, labels):
            # It is installed, or it is the running script. Where it lies is no part of its behaviour.
            imported = local_modules(own.stem, [own.parent]) if name == "__main__" else {}
            labels |= {path: f"<{key}>" for key, path in imported.items()} | {own: f"<{name}>"}
            self._watch.add(labels)
        return digest(
            "hook/1", self.name, {label: self._watch.digests[path] for path, label in labels.items()}
        )

    def _describe(self, error: BaseException) -> str:
        places = [(Path(f.f_code.co_filename), line) for f, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            places.append((Path(error.filename), error.lineno))
        own = [(path, line) for path, line in places if path.is_absolute() and is_users(path)]
        own = [place for place in own if self._folder in place[0].parents] or own
        where = f"{self._relative(own[-1][0])}:{own[-1][1]}" if own else self.name
        text = shorten(redact(_message(error)), 1000)
        return f"{type(error).__name__}{': ' if text else ''}{text} ({where})"

    def _relative(self, path: Path) -> str:
        return storable(os.path.relpath(path, self._folder))


def _function(module: ModuleType, attribute: str) -> Callable[..., object]:
    found: object = module
    for part in attribute.split("."):
        try:
            found = getattr(found, part)
        except Exception:
            members = vars(found) if hasattr(found, "__dict__") else {}
            names = [name for name, value in members.items() if callable(value) and not name.startswith("_")]
            raise InputError(f"`{module.__name__}` has no `{attribute}`. {suggest(part, names)}") from None
    if not callable(found):
        raise InputError(f"`{module.__name__}:{attribute}` is a {type(found).__name__}. Name a function.")
    return found


def _message(error: BaseException) -> str:
    try:
        return storable(str(error.msg if isinstance(error, SyntaxError) else error))
    except Exception:
        return ""
