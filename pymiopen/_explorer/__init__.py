"""mi.explore, mi.compare and mi.sweep: what will run for a workload and why, on any target."""
