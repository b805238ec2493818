# Which rubric makes a judge agree best with the labels? Needs no key.
# The replies in labelled.csv are synthetic, and their labels are model-labelled.
id: judge
subject: rubric.md
cases: labelled.csv
profiles:
  judge:
    driver: judge
    model: {provider: python, function: "stand_in:judge"}   # or a real one, such as openai/gpt-5-mini
    choices: {pass: 1, fail: 0}
variants:
  deadline: variants/deadline.md
  specific: variants/specific.md
objectives:
  constraints:
    - {metric: grader.false_positive_rate, max: 0.2}
promotion: {metric: grader.kappa}
