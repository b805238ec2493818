# Route support messages to one of six queues, on a small model that runs on this machine.
id: triage
subject: prompt.md
cases: cases.csv
defaults:
  prompt: "{{ text }}\nTopic:"
splits: {train: 0.5, validation: 0.2, test: 0.3}
profiles:
  smol:
    model:
      provider: local
      name: HuggingFaceTB/SmolLM2-360M-Instruct
      max_output_tokens: 4 # Each topic is one word.
optimizer:
  type: demos
  max_demos: 18 # Three a topic.
budget:
  max_calls: 850 # The search ends in time to pay for validation and the test.
