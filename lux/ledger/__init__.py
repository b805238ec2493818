"""The journal, the budget gate and prices."""
