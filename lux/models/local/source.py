"""Finds a model by name, and keeps its converted copy in the user's cache."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path

from filelock import FileLock

from lux.core.atomic import sync_folder, write_atomically
from lux.core.errors import InputError
from lux.core.hashing import digest
from lux.core.text import missing_file
from lux.models.local import files, hub
from lux.models.local.chat import Chat
from lux.models.local.convert import convert, read_architecture

# Raise the number whenever the same weights would convert to a model that replies differently.
_CONVERSION = "int8/1"
_HUB_NAME = re.compile(r"(\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(\w[\w./-]*))?", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")

Notify = Callable[[str], None]


def cache_folder() -> Path:
    stated = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (stated if stated.is_absolute() else Path.home() / ".cache") / "lux" / "models"


def find_source(name: str, campaign_folder: Path) -> HubSource | FolderSource:
    """A folder wins over a hub model of the same name. Makes no request."""
    path = campaign_folder / os.path.expanduser(name)  # noqa: PTH111 (Path raises for an unknown user)
    if path.is_dir():
        return FolderSource(name, path.resolve())
    if path.is_file():
        raise InputError(f"`{name}` is a file. Name the model's folder. For GGUF, use `provider: ollama`.")
    if match := _HUB_NAME.fullmatch(name):
        return HubSource(name, match[1], match[2] or "main")
    raise InputError(f"{missing_file(path, name)} A model is a folder, or a Hugging Face id: `owner/name`.")


class FolderSource:
    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self._folder = folder
        self._converted = (folder / files.RUNTIME_WEIGHTS).is_file()
        self.quantisation = "as stored" if self._converted else _CONVERSION

    @cached_property
    def revision(self) -> str:
        """A hash of the files that shape a reply."""
        if self._converted:
            needed = [files.RUNTIME_WEIGHTS, "vocabulary.json"]
        else:
            read_architecture(self._folder, self._name)
            needed = files.weight_files(self._folder)
        needed += [files.CONFIG, files.TOKENIZER, files.TOKENIZER_CONFIG]
        if missing := [file for file in needed if not (self._folder / file).is_file()]:
            raise InputError(
                f"The model folder `{self._name}` lacks {', '.join(missing)}. Copy them into it."
            )
        paths = {file: self._folder / file for file in (*needed, *files.CHAT_FILES, files.SOURCE_CONFIG)}
        hashes = {file: _hash(path, _stamp(path)) for file, path in paths.items() if path.is_file()}
        return digest("model-folder/1", hashes)

    def prepare(self, notify: Notify) -> Path:
        """The CTranslate2 folder."""
        revision = self.revision
        return self._folder if self._converted else _converted(self._name, revision, self._checked, notify)

    def _checked(self) -> Path:
        Chat(self._folder, self._name)
        return self._folder


class HubSource:
    quantisation = _CONVERSION

    def __init__(self, name: str, repository: str, wanted: str) -> None:
        self._name = name
        self._repository = repository
        self._wanted = wanted

    @cached_property
    def revision(self) -> str:
        """The commit. It is looked up once and remembered, so a branch that moves changes no result."""
        pin = cache_folder() / "revisions" / f"{self._repository}@{self._wanted}".replace("/", "--")
        if pin.is_file() and _COMMIT.fullmatch(commit := pin.read_text(errors="replace").strip()):
            return commit
        folder = self._need(self._wanted, files.CONFIG).parent
        read_architecture(folder, self._name)
        pin.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(pin, folder.name.encode())
        return folder.name

    def prepare(self, notify: Notify) -> Path:
        """The CTranslate2 folder."""
        return _converted(self._name, self.revision, lambda: self._download(notify), notify)

    def _download(self, notify: Notify) -> Path:
        notify(f"Downloading {self._name} from the Hugging Face hub. This happens once.")
        folder = self._need(self.revision, files.CONFIG).parent
        for file in (files.TOKENIZER, files.TOKENIZER_CONFIG):
            self._need(self.revision, file)
        for file in (files.GENERATION_CONFIG, files.TEMPLATE, files.WEIGHTS_INDEX):
            hub.download(self._repository, self.revision, file)
        Chat(folder, self._name)  # A model that cannot chat is refused before its weights are fetched.
        for file in files.weight_files(folder):
            self._need(self.revision, file)
        return folder

    def _need(self, revision: str, file: str) -> Path:
        path = hub.download(self._repository, revision, file)
        if path is None and file == files.CONFIG:
            raise hub.unknown_model(self._name)
        if path is None:
            raise InputError(f"The model `{self._name}` has no {file}. {files.USE_OLLAMA}")
        return path


def _converted(name: str, revision: str, fetch: Callable[[], Path], notify: Notify) -> Path:
    target = cache_folder() / digest("converted-model/1", revision, _CONVERSION)
    if target.is_dir():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.is_dir():
            source = fetch()
            notify(f"Converting {name} to int8, into {target}. This happens once.")
            _convert_atomically(source, target, name)
    return target


def _convert_atomically(source: Path, target: Path, name: str) -> None:
    scratch = target.with_suffix(".partial")
    shutil.rmtree(scratch, ignore_errors=True)  # Left by a process that was killed.
    scratch.mkdir()
    try:
        convert(source, scratch, name)
        for path in scratch.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        sync_folder(scratch)
        scratch.rename(target)
        sync_folder(target.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=256)
def _hash(path: Path, stamp: tuple[int, ...]) -> str:
    """`stamp` is there to tell the cache when the file has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
