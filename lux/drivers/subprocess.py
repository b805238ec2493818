"""Runs a program of the user's once for each turn, speaking plain text or JSON lines."""

from __future__ import annotations

import asyncio
import os
import re
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import orjson

from lux.cases.case import Case
from lux.core.child import Child
from lux.core.files import File, write_files
from lux.core.hashing import digest
from lux.core.text import shorten
from lux.drivers.agent import Agent, AgentErrored, AgentFailed, Conversation, Spent
from lux.drivers.agent_driver import AgentDriver
from lux.drivers.driver import DriverSetting
from lux.drivers.events import BadEvent, EventReader, added
from lux.drivers.place import Place
from lux.drivers.sandbox import Wrapper
from lux.models.provider import Refused
from lux.spec.agent import SubprocessProfile

# Linux takes 128 KiB in one variable, and macOS 256 KiB in all of them.
_MOST_PROMPT_BYTES = 100_000
_LEAST_REPLY_BYTES = 5_000_000
# An agent that has said `done` has this long to exit by itself, and so to report a failure.
_EXIT_SECONDS = 1
_INTERPRETER = re.compile(r"python[\d.]*|(ba|da|z)?sh|node|ruby|perl")
_SCRIPT = re.compile(r"[^-].*\.(py|sh|[cm]?[jt]s|rb|pl)")


def build(profile: SubprocessProfile, setting: DriverSetting) -> AgentDriver:
    return AgentDriver(Program(profile, setting), profile, setting)


class Program(Agent):
    installs = False

    def __init__(self, profile: SubprocessProfile, setting: DriverSetting) -> None:
        self._profile = profile
        self._baseline = setting.subject.baseline
        self.label = f"subprocess/{setting.profile}"
        self.commands = [profile.command]
        self.reports_tools = profile.protocol == "events"
        words = [_portable(word, setting.folder) for word in profile.command]
        self.identity = digest("subprocess/1", words, profile.protocol, profile.on_error)

    def sees(self, case: Case) -> object:
        return case.id

    async def start(self, place: Place) -> Conversation:
        # Before the agent has written anything that a word could come to mean.
        argv = place.resolved(self._profile.command)
        self._check_script(argv, place)
        return _Runs(self._profile, place, argv)

    def _check_script(self, argv: Sequence[str], place: Place) -> None:
        """An interpreter's exit would blame the candidate for a script that is not there."""
        program, script, *_ = (*self._profile.command, "")
        if not (_INTERPRETER.fullmatch(Path(program).name) and _SCRIPT.fullmatch(script)):
            return
        # A wrapper has files of its own, and a candidate that drops one of the subject's is to blame.
        if isinstance(place.sandbox, Wrapper) or os.path.normpath(script) in self._baseline.contents:
            return
        if not os.path.lexists(place.workspace / argv[1]):
            raise Refused(
                f"There is no `{script}` in the workspace, the subject or beside the campaign. "
                "Check the profile's `command`.",
                retry=False,
            )


def _portable(word: str, folder: Path) -> str:
    return os.path.relpath(word, folder) if word.startswith(f"{folder}/") else word


class _Runs(Conversation):
    def __init__(self, profile: SubprocessProfile, place: Place, argv: Sequence[str]) -> None:
        self._profile = profile
        self._place = place
        self._argv = argv
        self._history: list[dict[str, str]] = []
        self._spent: list[Spent] = []

    def spent(self) -> Spent:
        return added(self._spent)

    async def send(self, prompt: str) -> str:
        child = await self._place.spawn(self._argv, self._variables(prompt))
        self._spent.append(Spent())
        reply = await (self._text(child, prompt) if self._profile.protocol == "text" else self._events(child))
        await child.end()
        self._history += [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]
        return reply

    def _variables(self, prompt: str) -> dict[str, str]:
        root, encoded = self._place.root, prompt.encode()
        history = b"".join(orjson.dumps(message) + b"\n" for message in self._history)
        write_files(
            {"prompt.txt": File(encoded), **({"history.jsonl": File(history)} if history else {})}, root
        )
        fits = len(encoded) <= _MOST_PROMPT_BYTES and "\0" not in prompt
        return {
            **({"LUX_PROMPT": prompt} if fits else {}),
            "LUX_PROMPT_FILE": str(root / "prompt.txt"),
            "LUX_HISTORY_FILE": str(root / "history.jsonl") if history else os.devnull,
            "LUX_TURN": str(len(self._spent) + 1),
        }

    async def _text(self, child: Child, prompt: str) -> str:
        child.write(prompt.encode())
        child.close_input()
        output = await child.output(max(self._profile.workspace.max_file_bytes, _LEAST_REPLY_BYTES))
        if code := await child.wait():
            self._place.log(output)
            raise self._exited(code)
        return output.removesuffix("\n").removesuffix("\r")

    async def _events(self, child: Child) -> str:
        reader = EventReader(self._place, child)
        try:
            await reader.read()
        except BadEvent as fault:
            raise AgentErrored(f"The agent broke the `events` protocol: {fault}") from None
        finally:
            self._spent[-1] = reader.spent
        if reader.error is not None:
            raise self._failure(f"It reported an error: {shorten(reader.error, 1000)}")
        child.close_input()
        code = 0
        with suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS if reader.done else None):
                code = await child.wait()
        if code:
            raise self._exited(code)
        if not reader.done:
            raise self._failure("It exited without a `done` event. For plain output, use `protocol: text`.")
        return reader.reply

    def _exited(self, code: int) -> Exception:
        how = (
            f"exited with {code}" if code > 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
        )
        reason = f"It {how}. {self._place.logged[-1000:]}".strip()
        return AgentErrored(reason) if code in self._place.sandbox.own_exit_codes else self._failure(reason)

    def _failure(self, reason: str) -> Exception:
        return AgentFailed(reason) if self._profile.on_error == "fail" else AgentErrored(reason)
