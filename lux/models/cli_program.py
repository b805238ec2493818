"""An installed agent program: where it is, its version, its login, and what its errors mean."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

from lux.core.endpoints import SERVICES, base_url
from lux.core.errors import InputError
from lux.core.secrets import remember
from lux.core.text import shorten
from lux.ledger.prices import Tariff, tariff_for
from lux.models import wire
from lux.models.failures import Caller, ServerError, classify, quoted
from lux.models.provider import Blocked, CallFailed, InDoubt, Refused, TooLong
from lux.spec.cli_agents import OWN_CHOICE, CliParams
from lux.spec.model import ModelSpec

_VERSION = re.compile(r"\d+\.\d+\.\d+\S*")
_VERSION_SECONDS = 60
_SETTINGS = ("ANTHROPIC_", "CLAUDE", "CODEX_", "OPENAI_", "XDG_", "MAX_THINKING_TOKENS", "MCP_")
_TO_RUN_AT_ALL = re.compile(
    r"PATH|LANG|LC_\w+|TZ|TMPDIR|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
)
_PLAN_USED_UP = re.compile(
    r"(usage|weekly|session) limit|hit your .{0,20}limit|quota exceeded", re.IGNORECASE
)
_NEVER_SENT = re.compile(r"ECONNREFUSED|ENOTFOUND|connection ?(refused|failed)|dns error", re.IGNORECASE)
_NO_ROOM = re.compile(r"prompt is too long|context window", re.IGNORECASE)


@dataclass(frozen=True)
class Login:
    """All of the user's set-up that the program gets."""

    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    file: bytes | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for secret in self.secrets:
            remember(secret)


class Program:
    """Making one needs no login, and a program that is missing is only found out by `check`."""

    title: ClassVar[str]
    usual_command: ClassVar[str]
    package: ClassVar[str]
    service: ClassVar[str]
    how_to_log_in: ClassVar[str]

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        self.spec = spec
        self.params = CliParams(**spec.params)
        self.model = None if spec.name == OWN_CHOICE else spec.name
        url = base_url(self.service, spec.base_url)
        self.gateway = None if url == SERVICES[self.service].url else url
        self.written = self.params.command or (self.usual_command,)
        first, *rest = self.written
        found = shutil.which(str(folder / os.path.expanduser(first)) if "/" in first else first)  # noqa: PTH111
        words = (str(folder / word) if os.path.isfile(folder / word) else word for word in rest)  # noqa: PTH113
        self.argv = (os.path.abspath(found), *words) if found else ()  # noqa: PTH100 (links stay as they are)
        self.version = self._version_now()

    def identity(self) -> Mapping[str, object]:
        return {
            "program": self.spec.provider,
            "version": self.version,
            "arguments": self.written[1:],
            "model": self.model,
            "gateway": self.gateway,
        }

    @property
    def tariff(self) -> Tariff | None:
        """Without tiers: they go by one request's size, and a program reports only the sum of many."""
        tariff = tariff_for(self.spec.model_copy(update={"provider": self.service, "params": {}}))
        return tariff and replace(tariff, tiers=())

    def check_installed(self) -> None:
        if not self.argv:
            raise InputError(
                f"Cannot find `{self.written[0]}`. Install {self.title} (`npm install -g {self.package}`), "
                "or give its path as `command`."
            )
        if self.version is None:
            raise InputError(f"`{shlex.join(self.argv)} --version` gives no version. Reinstall {self.title}.")

    def login(self) -> Login:
        """Read afresh each time, as the user's own sessions renew it. Raises `InputError`."""
        raise NotImplementedError

    def ready(self) -> Login:
        """For each call. Raises `Blocked`."""
        if (now := self._version_now()) != self.version:
            raise Blocked(
                "code_changed",
                f"{self.title} went from {self.version} to {now or 'missing'} during the run. "
                "Put the old version back to go on, or run the campaign again to begin a new run.",
            )
        try:
            return self.login()
        except InputError as error:
            raise Blocked("bad_key", str(error)) from None

    def key(self, *usual: str) -> tuple[str, str] | None:
        """The first of these variables that is set, unless the campaign names another, and its value."""
        for name in [self.spec.api_key_env] if self.spec.api_key_env else usual:
            if value := os.environ.get(name, "").strip():
                return name, value
        if self.spec.api_key_env:
            raise InputError(f"{self.title} needs a key, and ${self.spec.api_key_env} is not set. Set it.")
        return None

    def stored_login(self, variable: str, usual_folder: str, name: str) -> Mapping[str, object]:
        path = Path(os.environ.get(variable) or Path.home() / usual_folder, name)
        try:
            return wire.fields(wire.parse(path.read_bytes()))
        except OSError:
            return {}

    def no_login(self, why: str = "has no login") -> InputError:
        return InputError(f"{self.title} {why}. {self.how_to_log_in}")

    def failure(self, status: int | None, message: str) -> CallFailed:
        """What the program's last word means, had nothing been billed before it."""
        said = f"{self.title} says: {quoted(message)}"
        if _PLAN_USED_UP.search(message):
            return Blocked("no_credit", f"{said} Go on when the limit has been reset.")
        if _NO_ROOM.search(message):
            return TooLong(said)
        if status == 401:
            return Blocked("bad_key", f"{said} {self.how_to_log_in}")
        if status:
            variable = self.spec.api_key_env or SERVICES[self.service].key_variable
            return classify(ServerError(status, {}, message, ""), Caller(variable, 0, (), has_worked=True))
        return Refused(said, retry=True) if _NEVER_SENT.search(message) else InDoubt(said, retry=False)

    def crash(self, code: int, log: str, *, began: bool) -> CallFailed:
        said = f"{self.title} exited with {code} and no result. {shorten(log.strip()[-600:], 600)}".strip()
        return InDoubt(said, retry=False) if began or code <= 0 else Refused(said, retry=False)

    def _version_now(self) -> str | None:
        try:
            files = [Path(word).stat() for word in self.argv if os.path.isfile(word)]  # noqa: PTH113
        except OSError:
            return None
        stamps = tuple((file.st_ino, file.st_size, file.st_mtime_ns) for file in files)
        return _version(self.argv, stamps) if stamps else None


@lru_cache(maxsize=32)
def _version(argv: tuple[str, ...], stamps: object) -> str | None:
    """`stamps` change when the program is updated."""
    with tempfile.TemporaryDirectory(prefix="lux-version-") as home:
        try:
            said = subprocess.run(
                [*argv, "--version"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd=home,
                env={**bare_environment(), "HOME": home},
                timeout=_VERSION_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None
    found = _VERSION.search(said.stdout.decode(errors="replace"))
    return found[0] if found else None


def bare_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _TO_RUN_AT_ALL.fullmatch(name)}


def is_own_setting(variable: str) -> bool:
    """Whether it would carry the user's own set-up of either program into a unit."""
    return variable.startswith(_SETTINGS)


def count(fields: Mapping[str, object], name: str) -> int | None:
    value = fields.get(name)
    return value if type(value) is int and 0 <= value < 2**40 else None


def objects(value: object) -> list[Mapping[str, object]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
