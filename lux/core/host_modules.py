"""What can be told about a module that the host program imported before lux saw its file."""

from __future__ import annotations

import ast
import struct
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType


def module_paths(module: ModuleType) -> list[Path]:
    """A package's folders, or a plain module's file."""
    names = vars(module)
    return [Path(path) for path in names.get("__path__") or [names.get("__file__")] if path]


def is_outdated(module: ModuleType, path: Path) -> bool:
    """Whether the file was edited after the import. Python keeps no source, so this goes by its traces."""
    if type(module.__loader__) is not SourceFileLoader:
        return False  # Another loader may have rewritten the code, which leaves nothing to compare.
    try:
        tree = ast.parse(path.read_bytes())
        written = set(_nested(compile(tree, path, "exec", dont_inherit=True)))
    except (SyntaxError, ValueError, OSError):
        return True
    if any(code not in written for code in _live_code(module)):
        return True
    try:
        return _is_newer_than_bytecode(path, Path(vars(module).get("__cached__") or ""))
    except (OSError, struct.error):
        return any(vars(module).get(name) != text for name, text in _text_constants(tree).items())


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _live_code(module: ModuleType) -> Iterator[CodeType]:
    for value in list(vars(module).values()):
        for member in vars(value).values() if isinstance(value, type) else [value]:
            if isinstance(member, FunctionType) and member.__code__.co_filename == module.__file__:
                yield member.__code__


def _is_newer_than_bytecode(source: Path, bytecode: Path) -> bool:
    status = source.stat()
    flags, mtime, size = struct.unpack("<4xIII", bytecode.read_bytes()[:16])
    if not flags and (mtime, size) != (int(status.st_mtime) % 2**32, status.st_size % 2**32):
        return True
    return status.st_mtime_ns > bytecode.stat().st_mtime_ns


def _text_constants(tree: ast.Module) -> dict[str, str]:
    constants = {}
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(text))):
                constants[name] = text
    return constants
