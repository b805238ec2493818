"""Campaign files for the tests of reading them."""

from lux.core.errors import Problems
from lux.spec.load import load_campaign

SHORT = """\
id: triage
subject: prompt.md
cases: cases.csv
profiles:
  mini: {model: openai/gpt-5-mini}
"""

FULL = """\
id: triage
seed: 0
subject:
  root: skill
  mutable: [SKILL.md, "references/*.md"]
  exclude: ["evals/"]
  validate: [[python, check.py]]
cases: cases.csv
hidden: [notes]
defaults:
  prompt: "{{ text }}"
  assertions:
    - {type: contains, value: "{{ expected }}"}
splits: {train: 0.3, validation: 0.3, test: {tags: held-out}}
profiles:
  myMini:
    driver: chat
    system: prompt.md
    demos: demos.jsonl
    model:
      provider: openai
      name: gpt-5-mini
      base_url: http://127.0.0.1:8000/v1
      api_key_env: OPENAI_API_KEY
      price: {input: 2, cache_read: 0.2, cache_write: 2.5, output: 10}
      max_output_tokens: 4096
      max_retries: 6
      timeout: 2m
      params: {temperature: 0, topK: 5, stop: ["007", no]}
  app: {driver: python, function: "app:answer", depends_on: ["app/**/*.py"]}
judge: {model: openai/gpt-5}
variants:
  Terse-One: variants/terse.md
  none: null
optimizer:
  type: reflective
  model: openai/gpt-5
  max_chars: 8000
repetitions: {search: 1, promotion: 3}
racing: true
objectives:
  constraints:
    - {metric: pass_rate, split: validation, min: 0.8, confidence: {method: hoeffding, level: 0.95}}
    - {metric: cost_usd, split: validation, max: 0, relative_to: baseline}
  minimize: []
promotion: {metric: score, min_gain: 0, confidence: {method: auto, level: 0.95}, top_k: 1}
metrics:
  wordCount: {min: 0, max: 100, better: lower}
budget:
  max_cost_usd: 0.1
  maxCalls: 10000
  max-tokens: 5000000
  max_wall_time: 1h30m
  max_candidates: 100
  patience: 20
max_error_rate: 0
concurrency: 8
"""


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def read_campaign(folder, text):
    """The campaign, and its problems as they are printed, with paths from `folder`."""
    write_files(folder, {"campaign.yaml": text})
    problems = Problems()
    return load_campaign(folder, problems), printed(problems, folder)


def printed(problems, folder):
    return [str(problem).replace(f"{folder}/", "") for problem in problems.found]
