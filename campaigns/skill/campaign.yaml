# Teach a skill the house style that its evals expect.
id: commit-message
seed: 22 # Divides these cases evenly.
subject:
  root: commit-message
  tune: body
cases: commit-message/evals/evals.json
profiles:
  claude:
    driver: claude-code
    model: haiku
    max_cost_usd: 0.1 # For each run of the agent.
judge: claude-code/haiku
variants:
  no-skill: null # Shows whether the skill helps at all.
optimizer:
  type: reflective
  model: claude-code/sonnet
budget:
  max_cost_usd: 15
  max_candidates: 6
concurrency: 4
