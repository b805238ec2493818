# Find a description that draws the agent to the skill for the right requests, and for no others.
id: release-notes-triggers
seed: 97 # Divides these cases evenly.
subject:
  root: release-notes
  tune: description
cases: release-notes/evals/triggers.json
profiles:
  claude:
    driver: claude-code
    model: haiku
    max_turns: 2 # Enough to see whether it reaches for the skill.
    max_cost_usd: 0.1 # For each run of the agent.
repetitions: {search: 1, promotion: 3} # One query may trigger on one run, and not on the next.
optimizer:
  type: reflective
  model: claude-code/sonnet
budget:
  max_cost_usd: 25
  max_candidates: 6
concurrency: 4
