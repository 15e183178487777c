"""Descriptors, MIOpen's text formats, its messages and small helpers. Nothing here needs a library or a GPU."""
