"""Findings about a problem, and remedies that are checked by exploring the changed problem."""
