"""Import a campaign's own modules: always as they are on disk, and never another campaign's.

Python has one table of modules a process. Each campaign folder has a `Scope`, which puts its own
modules in that table when one of its hooks is made or called, and takes the other folders' out.
"""

from __future__ import annotations

import importlib
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from lux.core.errors import InputError
from lux.core.hook_files import Watch, content_digest, file_digest, is_users
from lux.core.host_modules import is_outdated, module_paths

_lock = threading.RLock()
_scopes: dict[Path, Scope] = {}
_calling: ContextVar[Scope | None] = ContextVar("lux_hook_scope", default=None)


class Scope:
    _entered: Scope | None = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.top_names: set[str] = set()
        """The top-level modules that its hooks are known to import from the folder."""
        self.imported: set[str] = set()
        """The modules that lux imported for it, and that are now in Python's table."""
        self.digests: dict[Path, str | None] = {}
        """The files behind its modules, as they were when those were imported."""
        self._since = time.time_ns()
        self._parked: dict[str, ModuleType] = {}
        self._displaced: dict[str, ModuleType] = {}
        self._on_path = False

    @staticmethod
    def of(folder: Path) -> Scope:
        with _lock:
            if _Finder not in sys.meta_path:
                sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
            return _scopes.setdefault(folder, Scope(folder))

    def prepare(self, modules: Mapping[str, Path], watch: Watch) -> None:
        """Make sure that importing these modules gives the code that `watch` has seen."""
        with _lock:
            names = {name.partition(".")[0] for name in modules}
            self._refuse_taken(names)
            self.top_names |= names
            importlib.invalidate_caches()
            self._enter()
            if self._is_stale(modules, watch):
                # Any module may hold something from the one that changed, so all of them go.
                self._take([*self.imported, *_within(self.top_names)])
                self.imported, self.digests, self._since = set(), {}, time.time_ns()
            self.digests |= watch.digests

    @contextmanager
    def entered(self) -> Iterator[None]:
        if Scope._entered is not self:
            with _lock:
                self._enter()
        token = _calling.set(self)
        try:
            yield
        finally:
            _calling.reset(token)

    def _refuse_taken(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            module = sys.modules.get(name)
            installed = module and not self._provides(module) and not all(map(is_users, module_paths(module)))
            if installed or name in sys.stdlib_module_names or name == "lux":
                raise InputError(f"Your module `{name}` has the name of one that Python has. Rename it.")

    def _provides(self, module: ModuleType) -> bool:
        base = self.folder.joinpath(*module.__name__.split("."))
        own = (base.resolve(), base.with_name(f"{base.name}.py").resolve())
        return any(path.resolve() in own for path in module_paths(module))

    def _holds(self, module: ModuleType) -> bool:
        return any(self.folder in path.parents for path in module_paths(module))

    def _is_stale(self, modules: Mapping[str, Path], watch: Watch) -> bool:
        if any(file_digest(path) != digest for path, digest in self.digests.items()):
            return True
        if self.imported and any(
            p.stat().st_ctime_ns > self._since for p in watch.matched - set(self.digests)
        ):
            return True
        unseen = ((sys.modules.get(name), path) for name, path in modules.items() if path not in self.digests)
        return any(module and is_outdated(module, path) for module, path in unseen)

    def _enter(self) -> None:
        for other in _scopes.values():
            if other is not self:
                other._leave()
        foreign = {n for n in self.top_names if n in sys.modules and not self._provides(sys.modules[n])}
        self._displaced |= self._take(_within(foreign))
        returning = {name: module for name, module in self._parked.items() if name not in sys.modules}
        sys.modules.update(returning)
        self.imported.update(returning)
        self._parked = {}
        if str(self.folder) not in sys.path:
            # Last, so that a stray `email.py` there cannot break the libraries that lux imports late.
            sys.path.append(str(self.folder))
            self._on_path = True
        Scope._entered = self

    def _leave(self) -> None:
        # The host program may since have put a module of its own under one of these names.
        own = [name for name in list(self.imported) if name in sys.modules and self._holds(sys.modules[name])]
        self._parked |= self._take(own)
        self.imported = set()
        sys.modules.update(self._displaced)
        self._displaced = {}
        if self._on_path and str(self.folder) in sys.path:
            sys.path.remove(str(self.folder))
        self._on_path = False

    @staticmethod
    def _take(names: Iterable[str]) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in names if name in sys.modules}


def _within(top_names: set[str]) -> list[str]:
    return [name for name in list(sys.modules) if name.partition(".")[0] in top_names]


class _Finder:
    """Stands before Python's own path finder, and claims what lies in the campaign's folder."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        calling = _calling.get()
        scope = calling or Scope._entered
        if scope is None:
            return None
        known = name.partition(".")[0] in scope.top_names
        spec = PathFinder.find_spec(name, [str(scope.folder)] if calling and known and not path else path)
        if spec is None:
            return None
        place = Path(spec.origin or next(iter(spec.submodule_search_locations or ["/"])))
        if scope.folder in place.parents and (known or is_users(place)):
            scope.imported.add(name)
            if spec.origin and isinstance(spec.loader, SourceFileLoader):
                spec.loader = _SourceOnlyLoader(name, spec.origin, scope)
            elif spec.origin is None:
                spec.submodule_search_locations = list(spec.submodule_search_locations or ())
        return spec


class _SourceOnlyLoader(SourceFileLoader):
    """Neither writes bytecode nor trusts it: Python's check misses an edit made within a second."""

    def __init__(self, name: str, path: str, scope: Scope) -> None:
        super().__init__(name, path)
        self._digests = scope.digests

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        self._digests.setdefault(Path(self.path), content_digest(source))
        return compile(source, self.path, "exec", dont_inherit=True)
