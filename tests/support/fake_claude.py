"""Stands in for Claude Code where a test needs many runs, or a stream that today's program does not write.

It reads `script.json` beside it: `version`, and `turns`, each a list of lines. With no `turns`, it uses a
skill whose description holds the prompt's first word, and replies with the skill's last line. Given no
tools, it is the proposer or the judge.
"""

import json
import re
import sys
from pathlib import Path

script = json.loads(Path(__file__).with_name("script.json").read_text())
if "--version" in sys.argv:
    print(script["version"], "(Claude Code)")
    sys.exit()
prompt = json.loads(sys.stdin.read())["message"]["content"]
turn = next((int(word.partition("=")[2]) for word in sys.argv if word.startswith("--resume=")), 0)
with Path(__file__).with_name("calls.jsonl").open("a") as calls:
    calls.write(json.dumps({"argv": sys.argv[1:], "prompt": prompt, "cwd": str(Path.cwd())}) + "\n")


def acted():
    reply = "No skill."
    if "--tools" in sys.argv and "# Current text" in prompt:
        reply = script["proposal"]
    elif "--tools" in sys.argv:
        met = int(script["judge_wants"] in prompt)
        reply = json.dumps({"reason": "As seen.", "score": met, "criteria": {"e1": met}})
    for skill in Path().glob(".claude/skills/*/SKILL.md"):
        if prompt.split()[0] in re.search("description:.*", text := skill.read_text())[0]:
            use = {"type": "tool_use", "id": "t1", "name": "Skill", "input": {"skill": skill.parent.name}}
            yield {"type": "assistant", "message": {"content": [use]}}
            reply = text.splitlines()[-1]
    yield {"type": "result", "subtype": "success", "result": reply, "total_cost_usd": 0.01}


for line in script["turns"][turn] if "turns" in script else acted():
    print(json.dumps(line | {"session_id": str(turn + 1)}) if isinstance(line, dict) else line)
sys.exit(script.get("exit", 0))
