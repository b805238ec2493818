"""`lux run` and `lux plan`: the procedure, and how it shares out the budget."""
