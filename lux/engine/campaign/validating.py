"""Run the `subject.validate` commands on a private copy of a candidate."""

from __future__ import annotations

import os
import shlex
import tempfile
from pathlib import Path

from lux.core.errors import InputError, Problem, Problems
from lux.core.process import run_command
from lux.core.secrets import redact
from lux.core.text import storable
from lux.engine.running.observer import Notices
from lux.engine.setup.inputs import Inputs
from lux.subjects.candidate import Candidate
from lux.subjects.workspace import write_candidate

_TIMEOUT = 300


async def why_invalid(candidate: Candidate, inputs: Inputs) -> str | None:
    if not inputs.spec.subject.validate_commands:
        return None
    with tempfile.TemporaryDirectory(prefix="lux-validate-") as name:
        write_candidate(candidate, folder := Path(name))
        for command in inputs.spec.subject.validate_commands:
            argv = [_found(word, folder, inputs.folder, first=not n) for n, word in enumerate(command)]
            try:
                finished = await run_command(
                    argv, folder, timeout=_TIMEOUT, env={**os.environ, "LUX_SUBJECT_DIR": name}
                )
            except OSError as error:
                message = f"Cannot run `{command[0]}`: {error.strerror}. Install it, or give its path."
                raise InputError(Problem(inputs.locate(("subject", "validate")), message)) from None
            if finished.code != 0:
                how = f"ran for over {_TIMEOUT} s" if finished.timed_out else f"exited with {finished.code}"
                # The folder's name is random, and this text may go into a request that is keyed by content.
                output = storable(redact(finished.output.replace(name, "."))).strip()[-1000:]
                return f"`{shlex.join(command)}` {how}. {output}".strip()
    return None


def _found(word: str, copy: Path, campaign_folder: Path, *, first: bool) -> str:
    """A word that names a file beside the campaign, and none in the candidate, means that file."""
    if (first and "/" not in word) or os.path.lexists(copy / word):
        return word
    return str(campaign_folder / word) if os.path.isfile(campaign_folder / word) else word  # noqa: PTH113


async def check_written(inputs: Inputs, notify: Notices) -> None:
    """A baseline that fails may be what the user wants mended, so only a variant is refused."""
    problems = Problems()
    for candidate in inputs.written:
        if candidate.contents and (reason := await why_invalid(candidate, inputs)):
            if candidate is inputs.baseline:
                notify(f"The baseline fails `subject.validate`: {reason}")
            else:
                problems.add(
                    inputs.locate(("variants", candidate.id)), f"It fails `subject.validate`: {reason}"
                )
    problems.raise_any()
