"""Fusion plans: what MIOpen runs as one kernel, the check that it is right, and the fallback."""
