"""Readers for the inputs of a sweep: logs, traces and models. Each returns a Workload, and none queries MIOpen."""
