"""Where a number came from: its lines, states and verdicts, its records and formulas, and who signed them."""
