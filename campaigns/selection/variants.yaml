# Choose among prompts that you wrote. The winner must hold up on both models.
id: variants
subject: prompts/first.md
cases: ../triage/cases.csv
defaults:
  prompt: "{{ text }}"
profiles:                        # put real models here, such as {model: openai/gpt-5-mini}
  words:
    model: {provider: python, function: "readers:by_words", price: {input: 0, output: 0}}
  letters:
    model: {provider: python, function: "readers:by_letters", price: {input: 0, output: 0}}
variants:
  terse: prompts/terse.md
  detailed: prompts/detailed.md
