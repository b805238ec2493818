# Find the cheapest prompt that is no worse than the one in use.
id: cheapest
subject: prompts/wordy.md
cases: ../triage/cases.csv
defaults:
  prompt: "{{ text }}"
profiles:
  words:                         # the price is made up, to give the example a cost: nothing is billed
    model: {provider: python, function: "readers:by_words", price: {input: 2, cache_read: 2, output: 10}}
variants:
  detailed: prompts/detailed.md
  terse: prompts/terse.md
objectives:
  constraints:                   # on validation, lose at most 3 points
    - {metric: score, min: -0.03, relative_to: baseline}
  minimize: [cost_usd]
promotion:
  min_gain: -0.05                # on test, show that the loss is under 5 points
