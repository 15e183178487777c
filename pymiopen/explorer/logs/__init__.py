"""Reading logs: their calls, their warnings and errors, and the solvers that ran."""
