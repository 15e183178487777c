"""The operations: for each, a frozen value, a plan class and functions."""
