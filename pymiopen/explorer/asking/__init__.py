"""Asking MIOpen, in workers: where they run, what they do there, and running many at once."""
