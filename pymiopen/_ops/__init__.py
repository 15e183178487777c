"""The operations. Each has a frozen description, a plan class and functions."""
