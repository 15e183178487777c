"""The inputs of a sweep. Each gives one Workload, and knows no solver."""
