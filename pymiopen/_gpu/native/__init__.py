"""Loads MIOpen, checks its statuses and owns its C objects. No other part of the binding uses cffi."""
