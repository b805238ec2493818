# Have a proposer read the prompt's failures and rewrite it.
id: rewrite
subject: prompt.md
cases: ../triage/cases.csv
defaults:
  prompt: "{{ text }}"
splits: {train: 0.5, validation: 0.2, test: 0.3}
profiles:
  router:                       # put a real model here, such as {model: openai/gpt-5-mini}
    model: {provider: python, function: "stand_ins:route", price: {input: 0, output: 0}}
optimizer:
  type: reflective
  function: stand_ins:rewrite   # and here, in place of this line: model: openai/gpt-5
  max_chars: 3000
budget:
  max_calls: 1500               # with real models, set max_cost_usd too
