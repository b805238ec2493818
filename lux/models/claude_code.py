"""Claude Code: its login, its command line, and its use as a plain model."""

from __future__ import annotations

import time
from decimal import Decimal
from pathlib import Path

import orjson

from lux.core.money import exact
from lux.ledger.prices import Tariff
from lux.models import wire
from lux.models.claude_code_stream import ClaudeStream
from lux.models.cli_program import Login, Program
from lux.models.cli_provider import CliProvider, Launch
from lux.models.provider import Setting
from lux.spec.model import ModelSpec

_KEY, _TOKEN = "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"
# Not `--bare`, which ignores a subscription and has no Skill tool.
_HEADLESS = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--setting-sources", "project", "--strict-mcp-config"),
)
_QUIET = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    # Few enough that an outage ends as an error, and not as an agent that ran out of time.
    "CLAUDE_CODE_MAX_RETRIES": "4",
}


class ClaudeCode(Program):
    title = "Claude Code"
    usual_command = "claude"
    package = "@anthropic-ai/claude-code"
    service = "anthropic"
    how_to_log_in = f"Set ${_KEY}, or run `claude setup-token` and set ${_TOKEN} to what it prints."

    @property
    def tariff(self) -> Tariff | None:
        """Unless the campaign gives a price, the cost is the one that Claude Code reports."""
        return super().tariff if self.spec.price else None

    def login(self) -> Login:
        if found := self.key(_KEY, "ANTHROPIC_AUTH_TOKEN", _TOKEN):
            name, value = found
            return Login(
                {name if name in ("ANTHROPIC_AUTH_TOKEN", _TOKEN) else _KEY: value}, secrets=(value,)
            )
        stored = self.stored_login("CLAUDE_CONFIG_DIR", ".claude", ".credentials.json")
        plan = wire.fields(stored.get("claudeAiOauth"))
        if not (token := wire.string(plan.get("accessToken"))):
            raise self.no_login()
        if isinstance(ends := plan.get("expiresAt"), int | float) and ends / 1000 < time.time():
            raise self.no_login("has a login that ran out, which starting `claude` once renews")
        # The refresh token stays behind: using it here would sign the user's own sessions out.
        return Login({_TOKEN: token}, secrets=(token,))

    def arguments(self, dollars: Decimal) -> list[str]:
        model = [f"--model={self.model}"] if self.model else []
        return [*self.argv, *_HEADLESS, *model, "--max-budget-usd", exact(dollars)]

    def environment(self, home: Path, login: Login) -> dict[str, str]:
        places = {"HOME": str(home), "CLAUDE_CONFIG_DIR": str(home / ".claude")}
        gateway = {"ANTHROPIC_BASE_URL": self.gateway.removesuffix("/v1")} if self.gateway else {}
        return {**_QUIET, **places, **gateway, **login.variables}


def user_line(prompt: str) -> bytes:
    return orjson.dumps({"type": "user", "message": {"role": "user", "content": prompt}}) + b"\n"


class ClaudeCodeProvider(CliProvider):
    program: ClaudeCode

    def __init__(self, spec: ModelSpec, setting: Setting) -> None:
        super().__init__(ClaudeCode(spec, setting.folder))

    def launch(self, system: str, prompt: str, home: Path, login: Login) -> Launch:
        (instructions := home / "system.txt").write_bytes((system or "Answer the user.").encode())
        argv = self.program.arguments(self.call_limit)
        argv += ["--tools", "", "--disable-slash-commands", "--no-session-persistence"]
        argv += ["--system-prompt-file", str(instructions)]
        env = self.program.environment(home, login)
        # lux does the retrying, and an `@path` in the text under judgement must not read that file.
        env |= {"CLAUDE_CODE_MAX_RETRIES": "0", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
        return Launch(argv, env, user_line(prompt), ClaudeStream(self.program))
