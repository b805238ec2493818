# Route support messages to one of six queues, on a small model that runs on this machine.
id: triage
subject: prompt.md
cases: cases.csv
defaults:
  prompt: "Message: {{ text }}\nWhich queue?"
splits: {train: 0.4, validation: 0.25, test: 0.35}
profiles:
  smol:
    model:
      provider: local
      name: HuggingFaceTB/SmolLM2-360M-Instruct
      max_output_tokens: 6
optimizer: demos
budget:
  max_calls: 1300
