"""Codex: its login, its configuration, and its use as a plain model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

import orjson

from lux.models import wire
from lux.models.cli_program import Login, Program
from lux.models.cli_provider import CliProvider, Launch
from lux.models.codex_stream import CodexStream
from lux.models.provider import Setting
from lux.spec.model import ModelSpec

_KEY = "CODEX_API_KEY"
_OFF = (
    *("analytics.enabled", "check_for_update_on_startup", "skills.bundled.enabled"),
    *("features.apps", "features.plugins", "features.shell_snapshot"),
    # The tokens of subagents are not in the usage that it reports.
    "features.multi_agent",
    # An outage must end as an error, and not as an agent that ran out of time.
    "features.unbounded_connection_retries",
)
_TOOLS = ("features.shell_tool", "features.view_image", "features.goals", "features.image_generation")


class Codex(Program):
    title = "Codex"
    usual_command = "codex"
    package = "@openai/codex"
    service = "openai"
    how_to_log_in = "Set $OPENAI_API_KEY, or run `codex login`."

    def login(self) -> Login:
        found = self.key(_KEY, "OPENAI_API_KEY")
        stored = {} if found else self.stored_login("CODEX_HOME", ".codex", "auth.json")
        tokens = wire.fields(stored.get("tokens"))
        if wire.string(tokens.get("access_token")):
            # The refresh token stays behind: using it here would sign the user's own sessions out.
            kept = {name: tokens.get(name) for name in ("id_token", "access_token", "account_id")}
            file = {"tokens": kept | {"refresh_token": ""}, "last_refresh": datetime.now(UTC)}
            secrets = tuple(str(kept[name]) for name in ("id_token", "access_token") if kept[name])
            return Login(file=orjson.dumps(file), secrets=secrets)
        if key := found[1] if found else wire.string(stored.get("OPENAI_API_KEY")):
            return Login({_KEY: key}, secrets=(key,))
        raise self.no_login()

    def arguments(self, thread: str | None = None) -> list[str]:
        flags = ["--json", "--skip-git-repo-check"]
        return [*self.argv, "exec", *(["resume", *flags, thread] if thread else flags), "-"]

    def furnish(self, home: Path, login: Login, config: Mapping[str, object]) -> Path:
        """Write a `CODEX_HOME` in `home`, and return it."""
        (folder := home / ".codex").mkdir(exist_ok=True)
        settings = dict(_dotted(self._settings(login))) | dict(_dotted(config))
        lines = (f"{key} = {_toml(value)}\n" for key, value in settings.items() if value is not None)
        (folder / "config.toml").write_bytes("".join(lines).encode())
        if login.file:
            (folder / "auth.json").touch(mode=0o600)
            (folder / "auth.json").write_bytes(login.file)
        return folder

    def _settings(self, login: Login) -> dict[str, object]:
        settings: dict[str, object] = dict.fromkeys(_OFF, False)
        settings |= {"model": self.model, "approval_policy": "never", "cli_auth_credentials_store": "file"}
        settings["shell_environment_policy.exclude"] = [_KEY]
        if self.gateway:
            server: dict[str, object] = {"name": "lux", "base_url": self.gateway, "wire_api": "responses"}
            server |= {"requires_openai_auth": True} if login.file else {"env_key": _KEY}
            settings |= {"model_provider": "lux", "model_providers.lux": server}
            settings["chatgpt_base_url"] = self.gateway
        return settings


def _dotted(config: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """One key a line, so that a later setting replaces an earlier one however each was nested."""
    for name, value in config.items():
        key = prefix + (_toml(name) if prefix else ".".join(map(_toml, name.split("."))))
        if isinstance(value, dict):
            yield from _dotted(value, f"{key}.")
        else:
            yield key, value


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    # JSON's scalars are TOML's, but for this one character.
    return orjson.dumps(value).decode().replace("\x7f", "\\u007f")


class CodexProvider(CliProvider):
    program: Codex

    def __init__(self, spec: ModelSpec, setting: Setting) -> None:
        super().__init__(Codex(spec, setting.folder))

    def launch(self, system: str, prompt: str, home: Path, login: Login) -> Launch:
        config: dict[str, object] = dict.fromkeys(_TOOLS, False)
        config |= {"sandbox_mode": "read-only", "web_search": "disabled"}
        config["developer_instructions"] = system or None
        env = {"HOME": str(home), "CODEX_HOME": str(self.program.furnish(home, login, config))}
        stream = CodexStream(self.program)
        return Launch(self.program.arguments(), {**env, **login.variables}, prompt.encode(), stream)
