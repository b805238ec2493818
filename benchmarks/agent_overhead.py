"""What lux adds to bare `subprocess` runs of a 100 ms agent, at concurrency 8.

    python -m benchmarks.agent_overhead

lux does all that it does for any unit: a workspace with a fixture and the subject, the journal, a stored
changed file, and grading. The two take turns, so that a busy machine slows both. Importing lux is left out.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import lux

UNITS = 400
CONCURRENCY = 8
ROUNDS = 3
AGENT = "sleep 0.1; tee reply.txt\n"


def bare(folder, prompts):
    def one(prompt):
        command = ["sh", "agent.sh"]
        return subprocess.run(command, cwd=folder, input=prompt, capture_output=True, text=True).stdout

    with ThreadPoolExecutor(CONCURRENCY) as pool:
        assert list(pool.map(one, prompts)) == prompts


def with_lux(folder, prompts, sandbox):
    campaign = {
        "id": "overhead",
        "subject": "SKILL.md",
        "cases": "cases.csv",
        "defaults": {"fixtures": "input.txt"},
        "profiles": {"agent": {"driver": "subprocess", "command": ["sh", "agent.sh"], "sandbox": sandbox}},
        "concurrency": CONCURRENCY,
    }
    (folder / "cases.csv").write_text("prompt,expected\n" + "".join(f"{each},{each}\n" for each in prompts))
    (folder / "campaign.yaml").write_text(json.dumps(campaign))
    result = lux.evaluate(folder / "campaign.yaml", fresh=True)
    assert result.units.run == result.summary.passed == len(prompts)


def seconds(function, *arguments):
    """On the clock, and of this process's CPU."""
    started, worked = time.perf_counter(), time.process_time()
    function(*arguments)
    return time.perf_counter() - started, time.process_time() - worked


def main():
    prompts = [f"task {number}" for number in range(UNITS)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in (("agent.sh", AGENT), ("SKILL.md", "Repeat the task.\n"), ("input.txt", "data\n")):
            (folder / file).write_text(text)
        for sandbox in (None, "bubblewrap") if shutil.which("bwrap") else (None,):
            with_lux(folder, prompts[:CONCURRENCY], sandbox)
            rounds = [
                (*seconds(bare, folder, prompts), *seconds(with_lux, folder, prompts, sandbox))
                for _ in range(ROUNDS)
            ]
            ratios = [ours / theirs for theirs, _, ours, _ in rounds]
            theirs, their_cpu, ours, our_cpu = map(median, zip(*rounds, strict=True))
            print(
                f"sandbox {sandbox or 'none':<10}  bare {theirs:.2f} s  lux {ours:.2f} s  "
                f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})  "
                f"added CPU {(our_cpu - their_cpu) / UNITS * 1000:.1f} ms a unit  "
                f"load {os.getloadavg()[0]:.1f}"
            )


if __name__ == "__main__":
    main()
